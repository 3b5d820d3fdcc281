"""The gradients that a graph would get wrong, because a tape sees a branch, a loop or a call as one operation."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from graphlift.errors import StagingError
from graphlift.execution.compiled.source import line_of
from graphlift.staging.context import Line, name_of, refusal
from graphlift.staging.graphs import BodyGraph
from graphlift.staging.state import State
from graphlift.staging.structures import leaves
from graphlift.staging.values import Choice, Rows
from graphlift.tf_private.tracing import SymbolicTensor, subgraphs


def tensors_in(value: Any) -> Iterator[tf.Tensor]:
    for leaf in leaves(value):
        if isinstance(leaf, Choice | Rows):
            yield from tensors_in(leaf.options if isinstance(leaf, Choice) else leaf.columns)
        elif isinstance(leaf, SymbolicTensor):
            yield leaf


def _ancestors(tensors: Iterable[tf.Tensor], stop: Any = None) -> dict[int, tf.Tensor]:
    """The differentiable tensors that `tensors` are computed from, not looking past `stop`."""
    found: dict[int, tf.Tensor] = {}
    pending = list(tensors)
    while pending:
        tensor = pending.pop()
        if id(tensor) not in found and tensor is not stop and (tensor.dtype.is_floating or tensor.dtype == tf.variant):
            found[id(tensor)] = tensor
            if tensor.op.type == "Placeholder":
                pending += [
                    outer
                    for outer, inner in tensor.graph.captures
                    if inner is tensor and isinstance(outer, SymbolicTensor)
                ]
            elif tensor.op.type != "StopGradient":
                pending += tensor.op.inputs
    return found


def _is_bypassed(source: tf.Tensor, targets: list[tf.Tensor]) -> bool:
    op = source.op
    if op.type == "TensorListGetItem":
        # The item is a copy, and the target was computed from the original.
        return id(source) not in _ancestors(targets)
    if not (graphs := [graph for graph in subgraphs(op) if len(graph.outputs) > source.value_index]):
        return False
    used = _ancestors(targets, stop=source)
    siblings = [output.value_index for output in op.outputs if id(output) in used]
    return any(
        id(graph.outputs[source.value_index]) in _ancestors(graph.outputs[index] for index in siblings)
        for graph in graphs
        if graph.outputs[source.value_index].op.type != "Placeholder"
    )


def check_sources(state: State, target: Any, sources: Any) -> None:
    targets = list(tensors_in(target))
    for source in tensors_in(sources):
        if source.dtype == tf.variant or _is_bypassed(source, targets):
            raise refusal(
                f"the gradient with respect to {name_of(source, 'this source')} would miss its uses inside the "
                "tensor branch or loop that computed it",
                "Take the gradient inside that branch or loop, or with respect to a tensor from before it.",
            )


def check_results(graph: Any, asked: list[int], upstream: Sequence[Any]) -> None:
    """A tape outside a call wants the gradients for the outputs `asked`."""
    reached = [output for output, gradient in zip(graph.outputs, upstream) if _may_be_nonzero(gradient)]
    for source in (graph.outputs[index] for index in asked):
        others = [output for output in reached if output is not source]
        if id(source) in _ancestors(others) or _is_bypassed(source, others):
            raise StagingError(
                Line(*line_of(source.op) or ("<unknown>", 0)).explain(
                    "the gradient with respect to this result would miss its uses inside the function",
                    "Take the gradient inside the function, or end the function where it has this result.",
                )
            )


def _may_be_nonzero(gradient: Any) -> bool:
    if gradient is None:
        return False
    value = None if gradient.dtype == tf.variant else tf.get_static_value(tf.convert_to_tensor(gradient))
    return value is None or bool(value.any())


def check_recording(state: State, graphs: Sequence[Any], target: Any) -> None:
    """`graphs` are those in which the tape's `with` was entered."""
    if any(graph not in state.graphs for graph in graphs):
        raise refusal(
            "this tape recorded inside a tensor branch or loop that has ended",
            "Put the `with` around the branch or loop, or take the gradient inside it.",
        )
    later = state.graphs[min(map(state.graphs.index, graphs), default=len(state.graphs)) + 1 :]
    for tensor in _ancestors(tensors_in(target)).values() if any(isinstance(g, BodyGraph) for g in later) else ():
        is_carried = tensor.op.type == "Placeholder" and not any(inner is tensor for _, inner in tensor.graph.captures)
        if is_carried and tensor.graph in later:
            raise refusal(
                "this gradient goes back through earlier iterations of a tensor loop that is still running",
                "Take the gradient after the loop, or open the tape inside it.",
            )
