"""A stream of new shapes shares a few programs, which give eager's results for every size."""

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from compiled.conftest import assert_same, outcome
from graphlift.execution import executable
from graphlift.execution.executable import compile_at_once

WEIGHTS = tf.constant(np.random.default_rng(0).normal(size=(3, 3)), tf.float32)


def attention(x):
    scores = tf.nn.softmax(tf.matmul(x @ WEIGHTS, x, transpose_b=True))
    return scores @ x, tf.reduce_sum(x, 0) / len(x)


def causal_mask(x):
    positions = tf.range(len(x))
    return tf.where(positions[:, None] >= positions, x @ tf.transpose(x), 0.0), tf.ones([len(x) + 1])


def statistics(x):
    return tf.reduce_mean(x, 0), tf.math.reduce_std(x), tf.reduce_max(x), tf.argmin(x[:, 0]), tf.cumsum(x, reverse=True)


def gradient(x):
    with tf.GradientTape() as tape:
        tape.watch([WEIGHTS, x])
        loss = tf.reduce_mean(tf.math.log(1 + tf.square(tf.tanh(x @ WEIGHTS + 1) / x)))
    return loss, tape.gradient(loss, [WEIGHTS, x])


def slices(x):
    return x[-1], x[1:] - x[:-1], x[::-1], tf.concat([x, x[:2]], 0), x[len(x) // 2 :], tf.reshape(x, [-1])


def recurrence(x):
    state = tf.zeros([3])
    for row in x:
        state = tf.tanh(state + row)
    return state


def selection(x):
    return x[x[:, 0] > 0], tf.math.top_k(x[:, 1], 2), tf.gather(x, [0, 4])


def convolution(x):
    return tf.nn.conv1d(x[None], tf.ones([2, 3, 1]), 1, "SAME")


@pytest.fixture
def run(executables, monkeypatch):
    monkeypatch.setattr(executable, "FEW_SHAPES", 0)

    def run(function, lengths):
        staged = graphlift.function(function, input_signature=[tf.TensorSpec([None, 3])])
        with compile_at_once():
            for length in lengths:
                x = np.random.default_rng(length).normal(size=(length, 3)).astype("float32")
                assert_same(outcome(staged, [x]), outcome(function, [x]))
        return executables[-1].report()

    return run


@pytest.mark.parametrize("function", [attention, causal_mask, statistics, gradient, slices, recurrence, selection])
def test_similar_shapes_share_a_program(function, run, compiles):
    report = run(function, range(5, 33))
    assert (report.tier, report.failed_speculations, compiles()) == ("compiled", 0, 2)
    # These may fail, or broadcast where longer ones cannot.
    run(function, range(5))


def test_what_cannot_be_padded_is_compiled_for_each_shape(run, compiles):
    assert run(convolution, [5, 6, 7, 5]).tier == "compiled"
    assert compiles() == 3


def test_a_stream_of_shapes_compiles_a_few_times(executables, compiles, no_race):
    function = graphlift.function(lambda x: tf.reduce_sum(x * x))
    for _ in range(10):
        assert [float(function(tf.ones(n))) for n in range(1, 49)] == list(range(1, 49))
    assert (executables[-1].report().tier, compiles()) == ("compiled", 3)
