"""`graphlift.testing`. The functions that differ do so by asking whether they run eagerly."""

import random

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.testing import assert_matches_eager


def test_variables_are_put_back_also_those_that_the_call_creates():
    class Counter:
        steps, total = tf.Variable(0), None

        @graphlift.function
        def add(self, x, log):
            if self.total is None:
                self.total = tf.Variable(1.0)
            self.steps.assign_add(1)
            log.append(random.random())
            print("adding", len(log))
            return {"total": self.total.assign_add(x) + 0, "rows": tf.RaggedTensor.from_row_lengths([x], [1, 0])}

    counter, log = Counter(), []
    assert_matches_eager(counter.add, tf.constant(2.0), log=log)
    assert (counter.steps.numpy(), counter.total.numpy(), log) == (0, 1.0, [])
    assert not counter.add.explain().traces


VARIABLE = tf.Variable(0, name="seen")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: [x + int(tf.executing_eagerly())], r"result\[0\]: eager 2. \(float32\), graphlift 1. \(float32\)"),
        (lambda x: tf.cast(x, tf.float64) if tf.executing_eagerly() else x, "float64.*float32"),
        (lambda x: [x] if tf.executing_eagerly() else (x,), "the type of result: eager 'list', graphlift 'tuple'"),
        (lambda x: print(tf.executing_eagerly()), "printed text: eager 'True"),
        (lambda x: [VARIABLE.assign(int(tf.executing_eagerly())), x][1], "variable 'seen:0'"),
        (lambda x: x + 1 // tf.executing_eagerly(), "exception: eager none, graphlift ZeroDivisionError"),
    ],
)
def test_a_difference_is_named(function, message):
    with pytest.raises(AssertionError, match=f"(?s)on the plain tier differs from eager:.*{message}"):
        assert_matches_eager(function, tf.constant(1.0))
    assert VARIABLE.numpy() == 0


def test_tolerance_and_shared_exceptions():
    def rough(x):
        return x + (1e-3 if tf.executing_eagerly() else 0)

    assert_matches_eager(rough, tf.constant([1.0, np.nan]), atol=1e-2)
    assert_matches_eager(lambda xs, i: tf.gather(xs, i), tf.ones(2), tf.constant(2))
    with pytest.raises(AssertionError):
        assert_matches_eager(rough, tf.constant(1.0))


def test_a_refusal_is_raised_as_it_is():
    with pytest.raises(graphlift.StagingError):
        assert_matches_eager(lambda x, array: array.write(0, x), tf.constant(1.0), tf.TensorArray(tf.float32, 1))
