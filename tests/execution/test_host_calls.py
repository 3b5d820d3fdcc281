"""Graph operations that call back into Python."""

import gc
import weakref

import pytest
import tensorflow as tf
from graphlift.execution.host_calls import HostCall, Kind, host_call, host_call_of
from graphlift.execution.plain import PlainFunction

SCALAR = tf.TensorSpec([])


def traced(body):
    return tf.function(body, autograph=False).get_concrete_function(SCALAR).graph


def test_a_query_takes_eager_tensors_and_gives_results():
    def halve(inputs):
        return [inputs[0].numpy() / 2, tf.constant("done")]

    function = PlainFunction(traced(lambda x: host_call(Kind.QUERY, halve, [x], [tf.float32, tf.string])))
    assert [output.numpy() for output in function.run([tf.constant(3.0)])] == [1.5, b"done"]


@pytest.mark.parametrize("value, dtype", [(3, tf.int64), (3, tf.int32), (0.1, tf.float64), (True, tf.bool)])
def test_python_results_take_the_declared_dtype(value, dtype):
    function = PlainFunction(traced(lambda x: host_call(Kind.QUERY, lambda inputs: [value], [x], [dtype])))
    (result,) = function.run([tf.constant(0.0)])
    assert (result.numpy(), result.dtype) == (value, dtype)


def test_a_tensor_list_can_be_an_input():
    seen = []

    def stack(inputs):
        seen.extend(tf.raw_ops.TensorListStack(input_handle=inputs[0], element_shape=-1, element_dtype=tf.float32))

    def body(x):
        host_call(Kind.EFFECT, stack, [tf.raw_ops.TensorListFromTensor(tensor=[x, x + 1], element_shape=-1)])

    PlainFunction(traced(body)).run([tf.constant(1.0)])
    assert list(map(float, seen)) == [1, 2]


def test_an_operation_names_its_host_call():
    graph = traced(lambda x: [host_call(Kind.RAISE, print, [x]), tf.py_function(abs, [x], tf.float32)])
    assert [call for op in graph.get_operations() if (call := host_call_of(op))] == [HostCall(Kind.RAISE, print)]


def test_gradients_pass_a_loop_and_a_branch_that_hold_one():
    seen = []

    def noted(y):
        host_call(Kind.EFFECT, lambda inputs: seen.append(float(inputs[0])), [y])
        return y

    def body(x):
        def step(i, y):
            return i + 1, tf.cond(y > 0, lambda: noted(y) * x, lambda: y)

        return tf.while_loop(lambda i, y: i < 2, step, (0, x))[1]

    function, x = PlainFunction(traced(body)), tf.constant(2.0)
    gc.collect()
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function.record([x])[0]
    assert float(tape.gradient(y, x)) == 12
    assert seen == [2, 4]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, StopIteration])
def test_a_callback_that_raises_fails_the_run_in_silence(error, capfd):
    def fail(inputs):
        raise error

    function = PlainFunction(traced(lambda x: host_call(Kind.RAISE, fail, [x])))
    x = tf.constant(0.0)
    capfd.readouterr()
    with pytest.raises(tf.errors.OpError):
        function.run([x])
    assert capfd.readouterr().err == ""


def test_a_callback_can_run_its_own_function():
    def recurse(inputs):
        return function.run([inputs[0] - 1]) if inputs[0] > 0 else inputs

    function = PlainFunction(traced(lambda x: host_call(Kind.QUERY, recurse, [x], [tf.float32])[0] + 10))
    assert float(function.run([tf.constant(1.0)])[0]) == 20


def test_a_callback_lives_as_long_as_the_outermost_graph():
    callbacks = weakref.WeakSet()

    def branch():
        def callback(inputs):
            pass

        callbacks.add(callback)
        return host_call(Kind.EFFECT, callback, [])

    graph = traced(lambda x: tf.cond(x > 0, branch, list))
    gc.collect()
    assert len(callbacks) == 1
    del graph
    gc.collect()
    assert not callbacks
