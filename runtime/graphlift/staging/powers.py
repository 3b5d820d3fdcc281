"""Small whole powers as products. The kernel for `x ** 2` is many times slower than the one for `x * x`."""

from typing import Any

import tensorflow as tf

from graphlift.tf_private.tracing import SymbolicTensor

_PRODUCTS = {1: tf.identity, 2: tf.square, 3: lambda x: tf.square(x) * x}


def _known(tensor: tf.Tensor) -> Any:
    op = tensor.op
    if op.type == "Sub":  # The gradient of a power takes one off its exponent.
        left, right = map(_known, op.inputs)
        return None if left is None or right is None else left - right
    return float(tf.get_static_value(tensor)) if op.type == "Const" and tensor.shape.rank == 0 else None


def as_product(base: tf.Tensor, exponent: tf.Tensor) -> tf.Tensor | None:
    if base.dtype in (tf.float32, tf.float64) and isinstance(exponent, SymbolicTensor) and exponent.shape.rank == 0:
        if product := _PRODUCTS.get(_known(exponent)):
            return product(base)
    return None
