"""Whole functions, many with state, that `tf.function` or XLA gets wrong. Both tiers must give eager's outcome."""

import contextlib

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.executable import compile_at_once
from operations.samples import NAN

WARM_UP_CALLS = 50
X = [10.0, 20.0, 30.0]
POSITIVE, MIXED = [3.0, 4.0, 2.0, 5.0, 1.0], [3.0, -1.0, 2.0, -5.0, 1.0]
SYMMETRIC = [[2.0, 1.0], [1.0, 3.0]]


class State:
    def __init__(self):
        self.weights = tf.Variable(X)
        self.generator = tf.random.Generator.from_seed(1)


def update_after_assert(state, x):
    tf.debugging.assert_positive(x)
    state.weights.assign_add(tf.fill([3], x))
    return x


def update_after_gather(state, i):
    found = tf.gather(X, i)
    state.weights.assign_add(tf.ones([3]))
    return found


def update_before_gather(state, i):
    state.weights.assign_add(tf.ones([3]))
    return tf.gather(X, i)


def scatter_into_variable(state, i):
    return state.weights.scatter_add(tf.IndexedSlices(tf.ones([1]), i)).read_value()


def count_down(state, stop):
    total = tf.constant(0)
    for i in tf.range(tf.constant(4), stop):
        total += i
    return total


def write_to_array(state, i):
    return tf.TensorArray(tf.float32, 2, element_shape=[]).write(0, 1.0).write(i, 2.0).stack()


def read_from_array(state, i):
    return tf.TensorArray(tf.float32, 3).unstack(X).read(i)


def growing_tensor(state, n):
    found = tf.zeros([1], tf.int32)
    for i in tf.range(n):
        found = tf.concat([found, [i]], 0)
    return found


