"""Running a function's converted Python once, to make a trace."""

import gc
import sys
import time
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from graphlift.errors import GraphliftError, VariableCreationError
from graphlift.execution.executable import Executable
from graphlift.guards.admission import Mode, Source
from graphlift.guards.draws import Draws
from graphlift.guards.history import History
from graphlift.inspection.debugger import stepping_through_blocks
from graphlift.operators.conversion import Spent
from graphlift.operators.foreign import as_tensors
from graphlift.operators.session import new_state
from graphlift.operators.streams import Stream
from graphlift.staging.branches import run_scope
from graphlift.staging.context import Line, entered, refusal
from graphlift.staging.exits import Exit
from graphlift.staging.graphs import FunctionGraph, building
from graphlift.staging.places import Contents
from graphlift.staging.readers import Export, Kept, export
from graphlift.staging.speculation import Liberty, Retrace, Speculation
from graphlift.staging.state import State
from graphlift.staging.structures import leaves, map_leaves
from graphlift.staging.values import Choice, Deferred
from graphlift.staging.variables import Hoisting
from graphlift.tf_private import tracing as private
from graphlift.tf_private.keras_state import existing_keras_seed_state, keras_seed_state, keras_settings
from graphlift.tracing.parameters import Arguments, Parameters
from graphlift.tracing.trace import Trace

# One level of the user's nesting takes about a dozen Python frames.
_RECURSION_LIMIT = 12_000
_INPUT_LIBERTIES = Liberty.CHANGING_INTEGERS, Liberty.CHANGING_VALUES, Liberty.OPEN_SHAPES, Liberty.STACKED_LISTS


@dataclass(frozen=True)
class Request:
    function: Callable[..., Any]
    name: str
    definition: Line
    parameters: Parameters
    arguments: Arguments
    history: History
    draws: Draws
    jit_compile: bool | None
    may_create_variables: bool
    will_run: bool
    """Whether the trace is run eagerly at once, on these very arguments."""
    is_portable: bool


@dataclass(frozen=True)
class Traced:
    trace: Trace
    inputs: list[Any]
    kept: Kept
    hoisting: Hoisting
    is_reusable: bool
    raises: bool
    """Whether the result is an exception that the function always raises."""


def trace(request: Request) -> Traced:
    started, converting = time.perf_counter(), Spent.seconds
    # We know each operation's line ourselves. In another graph TensorFlow reports errors, and needs its own record.
    with stepping_through_blocks(), nullcontext() if request.is_portable else private.without_stack_traces():
        traced = _speculate(request)
    traced.trace.seconds, traced.trace.converting_seconds = time.perf_counter() - started, Spent.seconds - converting
    return traced


def _speculate(request: Request) -> Traced:
    """Trace with every liberty, and withdraw them one by one for as long as they may be what fails."""
    history, first_error = request.history, None
    withdrawn: frozenset[Hashable] = history.withdrawn | frozenset(_INPUT_LIBERTIES if request.is_portable else ())
    given = withdrawn
    while True:
        speculation = Speculation(withdrawn)
        try:
            traced = _attempt(request, speculation)
        except Retrace as retrace:
            first_error = first_error or retrace.error
            withdrawn |= {retrace.liberty}
            continue
        except GraphliftError as error:
            first_error = first_error or error
            if speculation.taken and not isinstance(error, VariableCreationError):
                withdrawn |= {speculation.taken[-1]}
                continue
            if isinstance(first_error, GraphliftError):
                raise first_error from first_error.__cause__
            return _attempt(request, Speculation(given, trusts_errors=True))
        if not traced.raises:
            history.withdrawn |= withdrawn - given
        return traced


@contextmanager
def _interpreter_for_tracing() -> Iterator[None]:
    limit, collects = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    # A graph is many long-lived objects, which soon set off a full collection that takes longer than the trace.
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collects:
            gc.enable()


@contextmanager
def _variable_scope_kept() -> Iterator[None]:
    """`tf.map_fn` and its kin leave a setting behind if their function raises, and later eager code trips on it."""
    scope = tf.compat.v1.get_variable_scope()
    was_unset = scope.caching_device is None
    try:
        yield
    finally:
        if was_unset:
            private.clear_caching_device(scope)


