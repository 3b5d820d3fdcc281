"""What is remembered of each trace for reports, also after the trace itself is gone."""

import contextlib
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from graphlift.execution.executable import Executable, Report
from graphlift.guards.describe import describe, describe_change
from graphlift.guards.program import Miss
from graphlift.staging.context import Line
from graphlift.tracing.trace import Trace

_collectors: list[list["Record"]] = []


@dataclass(eq=False)
class Record:
    """Holds text and numbers only, so that it keeps none of the user's objects alive."""

    name: str
    definition: Line | None
    signature: str
    reason: str
    statements: dict[tuple[Line, str], bool]
    variables: list[str]
    converting_seconds: float
    tracing_seconds: float
    trace: weakref.ref[Trace]
    last_usage: Report

    def note_usage(self, executable: Executable) -> None:
        self.last_usage = executable.report()

    def usage(self) -> Report:
        if trace := self.trace():
            self.note_usage(trace.executable)
        return self.last_usage


def record(
    trace: Trace,
    arguments: Mapping[str, Any],
    miss: object,
    is_first: bool,
    name: str = "function",
    definition: Line | None = None,
) -> Record:
    """`miss` is what the most recently used trace's guards gave for these arguments, if there is one."""
    made = Record(
        name,
        definition,
        ", ".join(f"{parameter}={describe(value)}" for parameter, value in arguments.items()),
        _reason(miss, is_first),
        trace.statements,
        [describe(reference()) for reference in trace.variables],
        trace.converting_seconds,
        trace.seconds - trace.converting_seconds,
        weakref.ref(trace),
        trace.executable.report(),
    )
    trace.on_drop = made.note_usage
    for collector in _collectors:
        collector.append(made)
    return made


@contextlib.contextmanager
def collecting() -> Iterator[list[Record]]:
    """The records that any function makes meanwhile."""
    collector: list[Record] = []
    _collectors.append(collector)
    try:
        yield collector
    finally:
        _collectors[:] = [other for other in _collectors if other is not collector]


def _reason(miss: object, is_first: bool) -> str:
    if miss is None:
        return "first call" if is_first else "no earlier trace could be kept"
    if not isinstance(miss, Miss):
        return "it is called inside another graph, and the trace before needs Python beside it"
    if miss.guard is None:
        return f"something that the trace before read is gone ({type(miss.found).__name__}: {miss.found})"
    return describe_change(miss.guard.name, miss.guard.was, miss.found)
