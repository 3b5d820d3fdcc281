"""Keeping values that a call did not use out of its gradients.

Eager code never differentiates a value that only an untaken branch needs, or that a loop overwrote. A graph sends
zeros back through it, and zero times an infinite derivative is NaN. So an operation whose result may go unused
gives zeros for zeros.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import tensorflow as tf

from graphlift.staging.slots import is_branch
from graphlift.tf_private import tracing as private
from graphlift.tf_private.gradients import wrap_gradient
from graphlift.tf_private.running import nothing_records

# These give zeros for zeros already.
_LINEAR = frozenset(
    "AddN AddV2 BiasAdd BroadcastTo Cast ConcatV2 ExpandDims GatherV2 Identity Mean Neg Pack Pad ReadVariableOp Relu "
    "Reshape ResourceGather SelectV2 Slice Split Squeeze StopGradient StridedSlice Sub Sum Tile Transpose "
    "Unpack".split()
)

Mark = Callable[[Any], None]
Used = set[tuple[Any, int]]
"""Tensors, each as its operation and its position among the outputs."""


def _is_differentiable(tensor: tf.Tensor) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype == tf.variant)


def _keys(tensors: Iterable[tf.Tensor]) -> Used:
    return {(tensor.op, tensor.value_index) for tensor in tensors if _is_differentiable(tensor)}


def _sift(graph: Any, used: Used, reached: Used, mark: Mark) -> None:
    """Add to `used` what its tensors need in every run, and to `reached` what they may need. Mark the difference."""
    for op in reversed(graph.get_operations()):
        outputs = range(len(op.outputs))
        if op.type == "StopGradient" or not any((op, index) in reached for index in outputs):
            continue
        reached |= _keys(op.inputs)
        wanted = frozenset(index for index in outputs if (op, index) in used)
        if graphs := private.subgraphs(op):
            is_loop = isinstance(graphs[1], private.BodyGraph)
            used |= _through_loop(op, graphs[1], wanted, mark) if is_loop else _through_branch(graphs, wanted, mark)
        elif not wanted:
            mark(op)
        elif not is_branch(op):
            used |= _keys(op.inputs)
        else:
            # State that starts as a Python number is a tensor whenever its loop has computed one.
            used |= _keys(tensor for tensor in op.inputs[1:] if tensor.op is op.inputs[0].op)
    for outer, inner in graph.captures:
        for keys in used, reached:
            if (inner.op, 0) in keys and isinstance(outer, private.SymbolicTensor):
                keys.add((outer.op, outer.value_index))


def _needed_by(graph: Any, outputs: Iterable[int], mark: Mark) -> Used:
    used = _keys(graph.outputs[index] for index in outputs if index < len(graph.outputs))
    _sift(graph, used, _keys(graph.outputs), mark)
    return used


def _through_branch(graphs: Sequence[Any], wanted: frozenset[int], mark: Mark) -> Used:
    return _needed_by(graphs[0], wanted, mark) & _needed_by(graphs[1], wanted, mark)


def _through_loop(op: Any, body: Any, wanted: frozenset[int], mark: Mark) -> Used:
    """The last iteration serves `wanted`, and each earlier one serves what the next one reads."""
    served, read = set(), []
    while wanted not in served:
        served.add(wanted)
        used = _needed_by(body, wanted, mark)
        read.append(wanted := frozenset(index for index, tensor in enumerate(body.inputs) if (tensor.op, 0) in used))
    always = frozenset.intersection(*read)
    return _keys(tensor for index, tensor in enumerate(private.loop_inputs(op)) if index in always)


def _zeros_for_zeros(differentiate: Callable[..., Any], op: Any, *upstream: Any) -> Any:
    results = differentiate(op, *upstream)
    given = [getattr(part, "values", part) for part in upstream if isinstance(part, tf.Tensor | tf.IndexedSlices)]
    if not given or not all(part.dtype.is_floating for part in given):
        return results
    is_unused = functools.reduce(tf.logical_and, [tf.reduce_all(tf.equal(part, 0)) for part in given])

    def cleaned(result: Any) -> Any:
        if not isinstance(result, tf.Tensor) or not result.dtype.is_floating:
            return result
        # A finite result stays, since a second derivative may depend on it.
        return tf.where(is_unused & tf.math.is_nan(result), tf.zeros([], result.dtype), result)

    return list(map(cleaned, results)) if isinstance(results, list | tuple) else cleaned(results)


def protect(graphs: Sequence[Any], alternatives: Iterable[Sequence[tf.Tensor]], reached: Sequence[tf.Tensor]) -> Any:
    """Prepare nested `graphs` for a gradient of `reached`, of which one of `alternatives` counts.

    Gives the operations whose gradients had to change.
    """
    unsure: dict[Any, None] = {}
    for used in filter(None, map(_keys, alternatives)):
        possible = _keys(reached)
        for graph in reversed(graphs):
            _sift(graph, used, possible, lambda op: unsure.setdefault(op))
    changed = [
        op for op in unsure if op.inputs and op.type not in _LINEAR and any(t.dtype.is_floating for t in op.outputs)
    ]
    for op in changed:
        wrap_gradient(op, _zeros_for_zeros)
    return changed


def protect_within(graph: Any) -> None:
    """A persistent or nested tape differentiates a branch or loop as it is built, before any target is known."""
    if not nothing_records():
        protect([graph], [graph.outputs], graph.outputs)