def _attempt(request: Request, speculation: Speculation) -> Traced:
    graph = FunctionGraph(private.unique_name("", request.name))
    hoisting = Hoisting(request.may_create_variables, request.will_run)
    state = new_state(
        graph,
        request.definition,
        speculation,
        history=request.history,
        draws=request.draws,
        hoisting=hoisting,
        is_portable=request.is_portable,
    )
    outside = state.outside
    _guard_context(state)
    try:
        with entered(state), _interpreter_for_tracing(), _variable_scope_kept(), private.without_autograph():
            try:
                with building(state, graph), tf.variable_creator_scope(hoisting.create):
                    exit = _run(state, request)
                    exported, has_writes = _export(state, exit)
            finally:
                # What the trace made may outlive it, as a layer that it stored does.
                own = {place: new for place, new in state.journal.undo().items() if not outside.owns(place.owner)}
                for place, value in own.items():
                    place.set(value)
                outside.restore()
                state.key_orders.restore()
            if state.tapes and Liberty.STACKED_LISTS in speculation.taken:
                # A tape would not know an item for the tensor that it watches.
                raise Retrace(Liberty.STACKED_LISTS)
            _guard_keras(state)
            outside.finish_guards()
    except BaseException:
        hoisting.discard_unfinished()
        raise
    token = outside.inputs.token
    private.seal(graph, [*outside.inputs.placeholders, *([] if token is None else [token])], exported.tensors)
    finished = Trace(
        graph,
        Executable(graph, False if hoisting.pending or exit.is_error else request.jit_compile),
        outside.program.compile(list(outside.hosts.kept)),
        exported.read,
        has_writes,
        has_callbacks=token is not None,
        is_portable=exported.is_symbolic_safe and not (has_writes or token is not None or outside.program.draws),
        checks=state.failures.checks,
        watched=outside.program.watched,
        statements=state.statements,
        variables=list(map(weakref.ref, hoisting.variables)),
    )
    is_reusable = state.is_reusable and not (hoisting.made or exit.is_error)
    return Traced(finished, outside.inputs.values, outside.hosts.kept, hoisting, is_reusable, exit.is_error)


def _guard_context(state: State) -> None:
    outside, constant = state.outside, state.outside.program.constant
    device = Source(private.DEVICE.format(constant(private.eager_context)), "the device")
    outside.guard(device, f"{device.expression} == {constant(private.device_name())}", private.device_name())
    strategy = Source(f"{constant(private.strategy_key)}()", "the distribution strategy", Mode.FIXED)
    if private.strategy_key():
        outside.admit(strategy, private.strategy_key())
    else:
        quickly = private.SURELY_NO_STRATEGY.format(constant(private.graph_stack))
        outside.guard(strategy, f"{quickly} or not {strategy.expression}", None)


def _guard_keras(state: State) -> None:
    if "keras" in state.libraries:
        source, constant = (
            Source(f"{state.outside.program.constant(keras_settings)}()", "Keras's settings"),
            state.outside.program.constant,
        )
        state.outside.guard(source, f"{source.expression} == {constant(keras_settings())}", keras_settings())
    seed = existing_keras_seed_state()
    if seed is not None and any(seed is variable for variable in private.watched_variables(state.graph)):
        source = Source(f"{state.outside.program.constant(keras_seed_state)}()", "Keras's seed")
        state.outside.admit(source, seed)


def _run(state: State, request: Request) -> Exit:
    def call() -> Any:
        outside, names = state.outside, request.parameters.names
        function = outside.admit(
            Source(outside.program.constant(request.function), request.name, Mode.FIXED), request.function
        )
        sources = (Source(f"arguments[{index}]", name, Mode.ARGUMENT) for index, name in enumerate(names))
        args, kwargs = request.parameters.unbind(list(map(outside.admit, sources, request.arguments)))
        result = state.apply(function, *args, **kwargs)
        if not any(isinstance(leaf, Stream) for leaf in leaves(result)):
            return result
        return map_leaves(lambda x: Deferred(iter, (state.apply(list, x),)) if isinstance(x, Stream) else x, result)

    ending = run_scope(state, call)
    if len(ending) > 1:
        raise refusal("`break` or `continue` left its loop", "This is a fault in graphlift; please report it.")
    exit = ending[0] if ending else Exit()
    state.journal.apply(exit.writes)
    return exit


def _export(state: State, exit: Exit) -> tuple[Export, bool]:
    changed = state.outside.changed()
    if state.is_portable:
        if exit.is_error:
            raise exit.value
        for place in changed:
            if not place.holds(state.journal.original(place)) or not state.hoisting.variables:
                raise refusal(
                    f"`{place.label(state.outside.source_of(place.owner).name)}` is written on every call, which "
                    "cannot happen inside a graph that runs without Python",
                    "Keep the value in a `tf.Variable`, or return it.",
                )
        return export(state, as_tensors(exit.value)), False
    writes = (*state.outside.writes(changed), *state.key_orders.writes(), *_layer_losses(state))
    result = map_leaves(lambda leaf: _as_eager_stack(state, leaf), exit.value) if state.stacks else exit.value
    return export(state, (result, writes) if writes else result), bool(writes)


def _layer_losses(state: State) -> Iterator[Any]:
    """After a call, `layer.losses` holds that call's values and none of the graph's tensors."""
    for losses in state.outside.library.losses():
        state.outside.hold(losses, "a layer's losses")
        values = [loss for loss in losses if getattr(loss, "graph", None) is state.graph]
        losses.clear()
        yield Contents, losses, None, values


def _as_eager_stack(state: State, value: Any) -> Any:
    """Eager `tf.stack([])` cannot know the items' dtype and shape, and gives an empty float vector."""
    if id(value) not in state.stacks or (value.dtype == tf.float32 and value.shape.rank == 1):
        return value
    is_empty = state.stacks[id(value)][1].tensor == 0
    return Choice((is_empty, ~is_empty), (tf.zeros([0]), value))
