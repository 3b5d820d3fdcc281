"""Moves one trace, for one set of input shapes, to the tier that runs it fastest.

    cold -> (watching ->) compiling -> racing -> (challenged ->) settled

A settled program goes back to compiling if it outgrows a capacity or its fuel, and gives up if its
speculation fails more often than it holds.
"""

import dataclasses
import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.errors import CompilationError
from graphlift.execution import budget
from graphlift.execution.compiled import islands
from graphlift.execution.compiled.islands import Islands
from graphlift.execution.compiled.lowering import Blocked, Unreachable
from graphlift.execution.compiled.program import Program, spec_of, whole
from graphlift.execution.compiled.sizes import Sizes, Unobserved, grows
from graphlift.execution.compiled.source import Source, line_of
from graphlift.execution.compiled.translation import OUT_OF_FUEL, Options, translate
from graphlift.execution.plain import PlainFunction
from graphlift.execution.race import Race, Run
from graphlift.tf_private import compiling

# A trace is hot after this many calls, or after a few that took this long together.
HOT_CALLS, FEW_CALLS, HOT_SECONDS = 16, 3, 2.0
WATCHED_CALLS = 8
# A program with calls this slow, once it has run this long, races a version with fewer optimisations.
SLOW_CALL_SECONDS, CHALLENGE_SECONDS = 2e-4, 0.5
MOST_RECOMPILES = 8
# Speculation stops when this many misses fall within twice as many calls.
MOST_MISSES = 12
FUEL_GROWTH = 16


@dataclasses.dataclass
class Trace:
    """What all input shapes of one graph share."""

    graph: Any
    plain: PlainFunction
    # Whether to compile on the first call and stay compiled, and whether failing to is an error.
    is_eager_to_compile: bool
    is_strict: bool

    @functools.cached_property
    def source(self) -> Source:
        return Source(self.graph)


