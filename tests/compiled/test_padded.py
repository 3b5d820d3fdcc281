"""Tensors whose shapes depend on the data, against eager."""

import numpy as np
import pytest
import tensorflow as tf

NAN = float("nan")
ROWS = np.random.default_rng(0).normal(size=(7, 3)).astype("float32")
MASKS = [[1, 0, 1, 1, 0, 0, 1], [1] * 7, [0, 0, 0, 1, 0, 1, 0]]

# Each takes the rows that a mask keeps. A dropped row holds NaN, which must not leak into any result.
ON_KEPT_ROWS = {
    "elementwise": lambda y: [
        tf.exp(y) * y[0] + tf.ones_like(y),
        tf.where(y > 0, y, 0.0),
        tf.cast(y * 9, tf.int32) // 2,
    ],
    "reductions": lambda y: [
        f(y, axis) for f in (tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_mean) for axis in (0, 1, None)
    ],
    "rankings": lambda y: [tf.argmax(y, 0), tf.argmin(y, 1), tf.sort(y[:, 0]), tf.math.top_k(y[:, 1], 2)[1]],
    "slices": lambda y: [y[-1], y[1:], y[:-1, 1], y[::-1], y[-2:], y[:5], y[None, ..., 1:], y[9:], y[:, ::-1]],
    "joins": lambda y: [
        tf.concat([y, y[:1], y[1:]], 0),
        tf.concat([y, y], 1),
        tf.stack([y, -y], 1),
        *tf.unstack(y, axis=1),
    ],
    "layouts": lambda y: [
        tf.transpose(y),
        tf.reshape(y, [-1]),
        tf.squeeze(y[:, :1], 1),
        tf.reverse(y, [0]),
        tf.size(y),
    ],
    "products": lambda y: [y @ tf.ones([3, 2]), tf.matmul(y, y, transpose_a=True), tf.matmul(y, y, transpose_b=True)],
    "scans": lambda y: [tf.nn.softmax(y[:, 0]), tf.nn.log_softmax(y), tf.cumsum(y), tf.cumsum(y, reverse=True)],
    "gathers": lambda y: [tf.gather(y, [1, 0]), y[y[:, 0] > 0], tf.where(y > 0), tf.gather_nd(y, tf.where(y > 0))],
    "sums": lambda y: [
        tf.einsum("ij,kj->ik", y, y),
        tf.einsum("...j,...k->...jk", y, y),
        tf.einsum("ij,ik->jk", y, y),
        tf.nn.l2_loss(y),
        tf.linalg.band_part(y, 1, 0),
        tf.math.unsorted_segment_sum(y, tf.argmax(y, 1), 3),
        tf.scatter_nd(tf.argmin(y, 1)[:, None], y, [4, 3]),
    ],
    "sized": lambda y: [
        tf.range(len(y)),
        tf.zeros([len(y), 2]),
        tf.pad(y, [[1, 7 - len(y)], [0, 1]]),
        tf.one_hot(tf.argmax(y, 1), 3),
    ],
}


def inputs(mask):
    mask = np.array(mask, bool)
    return [np.where(mask[:, None], ROWS, NAN).astype("float32"), mask]


@pytest.mark.parametrize("name", ON_KEPT_ROWS)
def test_kept_rows(check, name):
    check(
        lambda x, mask: ON_KEPT_ROWS[name](x[mask]),
        list(map(inputs, MASKS)),
        bad=[inputs([0] * 7), inputs([1] + [0] * 6)],
    )


def test_sizes_that_disagree(check):
    def function(x, a, b):
        return x[a] + x[b]

    a, b, c = (np.array(mask, bool) for mask in MASKS)
    check(function, [[ROWS, a, a[::-1]]], bad=[[ROWS, a, b], [ROWS, a, c], [ROWS, a, np.arange(7) == 2]])


def test_bounds_from_arguments(check):
    def function(x, i, j):
        return x[i], x[i:j], x[:j, i % 3], x[i : i + 2], tf.slice(x, [abs(i), 0], [1, -1]), tf.range(i, j + 7, 2)

    check(
        function, [[ROWS, 1, 4], [ROWS, 3, -1], [ROWS, 5, 2], [ROWS, 0, 99]], bad=[[ROWS, i, 3] for i in (6, 7, -2, -8)]
    )


def test_a_count_from_an_argument(check):
    check(lambda x, k: tf.math.top_k(x, k), [[ROWS, 1], [ROWS, 3], [ROWS, 0]], bad=[[ROWS, 4]])


def test_gradient_through_a_mask(check):
    def function(x, w):
        with tf.GradientTape() as tape:
            tape.watch(w)
            loss = tf.reduce_mean(tf.tanh(x[x[:, 0] > 0] * w + w))
        return loss, tape.gradient(loss, w)

    check(function, [[ROWS, ROWS[0]], [-ROWS, ROWS[1]]])


def test_a_shrinking_tensor(check):
    def sieve(numbers):
        primes = []
        while len(numbers) > 0:
            primes.append(numbers[0])
            numbers = numbers[numbers % numbers[0] != 0]
        return tf.stack(primes)

    check(sieve, [[np.arange(2, 60)], [np.arange(2, 60)[::-1]]])
