"""Leading the failure of a running graph back to the user's line."""

import linecache
import re
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from graphlift.errors import WrongGraphError
from graphlift.staging.context import Line
from graphlift.staging.tracebacks import Frame, with_traceback
from graphlift.tf_private.tracing import subgraphs

_NODE = re.compile(r"\[\[(?:\{\{function_node (\S+?)\}\})?(?:\{\{node )?([^\s{}\]]+)")
_GENERATED_NAMES = re.compile(r"\n\t \[\[.*\]\]|\{\{function_node \S+\}\} | \[Op:__\S+\]")


def locate(error: tf.errors.OpError, graph: Any) -> tf.errors.OpError:
    """An error of the same type, with the user's line in its message and their calls in its traceback."""
    operations = list(_operations(graph, []))
    for function, node in _NODE.findall(error.message):
        # Inlining puts a prefix before a name.
        found = [(op, frames) for op, frames in operations if frames and f"/{node}".endswith(f"/{op.name}")]
        if found:
            op, frames = max(found, key=lambda pair: (len(pair[0].name), _is_in(pair[0], function)))
            line = Line(frames[-1].filename, frames[-1].number)
            problem = _GENERATED_NAMES.sub("", error.message).rstrip()
            message = f"{problem} [Op:{op.type}]\n  {line}\n    {linecache.getline(*line).strip()}"
            return with_traceback(type(error)(None, None, message.rstrip(), error.experimental_payloads), frames)
    return error


def foreign_tensor(graph: Any, inputs: Sequence[Any]) -> WrongGraphError | None:
    """The refusal for a call that failed because it was given, or has captured, a tensor with no value."""
    for placeholder, value in zip(graph.inputs, [*inputs, *graph.external_captures]):
        if tf.is_symbolic_tensor(value):
            line = graph.lines.get(placeholder.op.name, Line("<unknown>", 0))
            problem = f"this code uses the symbolic tensor {value.name!r}, which has a value only inside another graph"
            return WrongGraphError(line.explain(problem, "Return the tensor from the function that made it."))
    return None


def _is_in(op: Any, function: str) -> bool:
    """Taking a gradient adds a suffix to the name of a branch or loop body, on either side."""
    return f"{op.graph.name.partition('_rewritten')[0]}_" in f"{function}_"


def _operations(graph: Any, outer: list[Frame]) -> Iterator[tuple[Any, list[Frame]]]:
    """Every operation with its frames. One in a graph that a library built has those of the call around it."""
    lines, stacks = getattr(graph, "lines", {}), getattr(graph, "frames", {})
    for op in graph.get_operations():
        line = lines.get(op.name)
        frames = stacks.get(op.name) or ([Frame(line.filename, line.number, "<graph>")] if line else outer)
        yield op, frames
        for inner in subgraphs(op):
            yield from _operations(inner, frames)
