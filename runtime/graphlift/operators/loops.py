"""`while` and `for`: Python iterations for as long as Python decides, then a graph loop for the rest."""

import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from graphlift.errors import GraphliftError, LimitError, VariableCreationError
from graphlift.operators.protocols import Truth, report, truth
from graphlift.operators.streams import Stream, stream_of
from graphlift.staging.blocks import names_used
from graphlift.staging.branches import distribute, resume, run_scope
from graphlift.staging.context import refusal, tracing
from graphlift.staging.exits import Break, Continue, Ending, Exit, Jump, landing
from graphlift.staging.loops import GraphLoop, Unsuitable
from graphlift.staging.places import Cell, Contents
from graphlift.staging.speculation import Liberty
from graphlift.staging.state import State
from graphlift.staging.values import Choice, Number

Block = Callable[[], Any]

ROLL_AFTER = 32
"""A Python loop with more iterations than this becomes a graph loop if its body allows."""
MAX_UNROLLED_OPERATIONS = 50_000


class Exhausted(Jump):
    """The loop ran out of items, or its test failed."""


def while_(test: Block, body: Block, orelse: Block | None = None) -> None:
    state = tracing()
    if state is not None:
        return _Loop(state, "while", _Test(test), lambda item: state.run(body), body, orelse).run()
    while test():
        if not _python_iteration(body):
            return
    if orelse:
        orelse()


def for_(iterable: Any, body: Callable[[Any], Any], orelse: Block | None = None, site: Any = None) -> None:
    """`site` is the user's block, where `body` is one of ours that calls it."""
    state = tracing()
    if state is None:
        for item in iterable:
            if not _python_iteration(body, item):
                return
        if orelse:
            orelse()
    elif isinstance(iterable, Choice):
        distribute(state, iterable, lambda option: for_(option, body, orelse, site))
    else:
        _Loop(state, "for", stream_of(state, iterable), body, site or body, orelse).run()


def _python_iteration(body: Callable[..., Any], *item: Any) -> bool:
    try:
        body(*item)
    except Break:
        return False
    except Continue:
        pass
    return True


class _Test(Stream):
    can_roll = True

    def __init__(self, test: Block) -> None:
        self.test = test

    def advance(self, state: State) -> Truth:
        return truth(state, state.run(self.test), stage_hosts=True)

    def item(self, state: State) -> None:
        return None


