"""Rows for stateless random numbers. XLA's Philox gives eager's bits, but turns them into other floats."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import Inputs, Op, Require, Rule, Tensor, constant, safe, scalar

PHILOX, AUTO_SELECT = 1, 3
MANTISSA_BITS = {tf.bfloat16: 7, tf.float16: 10, tf.float32: 23, tf.float64: 52}
# Keeps the logarithm in Box-Muller finite.
SMALLEST_UNIFORM = 1e-7


class Stream(NamedTuple):
    key: Tensor
    counter: Tensor

    def words(self, count: int, dtype: tf.DType = tf.uint32) -> Tensor:
        return tf.raw_ops.StatelessRandomUniformFullIntV2(
            shape=[count], key=self.key, counter=self.counter, alg=PHILOX, dtype=dtype
        )


# Takes a stream, how many numbers to draw, their dtype, `require` and the distribution's parameters.
Distribution = Callable[..., Tensor]


def _unit_floats(stream: Stream, count: int, dtype: tf.DType) -> Tensor:
    """Floats in [0, 1), whose mantissas are the low bits of one word each, or of two."""
    if dtype == tf.float64:
        words = tf.cast(tf.reshape(stream.words(2 * count), [count, 2]), tf.uint64)
        bits = tf.bitwise.bitwise_or(tf.bitwise.left_shift(words[:, 0], 32), words[:, 1])
    else:
        bits = stream.words(count)
    mantissas = tf.bitwise.bitwise_and(bits, scalar((1 << MANTISSA_BITS[dtype]) - 1, bits))
    signed, exact = (tf.int64, tf.float64) if dtype == tf.float64 else (tf.int32, tf.float32)
    return tf.cast(tf.cast(tf.bitcast(mantissas, signed), exact) * 2.0 ** -MANTISSA_BITS[dtype], dtype)


def _uniform(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    return _unit_floats(stream, count, dtype)


def _normal(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    pairs = (count + 1) // 2
    units = tf.reshape(_unit_floats(stream, 2 * pairs, dtype if dtype == tf.float64 else tf.float32), [pairs, 2])
    radius = tf.sqrt(-2.0 * tf.math.log(tf.maximum(units[:, :1], SMALLEST_UNIFORM)))
    angle = 2 * math.pi * units[:, 1:]
    return tf.cast(tf.reshape(radius * tf.concat([tf.sin(angle), tf.cos(angle)], 1), [-1])[:count], dtype)


def _bits(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    return stream.words(count, dtype)


def _integers(stream: Stream, count: int, dtype: tf.DType, require: Require, low: Tensor, high: Tensor) -> Tensor:
    require(low < high)
    return tf.raw_ops.StatelessRandomUniformIntV2(
        shape=[count], key=stream.key, counter=stream.counter, alg=PHILOX, minval=low, maxval=high
    )


def _seeded(inputs: Inputs, require: Require) -> tuple[Stream, Inputs]:
    return Stream(*tf.raw_ops.StatelessRandomGetKeyCounter(seed=inputs[0])), inputs[1:]


def _keyed(inputs: Inputs, require: Require) -> tuple[Stream, Inputs]:
    key, counter, algorithm, *parameters = inputs
    require(tf.logical_or(tf.equal(algorithm, PHILOX), tf.equal(algorithm, AUTO_SELECT)))
    return Stream(key, counter), parameters


def _draw(distribution: Distribution, source: Callable[[Inputs, Require], tuple[Stream, Inputs]]) -> Rule:
    def rule(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
        shape = constant(inputs[0], "shape")
        stream, parameters = source(inputs[1:], require)
        numbers = distribution(stream, int(np.prod(shape)), op.outputs[0].dtype, require, *parameters)
        return [tf.reshape(numbers, shape)]

    return rule


DISTRIBUTIONS: dict[str, Distribution] = {
    "StatelessRandomUniform": _uniform,
    "StatelessRandomNormal": _normal,
    "StatelessRandomUniformInt": _integers,
    "StatelessRandomUniformFullInt": _bits,
}

ROWS: dict[str, Rule] = {
    **{name: _draw(distribution, _seeded) for name, distribution in DISTRIBUTIONS.items()},
    **{f"{name}V2": _draw(distribution, _keyed) for name, distribution in DISTRIBUTIONS.items()},
    "StatelessRandomGetKeyCounter": safe,
    "StatelessRandomGetAlg": lambda op, inputs, require: [tf.constant(PHILOX)],
}
