"""How many traces a function needs as the world around it changes."""

import types

import graphlift
import keras
import numpy as np
import pytest
import tensorflow as tf

X = tf.constant([1.0, 2.0])


def traces(function):
    return function.experimental_get_tracing_count()


def test_one_trace_for_each_dtype_shape_structure_and_python_value():
    @graphlift.function
    def first(values, option=None):
        return values[0]

    calls = [([X],), ([X[:1]],), ([tf.constant([1, 2])],), ((X,),), ([X], "a"), ([X], 1), ([X], True)]
    for _ in range(2):
        for args in calls:
            np.testing.assert_array_equal(first(*args), args[0][0])
    assert traces(first) == len(calls)


@pytest.mark.parametrize("home", ["argument", "attribute", "item", "cell"])
def test_a_learning_rate_that_keeps_changing_becomes_an_input(home):
    config, options, rate = types.SimpleNamespace(rate=0.0), {"rate": 0.0}, 0.0

    @graphlift.function
    def scaled(x, argument):
        return x * (argument + config.rate + options["rate"] + rate)

    for step in range(1000):
        value = 0.99**step
        config.rate, options["rate"], rate, argument = (
            value * (home == h) for h in ("attribute", "item", "cell", "argument")
        )
        np.testing.assert_allclose(scaled(X, argument), X * value, rtol=1e-6)
    assert traces(scaled) <= 3


def test_a_changing_setting_of_a_keras_layer_becomes_an_input():
    layer = keras.layers.Rescaling(1.0)
    scaled = graphlift.function(lambda x: layer(x))
    for step in range(20):
        layer.scale = 1.0 + step
        np.testing.assert_allclose(scaled(X), X * layer.scale)
    assert traces(scaled) <= 3


def test_a_counter_a_growing_list_and_a_replaced_tensor_settle():
    class Tracker:
        def __init__(self):
            self.steps, self.history, self.state = 0, [], tf.zeros(2)

        @graphlift.function
        def step(self, x):
            self.steps += 1
            self.state += x
            self.history.append(self.state)
            return len(self.history)

    tracker = Tracker()
    assert [tracker.step(X) for _ in range(50)] == list(range(1, 51))
    assert tracker.steps == 50
    np.testing.assert_array_equal(tracker.history[-1], 50 * X)
    assert traces(tracker.step) <= 3


def test_a_stream_of_shapes_settles():
    mean = graphlift.function(lambda x: tf.reduce_sum(x) / len(x))
    assert [float(mean(tf.ones([n, 2]))) for n in range(1, 60)] == [2.0] * 59
    assert traces(mean) <= 4


def test_a_fresh_lambda_and_a_fresh_object_are_no_new_signature():
    class Batch:
        def __init__(self, x):
            self.x = x

    apply = graphlift.function(lambda batch, f: f(batch.x))
    for step in range(10):
        np.testing.assert_array_equal(apply(Batch(X + step), lambda x: x * 2), (X + step) * 2)
    assert traces(apply) <= 2


def test_entries_that_were_not_read_cause_no_trace():
    options = {"gain": 2.0}
    scaled = graphlift.function(lambda x: x * options["gain"])
    for step in range(5):
        options[f"note {step}"] = object()
        np.testing.assert_array_equal(scaled(X), 2 * X)
    assert traces(scaled) == 1


def test_init_scope_runs_only_while_tracing():
    runs = 0

    @graphlift.function
    def double(x):
        nonlocal runs
        with tf.init_scope():
            runs += 1
        return 2 * x

    for _ in range(3):
        double(X)
    assert (runs, traces(double)) == (1, 1)
