"""Rows for operations that take indices. XLA clamps or drops one that is out of range, where eager raises."""

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import (
    Inputs,
    Op,
    Require,
    Rule,
    Tensor,
    Uncompilable,
    below,
    checked,
    constant,
    copy_op,
    free_of_nan,
    rewritten,
)


def _gathers_inside(op: Op, params: Tensor, indices: Tensor, axis: Tensor) -> Tensor | None:
    return below(indices, params.shape[int(constant(axis, "axis"))])


def _points_inside(op: Op, tensor: Tensor, indices: Tensor, updates: Tensor | None = None) -> Tensor | None:
    return below(indices, tensor.shape.as_list()[: indices.shape[-1]])


def _scatters_inside(op: Op, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor | None:
    return below(indices, constant(shape, "shape")[: indices.shape[-1]].tolist())


def _segments_exist(op: Op, data: Tensor, ids: Tensor, count: Tensor) -> Tensor | None:
    """Both drop the rows whose id is negative."""
    return ids < tf.cast(count, ids.dtype)


def _without_nan(rule: Rule) -> Rule:
    def guarded(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
        for tensor in inputs:
            if tensor.dtype.is_floating:
                require(free_of_nan(tf.abs(tensor)))
        return rule(op, inputs, require)

    return guarded


def _lengths_fit(op: Op, values: Tensor, lengths: Tensor) -> Tensor | None:
    return below(lengths, values.shape[op.get_attr("seq_dim")] + 1)


def _band_fits(op: Op, matrices: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    return (lower <= matrices.shape[-2]) & (upper <= matrices.shape[-1])


def _one_hot(op: Op, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    """XLA counts the classes in the dtype of the indices, where they may wrap around."""
    wide = indices if indices.dtype == tf.int64 else tf.cast(indices, tf.int32)
    return tf.one_hot(wide, int(constant(depth, "depth")), on, off, op.get_attr("axis"))


def _inverse(op: Op, permutation: Tensor) -> Tensor:
    order = constant(permutation, "permutation")
    if sorted(order) != list(range(len(order))):
        raise Uncompilable("its input is not a permutation")
    return tf.constant(np.argsort(order), permutation.dtype)


def _difference(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    """The gradient of a product finds the axes that were not reduced this way."""
    x, y = constant(inputs[0], "x"), constant(inputs[1], "y")
    (kept,) = np.nonzero(~np.isin(x, y))
    return [tf.constant(x[kept], op.outputs[0].dtype), tf.constant(kept, op.outputs[1].dtype)]


def _stitch(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    for indices in inputs[: len(inputs) // 2]:
        constant(indices, "indices")
    return copy_op(op, inputs)


ROWS: dict[str, Rule] = {
    "GatherV2": checked(_gathers_inside),
    **dict.fromkeys(
        ["GatherNd", "TensorScatterUpdate", "TensorScatterAdd", "TensorScatterSub"], checked(_points_inside)
    ),
    **dict.fromkeys(["TensorScatterMax", "TensorScatterMin"], _without_nan(checked(_points_inside))),
    "ScatterNd": checked(_scatters_inside),
    **dict.fromkeys(["UnsortedSegmentSum", "UnsortedSegmentProd"], checked(_segments_exist)),
    **dict.fromkeys(["UnsortedSegmentMax", "UnsortedSegmentMin"], _without_nan(checked(_segments_exist))),
    "ReverseSequence": checked(_lengths_fit),
    "MatrixBandPart": checked(_band_fits),
    "OneHot": rewritten(_one_hot),
    "InvertPermutation": rewritten(_inverse),
    "ListDiff": _difference,
    "DynamicStitch": _stitch,
}
