"""`while` and `for`: Python iterations for as long as Python decides, then a graph loop for the rest."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from graphlift.errors import GraphliftError, VariableCreationError
from graphlift.operators.protocols import Truth, report, truth
from graphlift.operators.rolling import ROLL_AFTER, Progress
from graphlift.operators.streams import Stream, stream_of
from graphlift.staging.blocks import names_used
from graphlift.staging.branches import distribute, resume, run_scope
from graphlift.staging.context import tracing
from graphlift.staging.exits import Break, Continue, Ending, Exit, Jump, landing, turning
from graphlift.staging.loops import GraphLoop, Unsuitable
from graphlift.staging.places import Cell, Contents
from graphlift.staging.speculation import Liberty
from graphlift.staging.state import State
from graphlift.staging.values import Choice, Number

Block = Callable[[], Any]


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
        self._progress = Progress(self.block.__code__)

    def run(self) -> None:
        state = self.state
        report(state, self.statement, False)
        with state.having(roots=[*state.roots, self.body, self.block]):
            if push := self.stream.pusher(state):
                ending = run_scope(state, push, self._iteration)
            else:
                ending = run_scope(state, lambda: resume(state, self._unrolled()), relabel=landing(Exhausted))

            def finish() -> None:
                # The loop's own `break` is renamed, since one in the `else` belongs to an outer loop.
                resume(state, list(map(turning(Break, Exhausted), ending)))
                if self.orelse:
                    state.run(self.orelse)

            resume(state, run_scope(state, finish, relabel=landing(Exhausted)))

    def _iteration(self, item: Any) -> None:
        resume(self.state, run_scope(self.state, self.body, item, relabel=_next_iteration))

    def _unrolled(self) -> Ending:
        state, progress, ending = self.state, self._progress, [Exit()]

        def step() -> None:
            resume(state, ending)
            self._step()

        def relabel(exit: Exit) -> Exit:
            return _next_iteration(exit if self.orelse else turning(Break, Exhausted)(exit))

        while any(exit.kind is None for exit in ending):
            before, progress.is_exit_staged = state.operations, len(ending) > 1
            ending = run_scope(state, step, relabel=relabel)
            progress.iterations += 1
            progress.operations += state.operations - before
        return ending

    def _step(self) -> None:
        """Run one iteration in Python, or all the rest in the graph."""
        state, stream = self.state, self.stream
        left = stream.remaining(state) if stream.can_roll or stream.is_staged else None
        if left is not None and not (type(left) is int and left == 0):
            self._try_graph(True, left)
        self._progress.check(left)
        more = stream.advance(state)
        if more is False:
            raise Exhausted
        if left is None or isinstance(more, Number):
            self._try_graph(more, None)
        state.run(self.body, stream.item(state))

    def _try_graph(self, first: Truth, left: Any) -> None:
        """Run the rest of the loop in the graph and leave it, unless Python can and should go on."""
        speculation, stream, progress = self.state.speculation, self.stream, self._progress
        if (
            isinstance(first, Number)
            or not isinstance(left, int | None)
            or (stream.is_staged and stream.can_roll and left is None)
        ):
            return self._leave(self._graph(first, left))
        is_guess = not stream.is_staged and progress.is_promising(left)
        is_wanted = stream.is_staged or is_guess or progress.is_worthwhile(left)
        if not (stream.can_roll and is_wanted) or progress.has_given_up or self._site in speculation.withdrawn:
            return
        speculation.rolling += not stream.is_staged
        try:
            ending = self._graph(first, left, needs_tensors=is_guess)
        except VariableCreationError:
            raise
        except (GraphliftError, Unsuitable) as error:
            progress.obstacle, progress.has_given_up = error, not is_guess
            return
        finally:
            speculation.rolling -= not stream.is_staged
        if not stream.is_staged or (left or 0) <= 2 * ROLL_AFTER:
            speculation.take(self._site)
        self._leave(ending)

    def _graph(self, first: Truth, left: Any, needs_tensors: bool = False) -> Ending:
        state, stream = self.state, self.stream
        move = None if left is None else stream.mark()

        def step(index: Number) -> Truth:
            self._iteration(move(state, index) if move else stream.item(state))
            return True if move else stream.advance(state)

        written = names_used(self.block.__code__, written=True, nested=True).places(self.block)
        loop = GraphLoop(
            state,
            step,
            self._site,
            likely_written=[place for place in written if isinstance(place, Cell)],
            first=first,
            count=left,
            tells_break=self.orelse is not None,
            roots=() if move else (stream,),
            fixed=[Contents(walked) for walked in stream.lists if move and not isinstance(walked, tuple)],
            needs_tensors=needs_tensors,
        )
        try:
            return loop.run()
        except Unsuitable:
            if needs_tensors:
                raise
        # The loop changes the list that it walks, so it has to ask before each iteration.
        more = stream.advance(state)
        return [Exit()] if more is False else self._graph(more, None)

    def _leave(self, ending: Ending) -> None:
        report(self.state, self.statement, True)
        resume(self.state, list(map(turning(None, Exhausted), ending)))


def _next_iteration(exit: Exit) -> Exit:
    return replace(exit, kind=None, value=None) if exit.kind in (None, Continue) else exit
