"""What is remembered of each trace for reports, also after the trace itself is gone."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from graphlift.guards.describe import describe
from graphlift.guards.program import Miss
from graphlift.tracing.trace import Trace


@dataclass
class Record:
    signature: str
    reason: str
    trace: weakref.ref[Trace]


def record(trace: Trace, arguments: Mapping[str, Any], miss: object, is_first: bool) -> Record:
    """`miss` is what the most recently used trace's guards gave for these arguments, if there is one."""
    signature = ", ".join(f"{name}: {describe(value)}" for name, value in arguments.items())
    return Record(signature, _reason(miss, is_first), weakref.ref(trace))


def _reason(miss: object, is_first: bool) -> str:
    if miss is None:
        return "first call" if is_first else "the trace before could only be used once"
    if not isinstance(miss, Miss):
        return "the trace before needs Python beside its graph"
    if miss.guard is None:
        return f"something that the trace before read is gone ({miss.found!r})"
    return f"`{miss.guard.name}` changed from {miss.guard.was} to {describe(miss.found)}"
