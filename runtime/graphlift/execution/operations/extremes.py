"""Rows for maxima and rankings, where XLA has its own order for NaN and for signed zeros."""

from collections.abc import Callable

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
    copy_op,
    free_of_nan,
    known_elements,
    rewritten,
    scalar,
)

Comparison = Callable[[Tensor, Tensor], Tensor]


def _is_number(tensor: Tensor) -> bool:
    return (known := known_elements(tensor)) is not None and not np.isnan(known).any()


def _winner(x: Tensor, y: Tensor, loses: Comparison) -> Tensor:
    """XLA's own maximum and minimum drop a NaN on the right, and its clamp drops all."""
    if _is_number(x):
        x, y = y, x
    return tf.where(loses(x, y) if _is_number(y) else loses(x, y) | tf.math.is_nan(y), y, x)


def _pairwise(loses: Comparison) -> Rule:
    return rewritten(lambda op, x, y: _winner(x, y, loses) if x.dtype.is_floating else copy_op(op, [x, y])[0])


def _clip(op: Op, values: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if not values.dtype.is_floating:
        return tf.maximum(tf.minimum(values, high), low)
    return _winner(_winner(values, high, tf.greater), low, tf.less)


def _extreme(op: Op, values: Tensor, axes: Tensor) -> Tensor:
    (result,) = copy_op(op, [values, axes])
    if not values.dtype.is_floating:
        return result
    # A sum of floats takes half as long as an `any` of booleans.
    has_nan = tf.math.is_nan(tf.reduce_sum(tf.abs(values), axes, op.get_attr("keep_dims")))
    return tf.where(has_nan, scalar(np.nan, values), result)


def _from_worst_finite(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    """Eager starts its search from the worst finite value, which neither a NaN nor an infinity beats."""
    values, axis = inputs
    if values.dtype.is_floating:
        beats, worst = (tf.less, values.dtype.max) if op.type == "ArgMin" else (tf.greater, values.dtype.min)
        values = tf.where(beats(values, scalar(worst, values)), values, scalar(worst, values))
    return copy_op(op, [values, axis])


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


def _has_ranks(op: Op, predictions: Tensor, targets: Tensor, k: Tensor) -> Tensor:
    exists = below(targets, predictions.shape[1])
    is_finite = tf.reduce_all(tf.math.is_finite(predictions))
    return is_finite if exists is None else is_finite & exists


def _is_searchable(op: Op, rows: Tensor, values: Tensor) -> Tensor:
    """XLA counts the smaller entries, and eager bisects."""
    is_sorted = tf.reduce_all(rows[:, :-1] <= rows[:, 1:])
    return is_sorted & free_of_nan(tf.abs(rows)) & free_of_nan(tf.abs(values)) if rows.dtype.is_floating else is_sorted


ROWS: dict[str, Rule] = {
    "Maximum": _pairwise(tf.less),
    "Minimum": _pairwise(tf.greater),
    "ClipByValue": rewritten(_clip),
    **dict.fromkeys(["Max", "Min"], rewritten(_extreme)),
    **dict.fromkeys(["ArgMax", "ArgMin"], _from_worst_finite),
    "TopKV2": _top_k,
    "InTopKV2": checked(_has_ranks),
    **dict.fromkeys(["LowerBound", "UpperBound"], checked(_is_searchable)),
}
