"""One traced graph, and the tier that runs it."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from graphlift.execution.plain import PlainFunction


@dataclasses.dataclass(frozen=True)
class Report:
    """How a trace has been run so far."""

    tier: str
    blocking_op: str | None = None
    reason: str | None = None
    calls: int = 0
    failed_speculations: int = 0
    compile_seconds: float = 0.0


@contextlib.contextmanager
def compile_at_once() -> Iterator[None]:
    """Run every eligible trace compiled from its first call, whatever the timing."""
    yield


class Executable:
    """Runs a graph eagerly. `run` takes the inputs without the captures."""

    def __init__(self, graph: Any, jit_compile: bool | None) -> None:
        self.plain = PlainFunction(graph)
        self.run: Callable[[list[Any]], Sequence[Any]] = self.plain.run

    def report(self) -> Report:
        return Report("plain")

    def close(self) -> None:
        self.plain.close()
