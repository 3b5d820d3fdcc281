"""Rows for stateless random numbers. XLA's Philox gives eager's bits, but turns them into other floats."""

import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.philox import AUTO_SELECT, PHILOX, Stream
from graphlift.execution.operations.rows import Inputs, Op, Require, Rule, Tensor, Uncompilable, constant, scalar

MANTISSA_BITS = {tf.bfloat16: 7, tf.float16: 10, tf.float32: 23, tf.float64: 52}
# Keeps the logarithm in Box-Muller finite.
SMALLEST_UNIFORM = 1e-7
# A truncated normal keeps the samples within this many deviations, and reserves this many words for each.
TRUNCATION, WORDS_RESERVED = 2.0, 256
# These many blocks hold too few such samples for one block of results less than once in a hundred million times.
BLOCKS_TRIED = 4
# Eager splits a costlier multinomial between threads, and then its numbers depend on how many there are.
COSTLIEST_MULTINOMIAL = 100_000

# Takes a stream, how many numbers to draw, their dtype, `require` and the distribution's parameters.
Distribution = Callable[..., Tensor]


def _words_each(dtype: tf.DType) -> int:
    return 2 if dtype == tf.float64 else 1


def _unit_floats(words: Tensor, dtype: tf.DType) -> Tensor:
    """Floats in [0, 1), whose mantissas are the low bits of one word each, or of two."""
    if dtype == tf.float64:
        words = tf.cast(tf.reshape(words, [-1, 2]), tf.uint64)
        words = tf.bitwise.left_shift(words[:, 0], 32) | words[:, 1]
    mantissas = words & scalar((1 << MANTISSA_BITS[dtype]) - 1, words)
    signed, exact = (tf.int64, tf.float64) if dtype == tf.float64 else (tf.int32, tf.float32)
    return tf.cast(tf.cast(tf.bitcast(mantissas, signed), exact) * 2.0 ** -MANTISSA_BITS[dtype], dtype)


def _box_muller(words: Tensor, dtype: tf.DType) -> Tensor:
    """Normal samples, in single precision at least."""
    units = tf.reshape(_unit_floats(words, dtype if dtype == tf.float64 else tf.float32), [-1, 2])
    radius = tf.sqrt(-2.0 * tf.math.log(tf.maximum(units[:, :1], SMALLEST_UNIFORM)))
    angle = 2 * math.pi * units[:, 1:]
    return tf.reshape(radius * tf.concat([tf.sin(angle), tf.cos(angle)], 1), [-1])


def _uniform(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    return _unit_floats(stream.words(count * _words_each(dtype)), dtype)


def _normal(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    return tf.cast(_box_muller(stream.words((count + count % 2) * _words_each(dtype)), dtype)[:count], dtype)


def _truncated_normal(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    """Each block of results takes the first samples that qualify from its own stretch of the stream."""
    together = 4 // _words_each(dtype)
    groups, tried = math.ceil(count / together), BLOCKS_TRIED * together
    starts = np.arange(groups) * (together * WORDS_RESERVED // 4)
    words = tf.reshape(stream.blocks(starts[:, None] + np.arange(BLOCKS_TRIED)), [-1])
    samples = tf.reshape(_box_muller(words, dtype), [groups, 1, tried])
    excess = tf.abs(samples) - TRUNCATION
    ranks = tf.cumsum(tf.cast(excess < 0, tf.int32), -1)
    # Rounding might put a sample at the very edge on the other side, and so shift the rest.
    is_clear = (tf.abs(excess) > 8 * np.finfo(samples.dtype.as_numpy_dtype).eps) | (ranks > together)
    require(tf.reduce_all(is_clear) & tf.reduce_all(ranks[..., -1] >= together))
    is_chosen = (excess < 0) & tf.equal(ranks, tf.range(1, together + 1)[:, None])
    return tf.cast(tf.reshape(tf.reduce_sum(tf.where(is_chosen, samples, 0), -1), [-1])[:count], dtype)


def _bits(stream: Stream, count: int, dtype: tf.DType, require: Require) -> Tensor:
    return stream.words(count, dtype)


def _integers(stream: Stream, count: int, dtype: tf.DType, require: Require, low: Tensor, high: Tensor) -> Tensor:
    require(low < high)
    return tf.raw_ops.StatelessRandomUniformIntV2(
        shape=[count], key=stream.key, counter=stream.counter, alg=PHILOX, minval=low, maxval=high
    )


def _multinomial(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    """Finds uniform doubles among the running totals of the weights. A logit that is not finite has no weight."""
    logits, count, (batch, classes) = inputs[0], int(constant(inputs[1], "num_samples")), inputs[0].shape
    if not classes or (batch > 1 and batch * 50 * (count * math.log2(classes) + classes) > COSTLIEST_MULTINOMIAL):
        raise Uncompilable("its numbers depend on how many threads draw them")
    logits = tf.cast(logits, tf.float64)
    logits = tf.where(tf.math.is_finite(logits), logits, -np.inf)
    highest = tf.maximum(tf.reduce_max(logits, 1, keepdims=True), tf.float64.min)
    totals = tf.cumsum(tf.exp(logits - highest), 1)
    units = tf.reshape(_uniform(Stream.seeded(inputs[2]), batch * count, tf.float64, require), [batch, count])
    passed = totals[:, None, :] <= (units * totals[:, -1:])[:, :, None]
    return [tf.cast(tf.reduce_sum(tf.cast(passed, tf.int32), 2), op.outputs[0].dtype)]


def _seeded(inputs: Inputs, require: Require) -> tuple[Stream, Inputs]:
    return Stream.seeded(inputs[0]), inputs[1:]


def _keyed(inputs: Inputs, require: Require) -> tuple[Stream, Inputs]:
    key, counter, algorithm, *parameters = inputs
    require(tf.equal(algorithm, PHILOX) | tf.equal(algorithm, AUTO_SELECT))
    return Stream(key, counter), parameters


def _draw(distribution: Distribution, source: Callable[[Inputs, Require], tuple[Stream, Inputs]]) -> Rule:
    def rule(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
        shape, dtype = constant(inputs[0], "shape"), op.outputs[0].dtype
        stream, parameters = source(inputs[1:], require)
        if not (count := int(np.prod(shape))):
            return [tf.zeros(shape, dtype)]
        return [tf.reshape(distribution(stream, count, dtype, require, *parameters), shape)]

    return rule


DISTRIBUTIONS: dict[str, Distribution] = {
    "StatelessRandomUniform": _uniform,
    "StatelessRandomNormal": _normal,
    "StatelessTruncatedNormal": _truncated_normal,
    "StatelessRandomUniformInt": _integers,
    "StatelessRandomUniformFullInt": _bits,
}

ROWS: dict[str, Rule] = {
    **{name: _draw(distribution, _seeded) for name, distribution in DISTRIBUTIONS.items()},
    **{f"{name}V2": _draw(distribution, _keyed) for name, distribution in DISTRIBUTIONS.items()},
    "StatelessMultinomial": _multinomial,
    "StatelessRandomGetKeyCounter": lambda op, inputs, require: list(Stream.seeded(inputs[0])),
    "StatelessRandomGetAlg": lambda op, inputs, require: [tf.constant(PHILOX)],
}