def slope_of_unbounded_loop(state, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        while y < 100.0:
            y *= x
    return tape.gradient(y, x)


def wrong_shape_in_a_branch(state, x):
    if x > 0:
        return tf.ones([2]) * x
    return tf.ones([2]) + tf.ones([3])


def branches_of_two_ranks(state, x):
    return tf.ones([2]) if x > 0 else tf.ones([2, 2])


def python_assert(state, x):
    assert x > 0, "negative"
    return x


def generator_draws(state, scale):
    generator = state.generator
    floats = [generator.uniform([3]), generator.normal([3]), generator.truncated_normal([3])]
    return scale * tf.concat([*floats, tf.cast(generator.uniform([3], 0, 99, tf.int32), tf.float32)], 0)


def positives(x):
    return tf.boolean_mask(x, x > 0)


def pure(function):
    return lambda state, x: function(x)


# Each has an ordinary argument, and a telling one of the same shape.
PROGRAMS = {
    "update after an assert": (update_after_assert, 1.0, -1.0),
    "update after a gather": (update_after_gather, 1, 3),
    "update before a gather": (update_before_gather, 1, 3),
    "scatter into a variable": (scatter_into_variable, [1], [3]),
    "embedding lookup": (lambda state, i: tf.nn.embedding_lookup(state.weights, i), [1], [-1]),
    "row lengths": (pure(lambda n: tf.RaggedTensor.from_row_lengths(X, n).row_splits), [1, 2], [4, -1]),
    "range that runs backwards": (count_down, 6, 1),
    "write past an array": (write_to_array, 1, 2),
    "read past an array": (read_from_array, 1, 3),
    "eigenvalues": (pure(tf.linalg.eigvalsh), SYMMETRIC, [[NAN, NAN], [NAN, 1.0]]),
    "signs of eigenvectors": (pure(lambda a: tf.linalg.eigh(a)[1]), SYMMETRIC, [[5.0, -2.0], [-2.0, 1.0]]),
    "signs of singular vectors": (pure(lambda a: tf.linalg.svd(a)[1]), SYMMETRIC, [[5.0, -2.0], [1.0, 1.0]]),
    "singular determinant": (pure(tf.linalg.det), SYMMETRIC, [[1.0, 2.0], [2.0, 4.0]]),
    "indefinite matrix": (pure(lambda a: tf.linalg.cholesky(a)[1]), SYMMETRIC, [[1.0, 2.0], [2.0, 1.0]]),
    "vector, scalar, vector": (pure(lambda x: (x + tf.constant(-1e8)) + tf.ones([2])), [0.0, 0.0], [1e8, 1e8]),
    "logarithm near one": (pure(lambda x: tf.math.log(1 + x)), 1.0, 1e-10),
    "running total of halves": (pure(lambda x: tf.cumsum(tf.cast(tf.fill([3000], x), tf.float16))[-1]), 0.0, 1.0),
    "generator": (generator_draws, 1.0, 2.0),
    "dropout": (pure(lambda seed: tf.nn.experimental.stateless_dropout(POSITIVE, 0.5, seed)), [1, 2], [-3, 4]),
    "poisson": (pure(lambda seed: tf.random.stateless_poisson([3], seed, 4.0)), [1, 2], [3, 4]),
    "threefry": (pure(lambda seed: tf.random.stateless_uniform([3], seed, alg="threefry")), [1, 2], [3, 4]),
    "promised shape": (pure(lambda x: tf.ensure_shape(positives(x), [5])), POSITIVE, MIXED),
    "masks of two lengths": (pure(lambda x: positives(x) + positives(x - 0.5)), POSITIVE, [3.0, 0.2, 2.0, 0.1, 1.0]),
    "growing tensor": (growing_tensor, 2, 40),
    "branches of two ranks": (branches_of_two_ranks, 1.0, -1.0),
    "wrong shape in a branch": (wrong_shape_in_a_branch, 1.0, -1.0),
    "size from a tensor": (pure(lambda n: tf.zeros([n])), 2, 40),
    "depth from a tensor": (pure(lambda n: tf.one_hot(1, n)), 2, 3),
    "slope of an unbounded loop": (slope_of_unbounded_loop, 5.0, 1.01),
    "Python's assert": (python_assert, 1.0, -1.0),
    "strings": (pure(lambda x: tf.strings.to_number(tf.strings.as_string(x))), 1.0, 2.5),
    "segment maximum": (pure(lambda ids: tf.math.segment_max(X, ids)), [0, 0, 1], [1, 0, 0]),
    "bicubic resize": (pure(lambda x: tf.image.resize(tf.reshape(x, [1, 5, 1]), [1, 3], "bicubic")), POSITIVE, MIXED),
}


def outcome(program, state, argument):
    try:
        return np.asarray(program(state, tf.constant(argument)))
    except (tf.errors.OpError, AssertionError) as error:
        return error


@pytest.mark.parametrize(
    ("tier", "calls"), [(contextlib.nullcontext, WARM_UP_CALLS), (compile_at_once, 1)], ids=["default", "compiled"]
)
@pytest.mark.parametrize("name", PROGRAMS)
def test_results_errors_and_state_are_eagers(name, tier, calls):
    program, ordinary, telling = PROGRAMS[name]
    reference, state = State(), State()
    with tier():
        function = graphlift.function(program)
        for argument in [*[ordinary] * calls, telling, ordinary]:
            wanted, found = outcome(program, reference, argument), outcome(function, state, argument)
            if isinstance(wanted, Exception) or isinstance(found, Exception):
                assert isinstance(found, type(wanted))
            else:
                np.testing.assert_allclose(found, wanted, rtol=1e-3, strict=True)
            np.testing.assert_array_equal(state.weights, reference.weights)
            np.testing.assert_array_equal(state.generator.state, reference.generator.state)


def test_a_seed_gives_the_same_draws_on_both_tiers():
    def draw():
        floats = [tf.random.uniform([3], seed=1), tf.random.uniform([3], seed=1), tf.random.truncated_normal([3])]
        return tf.stack([*floats, tf.cast(tf.random.categorical([X[:1] * 50], 3)[0], tf.float32)])

    def draws(function, seed):
        tf.random.set_seed(seed)
        return np.array([function(), function()])

    plain, compiled = (graphlift.function(draw, jit_compile=choice) for choice in (False, True))
    try:
        wanted, found, other = draws(plain, 1), draws(compiled, 1), draws(compiled, 2)
    finally:
        tf.random.set_seed(None)
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert len(np.unique(np.concatenate([found, other]).reshape(-1, 3), axis=0)) == 16
