"""Rows for maxima and rankings, where XLA has its own order for NaN and for signed zeros."""

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import (
    Inputs,
    Op,
    Require,
    Rule,
    Tensor,
    Uncompilable,
    copy_op,
    free_of_nan,
    rewritten,
    scalar,
)


def _extreme(op: Op, values: Tensor, axes: Tensor) -> Tensor:
    (result,) = copy_op(op, [values, axes])
    if not values.dtype.is_floating:
        return result
    has_nan = tf.math.is_nan(tf.reduce_sum(tf.abs(values), axes, op.get_attr("keep_dims")))
    return tf.where(has_nan, scalar(np.nan, values), result)


def _position_of_extreme(op: Op, values: Tensor, axis: Tensor) -> Tensor:
    """Eager starts from the worst finite value, which neither NaN nor an infinity beats."""
    if values.dtype.is_floating:
        beats, worst = (tf.greater, values.dtype.min) if op.type == "ArgMax" else (tf.less, values.dtype.max)
        values = tf.where(beats(values, scalar(worst, values)), values, scalar(worst, values))
    return copy_op(op, [values, axis])[0]


def _top_k(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    values, k = inputs
    if not op.get_attr("sorted"):
        raise Uncompilable("the order of its results is the kernel's own")
    if not values.dtype.is_floating:
        return copy_op(op, inputs)
    require(free_of_nan(values))
    zero = scalar(0, values)
    _, positions = copy_op(op, [tf.where(tf.equal(values, zero), zero, values), k])
    last = values.shape.rank - 1
    return [tf.raw_ops.GatherV2(params=values, indices=positions, axis=last, batch_dims=last), positions]


ROWS: dict[str, Rule] = {
    **dict.fromkeys(["Max", "Min"], rewritten(_extreme)),
    **dict.fromkeys(["ArgMax", "ArgMin"], rewritten(_position_of_extreme)),
    "TopKV2": _top_k,
}
