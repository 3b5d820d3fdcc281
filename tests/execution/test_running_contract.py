"""What the plain tier relies on from TensorFlow's private names. A failure here means that one has moved."""

import pytest
import tensorflow as tf
from graphlift.tf_private import running


def registered(body):
    return running.register(tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec([])).graph)


def run(name, inputs, count, stop=None):
    return running.execute(name, running.device(), inputs, running.call_options(False), count, stop)


def test_a_registered_graph_runs_by_name_until_it_is_dropped():
    function, inputs = registered(lambda x: x + 1), [tf.constant(1.0)]
    name = function.name.decode()
    assert float(run(name, inputs, 1)[0]) == 2
    del function
    with pytest.raises(tf.errors.NotFoundError):
        run(name, inputs, 1)


def test_a_cancelled_run_fails():
    function = registered(lambda x: tf.while_loop(lambda y: y < 100, lambda y: [y + 1], [x]))
    stop = running.Cancellation()
    stop.start_cancel()
    with pytest.raises(tf.errors.CancelledError):
        run(function.name.decode(), [tf.constant(0.0)], 1, stop)


def test_the_device_follows_the_scope():
    assert running.device() == ""
    with tf.device("CPU:0"):
        assert running.device().endswith("CPU:0")


def test_tapes_and_accumulators_count_as_recording():
    x = tf.constant(1.0)
    assert running.nothing_records()
    for recorder in tf.GradientTape(), tf.autodiff.ForwardAccumulator(x, x):
        with recorder:
            assert not running.nothing_records()


def test_both_passes_of_a_recorded_call_use_the_given_runner():
    concrete, x, names = running.as_concrete(registered(lambda x: x * x)), tf.constant(3.0), []

    def noting(name, inputs, count):
        names.append(name)
        return run(name, inputs, count)

    with tf.GradientTape() as tape:
        assert running.record(concrete, [x], noting) is None
        tape.watch(x)
        y = running.record(concrete, [x], noting)[0]
    assert float(tape.gradient(y, x)) == 6
    assert len(set(names)) == 2


def test_which_operations_keep_a_generator():
    types = "RandomUniform", "Multinomial", "StatelessRandomUniformV2", "AddV2", "not an operation"
    assert list(map(running.keeps_a_generator, types)) == [True, True, False, False, False]


def test_a_callback_is_found_by_its_token():
    callback = running.Callback(None, print)
    with tf.Graph().as_default():
        op = tf.raw_ops.EagerPyFunc(input=[], token=callback.token, Tout=[])
    assert running.callback_of(op) is callback
