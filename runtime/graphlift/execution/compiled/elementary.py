"""Polynomial forms of the float64 functions that XLA's CPU backend computes one element at a time.

They are accurate to a few units in the last place, and about five times faster.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.dataflow import Tensor
from graphlift.execution.operations import Require

FEWEST_ELEMENTS = 8
PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
# Up to here, a multiple of a part of pi below has no rounding error.
LARGEST_ANGLE = 2.0**22
MANTISSA_BITS = 52


def _in_parts(number: Fraction) -> list[float]:
    """Floats that add up to `number`. All but the last have 30 significant bits."""
    parts: list[Fraction] = []
    for scale in (2**28, 2**58):
        parts.append(Fraction(round((number - sum(parts)) * scale), scale))
    return [*map(float, parts), float(number - sum(parts))]


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def _shifted_sine(x: Tensor, shift: float, require: Require) -> Tensor:
    """sin(x + shift * pi)"""
    require(tf.reduce_all(~(tf.abs(x) > LARGEST_ANGLE)))
    turns = tf.round(x * (1 / math.pi) + shift)
    rest = x
    for part in _in_parts(PI):
        rest -= (turns - shift) * part
    rest = tf.where(tf.equal(turns * 0.5, tf.floor(turns * 0.5)), rest, -rest)
    square = rest * rest
    return rest + rest * square * _polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 12)])


def _logarithm(x: Tensor, x_minus_one: Tensor | None = None) -> Tensor:
    """Splits x into 2 ** e * m with m near 1, where log(m) = 2 atanh((m - 1) / (m + 1)) converges fast."""
    lowest = int(np.float64(math.sqrt(0.5)).view(np.int64))
    bits = tf.bitcast(x, tf.int64)
    exponent = tf.bitwise.right_shift(bits - lowest, MANTISSA_BITS)
    offset = tf.bitcast(bits - tf.bitwise.left_shift(exponent, MANTISSA_BITS), tf.float64) - 1.0
    if x_minus_one is not None:
        offset = tf.where(tf.equal(exponent, 0), x_minus_one, offset)
    ratio = offset / (offset + 2.0)
    square = ratio * ratio
    near_one = offset - ratio * (offset - square * _polynomial(square, [2 / (2 * n + 1) for n in range(1, 12)]))
    result = tf.cast(exponent, tf.float64) * math.log(2) + near_one
    special = tf.where(tf.equal(x, 0.0), np.float64(-np.inf), tf.where(x < 0.0, np.float64(np.nan), x))
    return tf.where((x > 0.0) & (x < np.inf), result, special)


def _log1p(x: Tensor) -> Tensor:
    return tf.where(tf.equal(x, 0.0), x, _logarithm(x + 1.0, x))


ELEMENTARY: dict[str, Callable[[Tensor, Require], Tensor]] = {
    "Sin": lambda x, require: tf.where(tf.equal(x, 0.0), x, _shifted_sine(x, 0.0, require)),
    "Cos": lambda x, require: _shifted_sine(x, 0.5, require),
    "Log": lambda x, require: _logarithm(x),
    "Log1p": lambda x, require: _log1p(x),
    "Softplus": lambda x, require: tf.where(x > 0.0, x, np.float64(0)) + _log1p(tf.exp(-tf.abs(x))),
}
