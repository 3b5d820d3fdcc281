"""One traced graph, and the tier that runs it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from graphlift.errors import CompilationError
from graphlift.execution.buckets import Bucket, Room, Shape
from graphlift.execution.compiled.lowering import Blocked
from graphlift.execution.compiled.source import line_of
from graphlift.execution.compiled.values import is_numeric
from graphlift.execution.plain import PlainFunction
from graphlift.execution.race import Run
from graphlift.execution.tiers import Tiers, Trace, explain
from graphlift.tf_private.compiling import shape_of

# How many sets of input shapes one trace may compile for, and how many cold ones it keeps count of.
MOST_SHAPES, MOST_COLD_SHAPES = 64, 256
# Once it has met more than this many, similar ones share a program.
FEW_SHAPES, MOST_REMEMBERED_SHAPES = 8, 1024

_at_once: list[None] = []


@dataclasses.dataclass(frozen=True)
class Report:
    """How a trace has been run so far."""

    # "plain", "compiled", or "hybrid" for compiled islands in a plain graph.
    tier: str
    # What keeps the whole graph from being compiled, if anything does.
    blocking_op: str | None = None
    blocking_line: tuple[str, int] | None = None
    reason: str | None = None
    calls: int = 0
    failed_speculations: int = 0
    compile_seconds: float = 0.0


@contextlib.contextmanager
def compile_at_once() -> Iterator[None]:
    """Traces made meanwhile run compiled from their first call, whatever the timing."""
    _at_once.append(None)
    try:
        yield
    finally:
        _at_once.pop()


class Executable:
    """Runs a graph eagerly, with no tape. `run` takes the inputs without the captures, and may be rebound."""

    run: Run

    def __init__(self, graph: Any, jit_compile: bool | None) -> None:
        self.plain = PlainFunction(graph)
        self._trace = Trace(graph, self.plain, bool(jit_compile or _at_once), is_strict=bool(jit_compile))
        self._tiers: dict[Hashable, Tiers] = {}
        self._runs: dict[Hashable, Run] = {}
        self._plain_calls, self._is_full = 0, False
        self._never_compiles = jit_compile is False
        count = len(graph.inputs) - len(graph.internal_captures) - len(graph.deferred_internal_captures)
        self._open = [i for i, tensor in enumerate(graph.inputs[:count]) if not tensor.shape.is_fully_defined()]
        self._declared = [graph.inputs[i].shape for i in self._open]
        is_paddable = all(graph.inputs[i].shape.rank and is_numeric(graph.inputs[i].dtype) for i in self._open)
        self._shapes_left = FEW_SHAPES if is_paddable and not jit_compile else math.inf
        self._buckets: dict[Hashable, Bucket] = {}
        if self._never_compiles:
            self.run = self._run_plain
        elif self._open:
            self.run = self._run_by_shape
        else:
            self._tiers[()] = Tiers(self._trace, functools.partial(setattr, self, "run"))

    def _run_plain(self, inputs: list[Any]) -> Sequence[Any]:
        self._plain_calls += 1
        return self.plain.run(inputs)

    def _run_by_shape(self, inputs: list[Any]) -> Sequence[Any]:
        shapes = tuple([shape_of(inputs[i]) for i in self._open])
        return (self._runs.get(shapes) or self._run_for_new(shapes))(inputs)

    def _run_for_new(self, shapes: tuple[Shape, ...]) -> Run:
        if self._shapes_left > 0:
            self._shapes_left -= 1
            return self._admit(shapes)
        if (bucket := self._buckets.get(shapes)) is None:
            if not self._buckets:
                self._forget_cold(len(self._tiers))
            elif len(self._buckets) > MOST_REMEMBERED_SHAPES:
                self._buckets.popitem()
            bucket = self._buckets[shapes] = tuple(map(Room.around, self._open, self._declared, shapes))
        if (tiers := self._tiers.get(bucket)) is None:
            return self._admit(bucket, bucket)
        # What cannot be compiled with padding may yet be compiled without.
        return self._admit(shapes) if tiers.has_given_up else self._runs.get(bucket, self._run_plain)

    def _admit(self, key: Hashable, bucket: Bucket = ()) -> Run:
        if self._is_full:
            return self._run_plain
        if len(self._tiers) >= MOST_SHAPES + MOST_COLD_SHAPES:
            self._forget_cold(MOST_COLD_SHAPES // 2)
        self._tiers[key] = Tiers(self._trace, functools.partial(self._publish, key), bucket)
        return self._runs.get(key, self._run_plain)

    def _publish(self, key: Hashable, run: Run) -> None:
        self._runs[key] = run
        if key in self._tiers and sum(not tiers.is_cold for tiers in list(self._tiers.values())) >= MOST_SHAPES:
            self._is_full = True
            self._forget_cold(len(self._tiers))

    def _forget_cold(self, count: int) -> None:
        for shapes in [shapes for shapes, tiers in list(self._tiers.items()) if tiers.is_cold][:count]:
            self._runs.pop(shapes, None)
            if (tiers := self._tiers.pop(shapes, None)) is not None:
                self._plain_calls += tiers.calls

    def compiler_ir(self, inputs: list[Any], stage: str = "hlo") -> Any:
        """What XLA makes of the graph for these inputs, at one of the stages that `tf.function` knows."""
        trace = dataclasses.replace(self._trace, is_at_once=True, is_strict=True)
        try:
            return Tiers(trace, lambda run: None).program(inputs).compiler_ir(inputs, stage)
        except Blocked as blocked:
            raise CompilationError(explain(blocked)) from None

    def report(self) -> Report:
        every = list(self._tiers.values())
        # A bucket that gave up has left its shapes to tiers of their own, which come later.
        blocked = next((tiers.blocked for tiers in reversed(every) if tiers.blocked is not None), None)
        op = None if blocked is None else blocked.op
        return Report(
            tier=min((tiers.tier for tiers in every), key=["compiled", "hybrid", "plain"].index, default="plain"),
            blocking_op=None if op is None else op.type,
            blocking_line=None if op is None else line_of(op),
            reason="jit_compile=False" if self._never_compiles else None if blocked is None else blocked.reason,
            calls=self._plain_calls + sum(tiers.calls for tiers in every),
            failed_speculations=sum(tiers.misses for tiers in every),
            compile_seconds=sum(tiers.compile_seconds for tiers in every),
        )

    def close(self) -> None:
        for tiers in list(self._tiers.values()):
            tiers.close()
        self.plain.close()
