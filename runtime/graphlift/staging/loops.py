"""Graph loops: trace the body, carry what it wrote, and trace it again only if a form widened."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from types import CellType
from typing import Any

import tensorflow as tf

from graphlift.errors import VariableCreationError
from graphlift.staging.branches import Arm, branch, run_scope
from graphlift.staging.context import refusal
from graphlift.staging.effects import release_results
from graphlift.staging.exits import Break, Ending, Exit, as_pending, pending_exit
from graphlift.staging.forms import Built, Constant, Dense, Form, OneOf, Scalar, join, leaf_of
from graphlift.staging.graphs import BodyGraph, TestGraph
from graphlift.staging.merging import Side, snapshots_of
from graphlift.staging.places import Cell, Place
from graphlift.staging.reachability import Reachable
from graphlift.staging.slots import FLAG, INDEX, Leaf, Slot
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.tapes import on_idle_tapes
from graphlift.staging.unused import protect_within
from graphlift.staging.values import SMALL, Choice, Number
from graphlift.tf_private import tracing as private

MAX_PASSES, MAX_OPTIONS = 12, 24
RELEASE_EVERY = 16
_TICKET = Slot(tf.int64)


class Unsuitable(Exception):
    """The loop is not what its caller supposed."""


@dataclass
class Memory:
    """What a loop carried when its enclosing loop was last traced. Without it, nesting costs 2 ** depth."""

    forms: dict[Hashable, Form | None] = field(default_factory=dict)
    inner: dict[Hashable, "Memory"] = field(default_factory=dict)


@dataclass
class Loop:
    counter: tf.Tensor
    memory: Memory
    met: Counter[Hashable] = field(default_factory=Counter)

    def memory_of(self, site: Hashable) -> Memory:
        self.met[site] += 1
        return self.memory.inner.setdefault((site, self.met[site]), Memory())


@dataclass
class _Pass:
    side: Side
    parameters: list[tf.Tensor]
    initial: list[Leaf]
    goes_on: Leaf


@dataclass
class GraphLoop:
    """`step(index)` runs one iteration and returns whether to go on. `count` bounds the iterations."""

    state: State
    step: Callable[[Number], Any]
    site: Hashable
    likely_written: Sequence[Place]
    first: Any = True
    count: Any = None
    tells_break: bool = False
    """Whether the ending must tell a `break` from running out, for the sake of an `else`."""
    roots: Iterable[Any] = ()
    fixed: Sequence[Place] = ()
    """Places that the loop must not change."""
    needs_tensors: bool = False
    """Whether to give up if the loop turns out to compute with Python's values alone."""

    def __post_init__(self) -> None:
        self._jump = Cell(CellType(None), "the loop's result")
        self._entry = Exit()
        self._can_finish = self.count is not None or self.first is not True
        self._memory = self.state.loops[-1].memory_of(self.site) if self.state.loops else Memory()

    def run(self) -> Ending:
        state, made = self.state, 0
        reachable = Reachable(state, (self._jump.owner, *self.roots))
        forms = self._first_guess(reachable)
        for passes in itertools.count(1):
            variables = state.hoisting.made
            traced = self._trace(forms, reachable)
            (exit,) = traced.side.ending
            places = [*forms, *(p for p in exit.writes if p not in forms and p.owner in reachable)]
            with traced.side.as_default():
                results = dict(zip(places, snapshots_of(state, exit, places, reachable)[1:]))
            if any(place in exit.writes for place in self.fixed) or (
                self.needs_tensors and not _has_tensors(traced, results)
            ):
                raise Unsuitable("its body does not compute with tensors")
            wider = {p: join(forms.get(p) or self._initial(p, reachable), results[p]) for p in places}
            if state.hoisting.made > variables:
                made += 1
                self._check_creation(made)
            elif not (changed := [place for place in places if wider[place] != forms.get(place)]):
                self._memory.forms = {_key(p): form if _is_plain(form) else None for p, form in forms.items()}
                state.journal.apply(traced.side.leftovers(reachable))
                return self._finish(wider, results, traced)
            elif passes == MAX_PASSES or any(_options(wider[place]) > MAX_OPTIONS for place in changed if passes > 1):
                break
            forms = wider
        if not state.speculation.rolling and Liberty.CONSTANTS_IN_LOOPS not in state.speculation.withdrawn:
            raise Retrace(Liberty.CONSTANTS_IN_LOOPS)
        raise refusal(
            f"`{changed[0]}` changes its structure or its Python value on every iteration of this tensor loop",
            "Give it one structure throughout, such as a tensor or a flat list, or loop in Python.",
        )

    def _initial(self, place: Place, reachable: Reachable) -> Form:
        return snapshots_of(self.state, self._entry, [place], reachable)[1]

    def _first_guess(self, reachable: Reachable) -> dict[Place, Form]:
        remembered = self._memory.forms
        known = [key for key in remembered if isinstance(key, Place) and key.owner in reachable]
        forms = {}
        for place in (*self.likely_written, *known):
            self.state.outside.read(place)
            if _key(place) in remembered or isinstance(place.get(), tf.Tensor):
                form = self._initial(place, reachable)
                forms[place] = join(form, remembered.get(_key(place)) or form)
        return forms

    def _check_creation(self, passes: int) -> None:
        if passes > 1:
            raise refusal(
                "this tensor loop creates a new variable on every iteration",
                "Create the variable before the loop, and `assign` to it.",
                VariableCreationError,
            )

    def _trace(self, forms: dict[Place, Form], reachable: Reachable) -> _Pass:
        state = self.state
        fill = on_idle_tapes(Form.fill)
        initial = [leaf for place, form in forms.items() for leaf in fill(form, self._initial(place, reachable))]
        carried = [slot for form in forms.values() for slot in form.slots()]
        initial = [slot.tensor(leaf) if slot.dtype == tf.variant else leaf for slot, leaf in zip(carried, initial)]
        arm = Arm(state, BodyGraph, "body")
        try:
            parameters = [slot.placeholder() for slot in (INDEX, INDEX, FLAG, *carried)]
            for leaf, parameter in zip(initial, parameters[3:]):
                if isinstance(leaf, tf.Tensor):
                    private.copy_handle_data(leaf, parameter)
            leaves, built = iter(parameters[3:]), Built()
            state.journal.apply({place: form.build(leaves, built) for place, form in forms.items()})
            # An iteration follows either the code before the loop or another iteration.
            state.failures.forget()
            with state.having(loops=[*state.loops, Loop(parameters[0], self._memory)]):
                step = functools.partial(self._iteration, carried)
                ending = run_scope(state, step, parameters, relabel=self._as_result, roots=(self.step, *self.roots))
        except BaseException:
            arm.abandon()
            raise
        exit = ending[0] if ending else Exit(value=(False, None))
        goes_on, jump = exit.value
        writes = exit.writes | ({} if jump is None else {self._jump: jump})
        side = replace(arm.close([Exit(writes=writes)]), graph=arm.graph)
        return _Pass(side, parameters, initial, leaf_of(goes_on))

    def _iteration(self, carried: Sequence[Slot], parameters: Sequence[tf.Tensor]) -> Any:
        state, tickets, counter = self.state, self.state.tickets, parameters[0]
        goes_on = state.run(self.step, Number(counter, SMALL))
        # Any 64-bit integer may be a ticket, and those in a list are too many to look through.
        if state.tickets > tickets and not any(_lists_tickets(slot) for slot in carried):
            held = [tensor for slot, tensor in zip(carried, parameters[3:]) if slot == _TICKET]
            is_due, is_first = tf.equal(counter % RELEASE_EVERY, 1), tf.equal(counter, 1)
            branch(state, is_due, lambda: release_results(state, is_first, held), None)
        return goes_on

    def _as_result(self, exit: Exit) -> Exit:
        """Every way out of the body is a normal one, which says whether to go on and what jump is pending."""
        if exit.kind is None or (exit.kind is Break and not self.tells_break):
            self._can_finish |= exit.value is not True
            return replace(exit, kind=None, value=(False if exit.kind else exit.value, None))
        return replace(exit, kind=None, value=(False, as_pending(exit)))

    @on_idle_tapes
    def _finish(self, forms: dict[Place, Form], results: dict[Place, Form], traced: _Pass) -> Ending:
        body, (counter, limit, going, *parameters) = traced.side.graph, traced.parameters
        carried = [INDEX, INDEX, FLAG, *(slot for form in forms.values() for slot in form.slots())]
        with body.as_default():
            leaves = [leaf for place, form in forms.items() for leaf in form.fill(results[place])]
            # A slot that this iteration leaves blank is not read, so it may keep what it had.
            leaves = [parameter if leaf is None else leaf for leaf, parameter in zip(leaves, parameters)]
            outputs = [counter + 1, limit, going if traced.goes_on is True else traced.goes_on, *leaves]
            outputs = [slot.tensor(leaf) for slot, leaf in zip(carried, outputs)]
            private.seal(body, traced.parameters, _with_moves_copied(traced.parameters, outputs))
        protect_within(body)
        is_counted = self.count is not None and traced.goes_on is True and self.first is True
        initial = [0, -1 if self.count is None else leaf_of(self.count), leaf_of(self.first), *traced.initial]
        final = private.build_while(
            self._test(carried, is_counted),
            body,
            [slot.tensor(leaf) for slot, leaf in zip(carried, initial)],
            [slot.shape for slot in carried],
        )
        self.state.failures.forget()
        trips = leaf_of(self.count) if is_counted else None
        known = iter(map(lambda row: _known(trips, *row), zip(parameters, leaves, traced.initial, final[3:])))
        always_runs = self.first is True and (self.count is None or (type(self.count) is int and self.count > 0))
        built: Built = {}
        writes = {
            place: (form.narrowed(results[place]) if always_runs else form).build(known, built)
            for place, form in forms.items()
        }
        return self._ending(writes.pop(self._jump, None), writes)

    def _test(self, carried: Sequence[Slot], is_counted: bool) -> Any:
        graph = private.nested_graph(TestGraph, "test")
        with graph.as_default():
            counter, limit, going, *_ = parameters = [slot.placeholder() for slot in carried]
            if self.count is None:
                test = tf.identity(going)
            else:
                test = counter < limit if is_counted else tf.logical_and(counter < limit, going)
        private.seal(graph, parameters, [test])
        return graph

    def _ending(self, jump: Any, writes: dict[Place, Any]) -> Ending:
        pairs = zip(jump.flags, jump.options) if isinstance(jump, Choice) else [(True, jump)]
        ending = [
            replace(pending_exit(pending), writes=writes, when=flag)
            for flag, pending in pairs
            if pending or self._can_finish or jump is None
        ]
        return [replace(ending[0], when=True)] if len(ending) == 1 else ending