@dataclass
class _Loop:
    state: State
    statement: str
    stream: Stream
    body: Callable[[Any], Any]
    block: Any
    """The user's own block, whose code names this loop and the variables it assigns."""
    orelse: Block | None

    def __post_init__(self) -> None:
        self._site: Hashable = Liberty.ROLLED_LOOPS, self.block.__code__
        self._attempts = 0
        self._iterations = self._operations = 0
        self._obstacle: Exception | None = None

    def run(self) -> None:
        with self.state.having(roots=[*self.state.roots, self.body, self.block]):
            self._run(self.state)

    def _run(self, state: State) -> None:
        report(state, self.statement, False)
        if push := self.stream.pusher(state):
            ending = run_scope(state, push, self._iteration)
        else:
            ending = run_scope(state, lambda: resume(state, self._unrolled()), relabel=landing(Exhausted))
        if self.orelse is None:
            resume(state, run_scope(state, resume, state, ending, relabel=landing(Break)))
        else:
            orelse = self.orelse
            # A `break` in the `else` belongs to an outer loop.
            held = [Exit(Exhausted, None, exit.writes, exit.when) if exit.kind is Break else exit for exit in ending]
            resume(
                state,
                run_scope(state, lambda: (resume(state, held), state.run(orelse))[0], relabel=landing(Exhausted)),
            )

    def _iteration(self, item: Any) -> None:
        resume(self.state, run_scope(self.state, self.body, item, relabel=self._within_iteration))

    def _within_iteration(self, exit: Exit) -> Exit:
        return Exit(None, None, exit.writes, exit.when) if exit.kind in (None, Continue) else exit

    def _unrolled(self) -> Ending:
        state, ending = self.state, [Exit()]

        def step() -> None:
            resume(state, ending)
            self._step(is_exit_staged=len(ending) > 1)

        def relabel(exit: Exit) -> Exit:
            is_done = exit.kind is Break and self.orelse is None
            return Exit(Exhausted, None, exit.writes, exit.when) if is_done else self._within_iteration(exit)

        for self._iterations in itertools.count():  # noqa: B020
            before = state.operations
            ending = run_scope(state, step, relabel=relabel)
            self._operations += state.operations - before
            if not any(exit.kind is None for exit in ending):
                break
            if self._operations > MAX_UNROLLED_OPERATIONS:
                raise self._too_long()
        return ending

    def _step(self, is_exit_staged: bool) -> None:
        """Run one iteration in Python, or all the rest in the graph."""
        state, stream = self.state, self.stream
        count = stream.remaining(state) if stream.can_roll or stream.is_staged else None
        if count is not None and not (type(count) is int and count == 0):
            self._try_graph(is_exit_staged, True, count)
            is_hopeless = self._obstacle and self._operations * count > MAX_UNROLLED_OPERATIONS * max(
                self._iterations, 1
            )
            if type(count) is int and is_hopeless:
                raise self._too_long()
        more = stream.advance(state)
        if more is False:
            raise Exhausted
        if count is None or isinstance(more, Number):
            self._try_graph(is_exit_staged, more, None)
        state.run(self.body, stream.item(state))

    def _try_graph(self, is_exit_staged: bool, first: Truth, count: Any) -> None:
        """Run the rest of the loop in the graph and leave it, unless Python can and should go on."""
        state, stream = self.state, self.stream
        if isinstance(first, Number) or not (count is None or type(count) is int):
            return self._finish(self._graph(first, count))
        if (
            not stream.can_roll
            or self._attempts >= (1 if stream.is_staged else 2)
            or self._site in state.speculation.withdrawn
        ):
            return
        is_long = (self._iterations if count is None else count) > ROLL_AFTER
        is_promising = self._iterations == 0 and self._may_exit() and (count is None or is_long)
        is_worthwhile = (is_long and self._operations) or (is_exit_staged and (count is None or count > 2))
        if not (stream.is_staged or is_promising or is_worthwhile):
            return
        self._attempts += 1 if is_promising else 2
        state.speculation.rolling += not stream.is_staged
        try:
            ending = self._graph(first, count, needs_tensors=is_promising and not stream.is_staged)
        except (GraphliftError, Unsuitable) as error:
            if isinstance(error, VariableCreationError) or (stream.is_staged and count is None):
                raise
            self._obstacle = error
            return
        finally:
            state.speculation.rolling -= not stream.is_staged
        if not stream.is_staged or (count is not None and count <= 2 * ROLL_AFTER):
            state.speculation.take(self._site)
        self._finish(ending)

    def _may_exit(self) -> bool:
        return not {"Break", "Return"}.isdisjoint(_attribute_names(self.block.__code__))

    def _graph(self, first: Truth, count: Any, needs_tensors: bool = False) -> Ending:
        state, stream = self.state, self.stream
        move = stream.mark() if count is not None else None

        def step(index: Number) -> Truth:
            self._iteration(move(state, index) if move else stream.item(state))
            return True if move else stream.advance(state)

        written = names_used(self.block.__code__, written=True, nested=True).places(self.block)
        loop = GraphLoop(state, step, self._site, [place for place in written if isinstance(place, Cell)], first, count)
        loop.tells_break, loop.needs_tensors = self.orelse is not None, needs_tensors
        loop.roots = () if move else (stream,)
        loop.fixed = [Contents(walked) for walked in stream.lists if not isinstance(walked, tuple)] if move else []
        try:
            return loop.run()
        except Unsuitable:
            if needs_tensors:
                raise
        # The loop changes the list that it walks.
        more = stream.advance(state)
        return [Exit()] if more is False else self._graph(more, None)

    def _finish(self, ending: Ending) -> None:
        report(self.state, self.statement, True)
        resume(self.state, [Exit(Exhausted, None, e.writes, e.when) if e.kind is None else e for e in ending])

    def _too_long(self) -> Exception:
        reason = f" It cannot become a graph loop, because {self._obstacle}" if self._obstacle else ""
        return refusal(
            f"unrolling this loop takes more than {MAX_UNROLLED_OPERATIONS:,} operations.{reason}",
            "Loop over a tensor or a `range`, and keep the loop's state in tensors, numbers and lists.",
            LimitError,
        )


def _attribute_names(code: Any) -> set[str]:
    return set(code.co_names).union(*(_attribute_names(c) for c in code.co_consts if hasattr(c, "co_names")))