class Tiers:
    """`publish` is given each new way to run the trace, so that calls need not come through here."""

    def __init__(self, trace: Trace, publish: Callable[[Run], None]) -> None:
        self.blocked: Blocked | None = None
        self.misses = 0
        self.compile_seconds = 0.0
        self._trace, self._publish = trace, publish
        self._lock = threading.Lock()
        self._plain_calls, self._plain_seconds, self._retired_calls = 0, 0.0, 0
        self._sizes: Sizes | None = None
        self._options = Options(is_strict=trace.is_strict)
        self._is_whole = True
        self._compiles = 0
        self._compiled: Program | Islands | None = None
        self._recent_misses: deque[int] = deque(maxlen=MOST_MISSES)
        self._enter(self._compile if trace.is_eager_to_compile else self._warm)

    @property
    def tier(self) -> str:
        return {Program: "compiled", Islands: "hybrid"}.get(type(self._compiled), "plain")

    @property
    def is_cold(self) -> bool:
        return self._state == self._warm

    @property
    def calls(self) -> int:
        return self._plain_calls + self._retired_calls + (self._compiled.calls if self._compiled else 0)

    def close(self) -> None:
        for part in (self._compiled, self._sizes):
            if part is not None:
                part.close()

    def program(self, inputs: list[Any], options: Options | None = None) -> Program:
        source, captures = self._trace.source, self._trace.graph.external_captures
        self._sizes = self._sizes or Sizes(source, grows, may_guess=self._trace.is_eager_to_compile)
        specs = [spec_of(tensor) for tensor in (*inputs, *captures)]
        if len(specs) != len(source.graph.inputs):
            raise Blocked(None, "it captures a value that is computed anew for each call")
        translation = translate(source, whole(source), specs, self._sizes, options or self._options)
        return Program(translation, captures, self._missed)

    def _enter(self, state: Run) -> None:
        """States change one call at a time. Calls that arrive meanwhile run on the plain tier."""

        def run(inputs: list[Any]) -> Sequence[Any]:
            if not self._lock.acquire(blocking=False):
                return self._run_plain(inputs)
            try:
                return self._state(inputs)
            finally:
                self._lock.release()

        self._state = state
        self._publish(run)

    def _settle(self, run: Run) -> None:
        self._state = run
        self._publish(run)

    def _use(self, compiled: Program | Islands | None) -> None:
        self._retired_calls += self._compiled.calls if self._compiled else 0
        self._compiled = compiled
        self._recent_misses.clear()

    def _give_up(self, blocked: Blocked) -> None:
        self.blocked = self.blocked or blocked
        self._use(None)
        self._settle(self._run_plain)

    def _run_plain(self, inputs: list[Any]) -> Sequence[Any]:
        self._plain_calls += 1
        return self._trace.plain.run(inputs)

    def _warm(self, inputs: list[Any]) -> Sequence[Any]:
        start = time.perf_counter()
        results = self._run_plain(inputs)
        # The first call also optimises the graph.
        if self._plain_calls > 1 and not compiling.determinism_enabled():
            self._plain_seconds += time.perf_counter() - start
        if self._plain_calls >= (FEW_CALLS if self._plain_seconds > HOT_SECONDS else HOT_CALLS):
            self._enter(self._compile)
        return results

    def _watch(self, sizes: Sizes, inputs: list[Any]) -> Sequence[Any]:
        self._plain_calls += 1
        results = sizes.watch(inputs)
        if self._plain_calls % WATCHED_CALLS == 0 or self._plain_seconds > HOT_SECONDS:
            sizes.learn()
            self._enter(self._compile)
        return results

    def _compile(self, inputs: list[Any]) -> Sequence[Any]:
        start = time.perf_counter()
        try:
            compiled = self._build(inputs)
        except Unobserved:
            self._enter(functools.partial(self._watch, self._sizes))
        except Blocked as blocked:
            self._refuse(blocked)
        except Exception as error:
            self._step_down(error)
        else:
            self._use(compiled)
            if self._trace.is_eager_to_compile or compiling.determinism_enabled():
                self._settle(compiled.run)
            else:
                self._enter(functools.partial(self._race, Race([compiled.run, self._run_plain])))
            return compiled.run(inputs)
        finally:
            self.compile_seconds += time.perf_counter() - start
        return self._state(inputs)

    def _build(self, inputs: list[Any]) -> Program | Islands:
        if self._is_whole:
            program = self.program(inputs)
            self._compiles += 1
            if not budget.PROCESS.spend():
                self._is_whole = False
                raise Blocked(None, "this process has compiled as many programs as it safely can")
            return program
        assert self._sizes is not None
        found = Islands(self._trace.source, self._sizes, self._options)
        if not found.programs:
            raise Blocked(None, "no part of it is worth compiling")
        return found

    def _refuse(self, blocked: Blocked) -> None:
        """The graph cannot be compiled in the way that was tried."""
        if self._trace.is_strict and not isinstance(blocked, Unreachable):
            raise CompilationError(f"jit_compile=True cannot be honoured: {explain(blocked)}") from None
        if self._is_whole and not self._trace.is_strict:
            self._split(blocked)
        else:
            self._give_up(blocked)

    def _split(self, blocked: Blocked) -> None:
        self.blocked, self._is_whole = blocked, False
        self._use(None)
        if self._sizes is not None:
            self._sizes.close()
        self._sizes = Sizes(self._trace.source, islands.is_watched, self._trace.is_eager_to_compile)
        self._enter(self._compile)

    def _step_down(self, error: Exception) -> None:
        """Something failed that was expected to work, so try once more with fewer optimisations."""
        if self._options.is_bold:
            self._options = dataclasses.replace(self._options, is_bold=False)
            self._use(None)
            self._enter(self._compile)
            return
        blocked = Blocked(None, f"compiling failed: {getattr(error, 'message', None) or repr(error)}")
        if self._trace.is_strict:
            self._enter(self._compile)
            self._refuse(blocked)
        self._give_up(blocked)

    def _race(self, race: Race, inputs: list[Any]) -> Sequence[Any]:
        state = self._state
        results = race.run(inputs)
        if race.winner is None or self._state is not state:
            return results
        if race.winner == self._run_plain:
            self._give_up(Blocked(None, "the plain tier was faster"))
        elif isinstance(self._compiled, Program) and self._options.is_bold and race.seconds > SLOW_CALL_SECONDS:
            self._enter(functools.partial(self._challenge, self._compiled, CHALLENGE_SECONDS / race.seconds))
        else:
            self._settle(race.winner)
        return results

    def _challenge(self, champion: Program, after_calls: float, inputs: list[Any]) -> Sequence[Any]:
        """The optimisations follow rules of thumb, which a long-running program can afford to check."""
        if champion.calls < after_calls:
            return champion.run(inputs)
        self._settle(champion.run)
        options, start = dataclasses.replace(self._options, is_bold=False), time.perf_counter()
        rival = self.program(inputs, options)
        if rival.recipe == champion.recipe or not budget.PROCESS.spend():
            return champion.run(inputs)
        race = Race([champion.run, rival.run])

        def duel(inputs: list[Any]) -> Sequence[Any]:
            results = race.run(inputs)
            if race.winner is not None and self._state is duel:
                if race.winner == rival.run:
                    self._use(rival)
                    self._options = options
                else:
                    self._retired_calls += rival.calls
                self._settle(race.winner)
            return results

        self._enter(duel)
        results = rival.run(inputs)
        self.compile_seconds += time.perf_counter() - start
        return results

    def _missed(self, inputs: list[Any], status: Any) -> Sequence[Any]:
        """A compiled run changed nothing. The plain tier gives the real results, or the real error."""
        program, sizes = self._compiled, self._sizes
        if not isinstance(program, Program) or sizes is None:
            return self._trace.plain.run(inputs)
        if isinstance(status, Exception) and program.calls == 1:
            program.calls = 0
            self._step_down(status)
            return self._state(inputs)
        self.misses += 1
        self._recent_misses.append(program.calls)
        is_failing = (
            len(self._recent_misses) == MOST_MISSES and program.calls - self._recent_misses[0] < 2 * MOST_MISSES
        )
        if is_failing and not self._trace.is_eager_to_compile:
            if program.avoided is not None:
                self._split(program.avoided)
            elif self._options.is_bold:
                self._step_down(Exception())  # The polynomials have checks of their own.
            else:
                self._give_up(Blocked(None, "its speculation kept failing"))
            return self._trace.plain.run(inputs)
        results = sizes.watch(inputs) if sizes.matter else self._trace.plain.run(inputs)
        is_outgrown = sizes.matter and sizes.learn()
        if is_starved := not isinstance(status, Exception) and status == OUT_OF_FUEL:
            self._options = dataclasses.replace(self._options, fuel=self._options.fuel * FUEL_GROWTH)
        if (is_outgrown or is_starved) and self._compiles <= MOST_RECOMPILES:
            self._enter(self._compile)
        return results


def explain(blocked: Blocked) -> str:
    if blocked.op is None:
        return blocked.reason
    line = line_of(blocked.op)
    return f"{blocked.op.type}{f' at {line[0]}:{line[1]}' if line else ''} is not compiled, because {blocked.reason}"
