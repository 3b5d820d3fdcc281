"""The rewrites that exist only for speed, against eager."""

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.executable import compile_at_once


def normal(*shape, dtype="float32"):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(dtype)


def test_products(check):
    def function(wide, narrow, batch):
        looped = narrow
        for _ in tf.range(3):
            looped = tf.tanh(tf.matmul(looped, narrow[:3], transpose_b=True))
        return (
            tf.matmul(wide, narrow, transpose_a=True),
            tf.matmul(narrow, wide, transpose_a=True),
            tf.matmul(batch, batch, transpose_a=True),
            looped,
        )

    check(function, [[normal(5, 40), normal(5, 3), normal(2, 4, 3)]])


def test_positions_of_extremes(check):
    ties = np.round(normal(3, 100))
    odd = np.where(ties > 1, np.nan, np.where(ties < -1, -np.inf, ties)).astype("float32")
    check(lambda x: [tf.argmax(x, 1), tf.argmin(x, -1), tf.argmax(tf.transpose(x), 0)], [[ties], [odd]])


def test_top_k_of_many(check):
    check(lambda x: tf.math.top_k(x, 3), [[normal(2, 2000)], [np.round(normal(2, 2000))]])


def test_gradient_of_a_convolution_kernel(check):
    def function(images, thin, deep):
        with tf.GradientTape() as tape:
            tape.watch([thin, deep])
            loss = tf.reduce_mean(tf.nn.conv2d(tf.nn.conv2d(images, thin, 1, "VALID"), deep, 2, "SAME") ** 2)
        return tape.gradient(loss, [thin, deep])

    check(function, [[normal(16, 35, 34, 2), normal(2, 3, 2, 4), normal(3, 3, 4, 2)]])


def test_reductions(check):
    def function(x):
        return tf.reduce_sum(x, [0, 1]), tf.reduce_mean(x, [0, 1], True), tf.reduce_prod(x, -1), tf.reduce_any(x > 1, 2)

    check(function, [[normal(96, 32, 3)]])


@pytest.mark.parametrize(
    ("padding", "window", "stride"), [("VALID", 2, 2), ("SAME", 2, 2), ("SAME", 3, 2), ("VALID", 2, 3)]
)
def test_convolution_and_pooling(check, padding, window, stride):
    def function(images, kernel):
        with tf.GradientTape() as tape:
            tape.watch(images)
            pooled = tf.nn.max_pool2d(images, window, stride, padding)
            loss = tf.reduce_sum(pooled * tf.stop_gradient(pooled + 5))
        return pooled, tape.gradient(loss, images), tf.nn.conv2d(images, kernel, 1, padding)

    # Rounding makes ties, of which the first gets the gradient.
    check(function, [[np.round(normal(2, 9, 8, 2)), normal(3, 2, 2, 4)]])


def test_a_nan_survives_a_loop_kernel(check):
    def function(x, n):
        results = [x] * 4
        for _ in range(n):
            a, b, c, d = results
            results = [tf.nn.relu6(a), tf.nn.relu(b), tf.maximum(0.0, c), tf.clip_by_value(d, 0.0, 1.0)]
        return results

    check(function, [[[np.nan, -1.0, 7.0] * 100, 2]])


@pytest.mark.parametrize("operation", [tf.sin, tf.cos, tf.math.log, tf.math.log1p, tf.nn.softplus])
def test_polynomials(executables, operation):
    spread = normal(4000, dtype="float64") * np.geomspace(1e-30, 1e5, 4000)
    x = tf.constant(np.concatenate([spread, np.arange(99) * np.pi / 2, [0.0, -0.0, 1.0, -1.0, np.nan]]))
    extreme = x + np.where(np.arange(len(x)) < 3, np.resize([np.inf, -np.inf, 1e300], len(x)), 0)
    staged = graphlift.function(lambda x: operation(x))
    with compile_at_once():
        got, expected = staged(x).numpy(), operation(x).numpy()
        assert executables[-1].report().failed_speculations == 0
        np.testing.assert_allclose(staged(extreme), operation(extreme), rtol=5e-15, atol=1e-300)
    np.testing.assert_allclose(got, expected, rtol=5e-15, atol=1e-300)
    assert np.array_equal(np.signbit(got[expected == 0]), np.signbit(expected[expected == 0]))
