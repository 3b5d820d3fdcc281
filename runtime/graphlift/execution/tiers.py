"""Moves one trace, for one set of input shapes or one bucket of them, to the tier that runs it fastest.

    cold -> (watching ->) compiling -> racing -> settled

A settled program goes back to compiling if it outgrows a capacity or its fuel, and steps down if its
speculation fails more often than it holds: to fewer optimisations, to islands, or to the plain tier.
"""

import dataclasses
import functools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from graphlift.errors import CompilationError
from graphlift.execution import budget
from graphlift.execution.buckets import Bucket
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
# Compiling a large graph takes a minute and hundreds of megabytes, so it must first have run for as long.
LARGE_GRAPH, COMPILE_SECONDS_PER_OP = 8000, 0.005
WATCHED_CALLS = 8
MOST_COMPILES = 10
# Speculation is failing when this many misses fall within twice as many calls.
MOST_MISSES = 12
# In estimated nanoseconds. The estimates can be ten times too low, and Ctrl-C should work within a second.
FIRST_FUEL, FUEL_GROWTH = 1 << 26, 16


@dataclasses.dataclass
class Trace:
    """What all input shapes of one graph share."""

    graph: Any
    plain: PlainFunction
    # Whether to compile on the first call and stay compiled, and whether failing to is an error.
    is_at_once: bool
    is_strict: bool

    @functools.cached_property
    def source(self) -> Source:
        return Source(self.graph)

    @functools.cached_property
    def size(self) -> int:
        return len(self.graph.get_operations())


