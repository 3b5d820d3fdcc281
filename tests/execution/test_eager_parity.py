"""Programs whose meaning XLA or Grappler changes give eager's outcome on both tiers."""

import contextlib

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.executable import compile_at_once

NAN, INF = float("nan"), float("inf")
X = [10.0, 20.0, 30.0]
REGULAR, SINGULAR = [[1.0, 2.0], [2.0, 5.0]], [[1.0, 2.0], [2.0, 4.0]]
ORDERED, WITH_NAN = [1.0, 3.0, 2.0, 0.0], [1.0, 3.0, 2.0, NAN]
POSITIVE, MIXED = [3.0, 4.0, 2.0, 5.0, 1.0], [3.0, -1.0, 2.0, -5.0, 1.0]


def masked(x):
    return tf.boolean_mask(x, x > 0)


def asserted(x):
    tf.debugging.assert_positive(x)
    return x


def sum_of_first(n):
    xs, total = tf.constant(X), tf.constant(0.0)
    for i in tf.range(n):
        total += xs[i]
    return total


def guarded_root_slope(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.where(x > 0, tf.sqrt(x), 0.0)
    return tape.gradient(y, x)


def grown_array(n):
    found = tf.TensorArray(tf.int32, 2, dynamic_size=True)
    for i in tf.range(n):
        found = found.write(i, i + 1)
    return found.stack()


# name: (program, an ordinary argument, a telling argument of the same shape)
PROGRAMS = {
    "assert": (asserted, 1.0, -1.0),
    "check_numerics": (lambda x: tf.debugging.check_numerics(x, "x"), 1.0, INF),
    "assert in a library": (lambda x: tf.math.confusion_matrix(x, x, 3), [0, 2], [0, 3]),
    "gather past the end": (lambda i: tf.gather(X, i), 1, 3),
    "gather before the start": (lambda i: tf.gather(X, i), 1, -1),
    "gather_nd": (lambda i: tf.gather_nd(X, i), [[1]], [[3]]),
    "loop counter past the end": (sum_of_first, 3, 4),
    "index": (lambda i: tf.constant(X)[i], -1, 3),
    "scatter_nd": (lambda i: tf.scatter_nd(i, [1.0], [3]), [[1]], [[3]]),
    "tensor_scatter_nd_update": (lambda i: tf.tensor_scatter_nd_update(X, i, [1.0]), [[1]], [[3]]),
    "segment id": (lambda i: tf.math.unsorted_segment_sum(X, i, 2), [0, -1, 1], [0, 1, 2]),
    "class label": (lambda i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, [X]), [1], [3]),
    "integer quotient": (lambda n: 7 // n, -2, 0),
    "integer remainder": (lambda n: 7 % n, -2, 0),
    "negative power": (lambda n: 2**n, 3, -1),
    "wrapping power": (lambda n: 3**n, 3, 64),
    "empty integer range": (lambda n: tf.random.stateless_uniform([2], [1, 2], 0, n, tf.int32), 9, 0),
    "solve": (lambda a: tf.linalg.solve(a, tf.ones([2, 1])), REGULAR, SINGULAR),
    "inverse": (lambda a: tf.linalg.inv(a), REGULAR, SINGULAR),
    "determinant": (lambda a: tf.linalg.slogdet(a)[1] > -INF, REGULAR, SINGULAR),
    "zero pivot": (lambda a: tf.linalg.triangular_solve(a, tf.ones([2, 1])), REGULAR, [[1.0, 0.0], [2.0, 0.0]]),
    "reduce_max": (lambda x: tf.reduce_max(x), ORDERED, WITH_NAN),
    "reduce_min": (lambda x: tf.reduce_min(x), ORDERED, WITH_NAN),
    "argmax": (lambda x: tf.argmax(x), ORDERED, WITH_NAN),
    "argmin": (lambda x: tf.argmin(x), ORDERED, WITH_NAN),
    "sort": (lambda x: tf.sort(x), ORDERED, [1.0, NAN, 3.0, 2.0]),
    "top_k": (lambda x: tf.math.top_k(x, 2).values, ORDERED, WITH_NAN),
    "order of zeros": (lambda x: tf.math.top_k(x, 4).indices, ORDERED, [-0.0, 0.0, -0.0, 0.0]),
    "dense relu": (lambda x: tf.nn.relu(tf.nn.bias_add(x @ REGULAR, [1.0, 2.0])), [[1.0, 2.0]], [[NAN, 2.0]]),
    "negated comparison": (lambda x: ~(x < 1.0), 0.0, NAN),
    "maximum of roots": (lambda x: tf.reduce_max(tf.sqrt(x)), [1.0, 4.0], [-1.0, 4.0]),
    "gradient of a guarded root": (guarded_root_slope, [1.0, 4.0], [-1.0, 0.0]),
    "floor of a quotient": (lambda x: tf.floor(x / 41.0), X, [41.0, 82.0, 123.0]),
    "float floor division": (lambda x: x // 41.0, X, [41.0, 82.0, 123.0]),
    "absorbed sum": (lambda x: (x + 1e8) - 1e8, 0.0, 1.5),
    "overflowing product": (lambda x: x * 1e30 / 1e30, 1.0, 1e20),
    "chained quotients": (lambda x: x[0] / x[1] / x[2], X, [1e30, 1e20, 1e20]),
    "difference of squares": (lambda x: tf.sqrt(x[0] * x[0] - x[1] * x[1]), [5.0, 3.0], [0.1, 0.1]),
    "log of softmax": (lambda x: tf.math.log(tf.nn.softmax(x)), [0.0, 1.0], [0.0, 200.0]),
    "half power": (lambda x: x**0.5, 4.0, -INF),
    "cast to int32": (lambda x: tf.cast(x, tf.int32), X, [NAN, INF, 3e9]),
    "cast to uint8": (lambda x: tf.cast(x, tf.uint8), 3.0, 300.0),
    "shift": (lambda n: tf.bitwise.left_shift(1, n), [1, 2, 3], [32, 40, -1]),
    "uniform": (lambda seed: tf.random.stateless_uniform([5], seed), [1, 2], [3, 4]),
    "double uniform": (lambda seed: tf.random.stateless_uniform([5], seed, dtype=tf.float64), [1, 2], [3, 4]),
    "normal": (lambda seed: tf.random.stateless_normal([5], seed), [1, 2], [3, 4]),
    "truncated normal": (lambda seed: tf.random.stateless_truncated_normal([5], seed), [1, 2], [3, 4]),
    "categorical": (lambda seed: tf.random.stateless_categorical([ORDERED], 8, seed), [1, 2], [3, 4]),
    "gamma": (lambda seed: tf.random.stateless_gamma([3], seed, 2.0), [1, 2], [3, 4]),
    "last of a mask": (lambda x: masked(x)[-1], POSITIVE, MIXED),
    "ones like a mask": (lambda x: tf.ones_like(masked(x)), POSITIVE, MIXED),
    "rolled mask": (lambda x: tf.roll(masked(x), 1, 0), POSITIVE, MIXED),
    "reversed mask": (lambda x: masked(x)[::-1], POSITIVE, MIXED),
    "mask of the wrong length": (lambda x: masked(x) + tf.ones([5]), POSITIVE, MIXED),
    "top_k of a short mask": (lambda x: tf.math.top_k(masked(x), 4).values, POSITIVE, MIXED),
    "growing array": (grown_array, 2, 4),
    "slice to a tensor bound": (lambda n: tf.constant(X)[:n], 1, 2),
}


def outcome(program, argument):
    try:
        return program(tf.constant(argument)).numpy()
    except tf.errors.OpError as error:
        return type(error)


@pytest.mark.parametrize("tier", [contextlib.nullcontext, compile_at_once])
@pytest.mark.parametrize("name", PROGRAMS)
def test_outcome_is_eagers(name, tier):
    program, ordinary, telling = PROGRAMS[name]
    with tier():
        function = graphlift.function(program)
        for argument in ordinary, ordinary, ordinary, telling, ordinary:
            want, got = outcome(program, argument), outcome(function, argument)
            if isinstance(want, type) or isinstance(got, type):
                assert got is want
            else:
                np.testing.assert_allclose(got, want, rtol=2e-5, strict=True)