def _with_moves_copied(parameters: Sequence[tf.Tensor], outputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """A loop's gradient takes any parameter that is also an output for a constant, even after `previous = x`."""
    inputs = set(map(id, parameters))
    pairs = zip(parameters, outputs)
    return [tf.identity(output) if id(output) in inputs and output is not own else output for own, output in pairs]


def _lists_tickets(slot: Slot) -> bool:
    return slot.item is not None and (slot.item == _TICKET or _lists_tickets(slot.item))


def _has_tensors(traced: _Pass, results: dict[Place, Form]) -> bool:
    return bool(traced.side.graph.external_captures) or any(isinstance(form, Dense) for form in results.values())


def _options(form: Form) -> int:
    return len(form.options) if isinstance(form, OneOf) else 1


def _key(place: Place) -> Hashable:
    """Each call of a function has its own cells, so they are remembered by name."""
    return place.key if isinstance(place, Cell) else place


def _is_plain(form: Form) -> bool:
    if isinstance(form, OneOf):
        return all(map(_is_plain, form.options))
    return isinstance(form, Dense | Scalar) or (isinstance(form, Constant) and not callable(form.value))


def _known(trips: Leaf, parameter: tf.Tensor, result: Leaf, initial: Leaf, final: tf.Tensor) -> Leaf:
    """A slot's value after the loop. Counters and the lengths of lists often follow from the trip count."""
    if result is parameter:
        return final if initial is None else initial
    stride = 0
    while isinstance(result, private.SymbolicTensor) and result.op.type == "AddV2" and result.dtype.is_integer:
        result, step = result.op.inputs
        if step.op.type != "Const" or step.shape.rank:
            return final
        stride += int(tf.get_static_value(step))
    is_arithmetic = result is parameter and type(trips) is int and type(initial) is int
    return initial + trips * stride if is_arithmetic else final
