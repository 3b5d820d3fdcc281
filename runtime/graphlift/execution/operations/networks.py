"""Rows for activations, losses and image layers, most of which part from eager on values that are not finite."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import (
    Inputs,
    Op,
    Require,
    Rule,
    Tensor,
    below,
    checked,
    copy_op,
    free_of_nan,
    rewritten,
    scalar,
)

SELU_SCALE, SELU_SCALED_ALPHA = 1.0507009873554805, 1.7580993408473768


def _gated(is_open: Callable[[Tensor], Tensor]) -> Rule:
    """Eager multiplies the gradient by zero or one, so a NaN gets through a closed gate."""
    return rewritten(lambda op, gradient, features: tf.where(is_open(features), gradient, gradient * 0))


def _relu6(op: Op, x: Tensor) -> Tensor:
    """In a loop that runs as one kernel, XLA's clamp drops a NaN."""
    return tf.where(x > 6, scalar(6, x), tf.nn.relu(x))


def _elu_gradient(op: Op, gradient: Tensor, outputs: Tensor) -> Tensor:
    """For a NaN, eager takes the slope of the linear side."""
    return tf.where(outputs < 0, (outputs + 1) * gradient, gradient)


def _selu_gradient(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    """At zero, eager takes the slope of the linear side. For a NaN, its versions differ."""
    gradient, outputs = inputs
    require(free_of_nan(tf.abs(outputs)))
    return [tf.where(outputs >= 0, scalar(SELU_SCALE, outputs), outputs + SELU_SCALED_ALPHA) * gradient]


def _softmax(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    (result,) = copy_op(op, inputs)
    # XLA spreads a NaN over its whole row, so one column tells. oneDNN leaves zeros beside it.
    require(free_of_nan(result[..., :1]))
    return [result]


def _labels_exist(op: Op, logits: Tensor, labels: Tensor) -> Tensor | None:
    return below(labels, logits.shape[1])


def _no_class_is_impossible(op: Op, logits: Tensor, labels: Tensor) -> Tensor:
    """Its loss would be zero times infinity, which XLA takes for zero."""
    return tf.not_equal(logits, scalar(-np.inf, logits))


def _is_finite(op: Op, values: Tensor, *others: Tensor) -> Tensor | None:
    """XLA moves pixels by multiplying with ones and zeros."""
    return tf.math.is_finite(values) if values.dtype.is_floating else None


ROWS: dict[str, Rule] = {
    "Relu6": rewritten(_relu6),
    "ReluGrad": _gated(lambda features: features > 0),
    "Relu6Grad": _gated(lambda features: (features > 0) & (features < 6)),
    "EluGrad": rewritten(_elu_gradient),
    "SeluGrad": _selu_gradient,
    "Softmax": _softmax,
    "SparseSoftmaxCrossEntropyWithLogits": checked(_labels_exist),
    "SoftmaxCrossEntropyWithLogits": checked(_no_class_is_impossible),
    **dict.fromkeys(["ExtractImagePatches", "ResizeBilinear", "ResizeBilinearGrad"], checked(_is_finite)),
}
