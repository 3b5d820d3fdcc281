"""What is remembered of each trace for reports, also after the trace itself is gone."""

import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from graphlift.execution.executable import Executable, Report
from graphlift.guards.describe import describe, describe_change
from graphlift.guards.program import Miss
from graphlift.inspection.collecting import announce
from graphlift.staging.context import Line
from graphlift.tracing.trace import Trace

_MOST_ITEMS_SPELLED = 4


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
    inputs = {tensor.op.name: tensor for tensor in trace.graph.inputs}
    made = Record(
        name,
        definition,
        ", ".join(f"{key}={_argument(value, inputs.get(key))}" for key, value in arguments.items()),
        _reason(miss, is_first),
        trace.statements,
        [describe(reference()).removeprefix("variable ") for reference in trace.variables],
        trace.converting_seconds,
        trace.seconds - trace.converting_seconds,
        weakref.ref(trace),
        trace.executable.report(),
    )
    trace.on_drop = made.note_usage
    announce(made)
    return made


def _argument(value: Any, placeholder: tf.Tensor | None) -> str:
    """What the trace accepts, which is more than `value` if that is an input of the graph."""
    if placeholder is not None and isinstance(value, tf.Tensor):
        return describe(placeholder)
    if placeholder is not None and type(value) in (int, float, str):
        return f"any {type(value).__name__}"
    return _spelled(value, depth=2)


def _spelled(value: Any, depth: int) -> str:
    if type(value) not in (list, tuple, dict) or len(value) > _MOST_ITEMS_SPELLED or not depth:
        return str(describe(value))
    if isinstance(value, dict):
        return "{" + ", ".join(f"{describe(key)}: {_spelled(item, depth - 1)}" for key, item in value.items()) + "}"
    items = ", ".join(_spelled(item, depth - 1) for item in value)
    return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"


def _reason(miss: object, is_first: bool) -> str:
    if miss is None:
        return "first call" if is_first else "the trace before was for one call, or an object that it read is gone"
    if not isinstance(miss, Miss):
        return "a graph of its own was needed, for another graph or a concrete function"
    if miss.guard is None:
        return f"something that the trace before read is gone ({type(miss.found).__name__}: {miss.found})"
    return describe_change(miss.guard.name, miss.guard.was, miss.found)