class Tiers:
    """`publish` is given each new way to run the trace, so that calls need not come through here."""

    def __init__(self, trace: Trace, publish: Callable[[Run], None], bucket: Bucket = ()) -> None:
        self.blocked: Blocked | None = None
        self.misses = 0
        self.compile_seconds = 0.0
        self._trace, self._publish = trace, publish
        self._lock = threading.Lock()
        self._plain_calls, self._plain_seconds = 0, 0.0
        self._options = Options(FIRST_FUEL, is_strict=trace.is_strict, bucket=bucket)
        self._is_whole = True
        self._compiles = 0
        self._compiled: Program | Islands | None = None
        self._used: set[Program | Islands] = set()
        self._recent_misses: deque[int] = deque(maxlen=MOST_MISSES)
        self._enter(self._compile if trace.is_at_once else self._warm)

    @property
    def tier(self) -> str:
        return "plain" if self._compiled is None else "compiled" if self._is_whole else "hybrid"

    @property
    def is_cold(self) -> bool:
        return self._state == self._warm

    @property
    def has_given_up(self) -> bool:
        return self._state == self._run_plain

    @property
    def calls(self) -> int:
        return self._plain_calls + sum(compiled.calls for compiled in self._used)

    @functools.cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self._trace.source, grows if self._is_whole else islands.is_watched, self._trace.is_at_once)

    def close(self) -> None:
        for compiled in self._used:
            compiled.close()
        self._forget_sizes()

    def _forget_sizes(self) -> None:
        if (sizes := vars(self).pop("_sizes", None)) is not None:
            sizes.close()

    def program(self, inputs: list[Any]) -> Program:
        source, graph = self._trace.source, self._trace.graph
        if graph.deferred_external_captures:
            raise Blocked(None, "it captures a value that is computed anew for each call")
        if source.seeded is not None:
            raise Blocked(source.seeded, "a copy of it would repeat its random numbers")
        specs = [spec_of(tensor) for tensor in (*inputs, *graph.external_captures)]
        translation = translate(source, whole(source), specs, self._sizes, self._options)
        return Program(translation, graph.external_captures, self._missed, self._options.bucket)

    def _enter(self, state: Run) -> None:
        self._state = state
        self._publish(self._step)

    def _step(self, inputs: list[Any]) -> Sequence[Any]:
        """States change one call at a time. Calls that arrive meanwhile run on the plain tier."""
        if not self._lock.acquire(blocking=False):
            return self._run_plain(inputs)
        try:
            return self._state(inputs)
        finally:
            self._lock.release()

    def _settle(self, run: Run) -> None:
        self._state = run
        self._publish(run)

    def _use(self, compiled: Program | Islands | None) -> None:
        self._used |= {compiled} if compiled else set()
        self._compiled = compiled
        self._recent_misses.clear()

    def _run_plain(self, inputs: list[Any]) -> Sequence[Any]:
        self._plain_calls += 1
        return self._trace.plain.run(inputs)

    def _warm(self, inputs: list[Any]) -> Sequence[Any]:
        start = time.perf_counter()
        results = self._run_plain(inputs)
        # The first call also prepares the graph.
        if self._plain_calls > 1 and not compiling.determinism_enabled():
            self._plain_seconds += time.perf_counter() - start
        if self._is_hot():
            # A compiled call may always take as long as a plain one did.
            usual = int(1e9 * self._plain_seconds / self._plain_calls)
            self._options = dataclasses.replace(self._options, fuel=max(FIRST_FUEL, usual))
            self._enter(self._compile)
        return results

    def _is_hot(self) -> bool:
        if self._plain_calls < (FEW_CALLS if self._plain_seconds > HOT_SECONDS else HOT_CALLS):
            return False
        if self._trace.size < LARGE_GRAPH or compiling.determinism_enabled():
            return True
        return self._plain_seconds > self._trace.size * COMPILE_SECONDS_PER_OP

    def _watch(self, until: int, inputs: list[Any]) -> Sequence[Any]:
        self._plain_calls += 1
        results = self._sizes.watch(inputs)
        if self._plain_calls >= until:
            self._sizes.learn()
            self._enter(self._compile)
        return results

    def _compile(self, inputs: list[Any], champion: Program | None = None) -> Sequence[Any]:
        """The new program will race `champion`, or else the plain tier."""
        start = time.perf_counter()
        try:
            compiled = self._build(inputs)
        except Unobserved:
            calls = 1 if self._plain_seconds > HOT_SECONDS else WATCHED_CALLS
            self._enter(functools.partial(self._watch, self._plain_calls + calls))
        except Blocked as blocked:
            self._refuse(blocked)
        except Exception as error:
            self._step_down(f"compiling failed: {error!r}")
        else:
            self._use(compiled)
            if self._trace.is_at_once or compiling.determinism_enabled():
                self._settle(compiled.run)
            else:
                contenders = [compiled.run, self._run_plain] if champion is None else [champion.run, compiled.run]
                self._enter(functools.partial(self._race, Race(contenders), champion))
            return compiled.run(inputs)
        finally:
            self.compile_seconds += time.perf_counter() - start
        return self._state(inputs)

    def _build(self, inputs: list[Any]) -> Program | Islands:
        if not self._is_whole:
            handles = [id(t) for t in (*inputs, *self._trace.graph.external_captures) if t.dtype == tf.resource]
            if len(set(handles)) < len(handles):
                raise Blocked(None, "XLA cannot be given one variable twice")
            return Islands(self._trace.source, self._sizes, self._options)
        program = self.program(inputs)
        self._compiles += 1
        if not budget.PROCESS.spend():
            raise Blocked(None, "this process has compiled as many programs as it safely can")
        return program

    def _race(self, race: Race, champion: Program | None, inputs: list[Any]) -> Sequence[Any]:
        state, compiled = self._state, self._compiled
        results = race.run(inputs)
        if race.winner is None or self._state is not state:
            return results
        if race.winner == self._run_plain:
            self._give_up(Blocked(None, "the plain tier was faster"))
        elif champion is not None and race.winner == champion.run:
            self._options = dataclasses.replace(self._options, has_kernels=True)
            self._use(champion)
            self._settle(champion.run)
        elif isinstance(compiled, Program) and compiled.has_doubtful_kernel and budget.PROCESS.left > 0:
            self._options = dataclasses.replace(self._options, has_kernels=False)
            self._enter(functools.partial(self._compile, champion=compiled))
        else:
            self._settle(race.winner)
        return results

    def _refuse(self, blocked: Blocked) -> None:
        """The graph cannot be compiled in the way that was tried."""
        if self._trace.is_strict and not isinstance(blocked, Unreachable):
            raise CompilationError(f"jit_compile=True cannot be honoured: {explain(blocked)}") from None
        is_hopeless = blocked.op is None or blocked.op is self._trace.source.seeded
        if self._trace.is_strict or not self._is_whole or is_hopeless or self._options.bucket:
            self._give_up(blocked)
            return
        self.blocked, self._is_whole = blocked, False
        self._use(None)
        self._forget_sizes()
        self._enter(self._compile)

    def _step_down(self, reason: str) -> None:
        """Something failed that was expected to work. It may be the fault of an optimisation."""
        self._use(None)
        self._enter(self._compile)
        if not self._options.is_bold:
            self._refuse(Blocked(None, reason))
        self._options = dataclasses.replace(self._options, is_bold=False)

    def _give_up(self, blocked: Blocked) -> None:
        self.blocked = self.blocked or blocked
        self._use(None)
        self._settle(self._run_plain)

    def _missed(self, inputs: list[Any], cause: Any) -> Sequence[Any]:
        """A compiled run changed nothing. The plain tier gives the real results, or the real error."""
        program, plain = self._compiled, self._trace.plain
        if not isinstance(program, Program):
            return plain.run(inputs)
        if isinstance(cause, Exception) and program.calls == 1:
            program.calls = 0
            self._step_down(f"XLA refused it: {getattr(cause, 'message', cause)}")
            return self._state(inputs)
        self.misses += 1
        self._recent_misses.append(program.calls)
        is_failing = (
            len(self._recent_misses) == MOST_MISSES and program.calls - self._recent_misses[0] < 2 * MOST_MISSES
        )
        if is_failing and not self._trace.is_at_once:
            if program.avoided is not None:
                self._refuse(program.avoided)
            else:
                self._step_down("its speculation kept failing")
            return plain.run(inputs)
        sizes = self._sizes
        results = sizes.watch(inputs) if sizes.matter else plain.run(inputs)
        is_outgrown = sizes.matter and sizes.learn()
        if (is_outgrown or cause == OUT_OF_FUEL) and self._compiles < MOST_COMPILES:
            if cause == OUT_OF_FUEL:
                self._options = dataclasses.replace(self._options, fuel=self._options.fuel * FUEL_GROWTH)
            self._enter(self._compile)
        return results


def explain(blocked: Blocked) -> str:
    if blocked.op is None:
        return blocked.reason
    place = f" at {line[0]}:{line[1]}" if (line := line_of(blocked.op)) else ""
    return f"{blocked.op.type}{place} is not compiled, because {blocked.reason}"
