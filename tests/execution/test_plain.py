"""The plain tier runs any graph with eager's values, errors and gradients."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.plain import RUNS_BEFORE_OPTIMISING, PlainFunction
from tensorflow.python.eager import context

NAN = float("nan")
# Enough to see the function both before and after Grappler takes it on.
RUNS = RUNS_BEFORE_OPTIMISING + 2


def plain(body, *inputs):
    specs = map(tf.TensorSpec.from_tensor, inputs)
    return PlainFunction(tf.function(body, autograph=False).get_concrete_function(*specs).graph)


def power(x, n=3):
    return tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * x), (1, x))[1]


def cube(x):
    return x * x * x


def branching_cube(x):
    return tf.cond(x > 0, lambda: cube(x), lambda: -x)


CUBES = pytest.mark.parametrize("body", [cube, power, branching_cube])

REWRITTEN_BY_GRAPPLER = {
    "dense relu": (lambda x: tf.nn.relu(tf.nn.bias_add(x @ tf.ones([2, 2]), tf.ones([2]))), [[NAN, 2.0]]),
    "negated comparison": (lambda x: ~(x < 1.0), NAN),
    "maximum of roots": (lambda x: tf.reduce_max(tf.sqrt(x)), [-1.0, 4.0]),
    "division by a constant": (lambda x: tf.floor(x / 41.0), [41.0, 82.0, 123.0]),
    "absorbed sum": (lambda x: (x + 1e8) - 1e8, 1.5),
    "log of one plus": (lambda x: tf.math.log(1 + x), 1e-10),
    "log of softmax": (lambda x: tf.math.log(tf.nn.softmax(x)), [0.0, 200.0]),
    "half power": (lambda x: x**0.5, -np.inf),
}


@pytest.mark.parametrize("body, value", REWRITTEN_BY_GRAPPLER.values(), ids=REWRITTEN_BY_GRAPPLER)
def test_no_rewrite_changes_a_value(body, value):
    x = tf.constant(value)
    function = plain(body, x)
    for _ in range(RUNS):
        np.testing.assert_array_equal(function.run([x])[0], body(x))


def test_captures_are_read_at_each_run():
    total, step, x = tf.Variable(0.0), tf.constant([2.0] * 200), tf.constant(1.0)
    function = plain(lambda x: total.assign_add(x + step[0]), x)
    assert [float(function.run([x])[0]) for _ in range(3)] == [3, 6, 9]


def test_deferred_captures_are_evaluated_at_each_run():
    values = iter(range(10))

    def body():
        graph = tf.compat.v1.get_default_graph()
        return graph.capture_call_time_value(lambda: tf.constant(next(values)), tf.TensorSpec([], tf.int32)) * 2

    function = plain(body)
    first, second = (int(function.run([])[0]) for _ in range(2))
    assert second == first + 2


def test_a_graph_with_no_outputs_still_has_its_effects():
    count = tf.Variable(0)

    def bump():
        count.assign_add(1)

    assert not plain(bump).run([])
    assert int(count) == 1


@pytest.mark.parametrize("index", [lambda i: i, lambda i: power(i, 1)], ids=["straight", "loop"])
def test_errors_have_their_public_types(index):
    function = plain(lambda i: tf.gather([1, 2], index(i)), tf.constant(0))
    with pytest.raises(tf.errors.InvalidArgumentError, match="is not in"):
        function.run([tf.constant(5)])
    assert int(function.run([tf.constant(1)])[0]) == 2


def seeded_draw():
    return tf.random.uniform([], seed=3)


@pytest.mark.parametrize("body", [seeded_draw, lambda: tf.cond(seeded_draw() < 2, seeded_draw, seeded_draw)])
def test_an_operation_with_a_seed_never_starts_its_stream_again(body):
    function = plain(body)
    assert len({float(function.run([])[0]) for _ in range(RUNS)}) == RUNS


@CUBES
def test_threads_share_one_function(body):
    function = plain(body, tf.constant(1.0))
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda n: float(function.run([tf.constant(float(n))])[0]), range(64))
    assert list(results) == [n**3 for n in range(64)]


@CUBES
def test_tapes_see_two_orders(body):
    x = tf.constant(2.0)
    function = plain(body, x)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            (y,) = function.record([x])[:1]
        slope = inner.gradient(y, x)
    assert [float(y), float(slope), float(outer.gradient(slope, x))] == [8, 12, 12]
    assert [float(output) for output in function.run([x])] == [8]


@CUBES
def test_forward_mode(body):
    x = tf.constant(2.0)
    function = plain(body, x)
    with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as accumulator:
        y = function.record([x])[0]
    assert float(accumulator.jvp(y)) == 12


def test_tapes_watch_trainable_variables():
    weight, frozen, x = tf.Variable(3.0), tf.Variable(5.0, trainable=False), tf.constant(2.0)
    function = plain(lambda x: x * weight * frozen, x)
    with tf.GradientTape() as tape:
        y = function.record([x])[0]
    assert [id(variable) for variable in tape.watched_variables()] == [id(weight)]
    assert float(tape.gradient(y, weight)) == 10


def test_no_rewrite_changes_a_gradient():
    @tf.custom_gradient
    def binned(x):
        return tf.identity(x), lambda upstream: tf.floor(upstream / 41.0)

    x = tf.constant([41.0, 82.0, 123.0])
    function = plain(binned, x)
    for _ in range(RUNS):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function.record([x])[0]
        assert tape.gradient(y, x, x).numpy().tolist() == [1, 2, 3]


@CUBES
def test_inside_tf_function(body):
    x = tf.constant(2.0)
    function = plain(body, x)

    @tf.function(autograph=False)
    def slope(x):
        return tf.gradients(function.attach([x])[0], x)[0]

    assert float(slope(x)) == 12


def test_inside_a_dataset():
    function = plain(power, tf.constant(2))
    cubes = tf.data.Dataset.from_tensor_slices([1, 2, 3]).map(lambda x: function.attach([x])[0])
    assert list(cubes.as_numpy_iterator()) == [1, 8, 27]


def test_inside_a_session():
    function = plain(power, tf.constant(2.0))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.constant(2.0)
        y = function.attach([x])[0]
        assert session.run([y, *tf.gradients(y, x)]) == [8, 12]


def registered():
    # Eager operations register functions of their own, which stay.
    return {name for name in context.context().list_function_names() if not name.startswith("__wrapped__")}


@CUBES
@pytest.mark.parametrize("taped", [False, True])
def test_closing_unregisters_at_once(body, taped):
    x = tf.constant(2.0)
    function = plain(body, x)
    gc.collect()
    before = registered()
    gc.disable()
    try:
        function.run([x])
        if taped:
            with tf.GradientTape() as tape:
                tape.watch(x)
                y = function.record([x])[0]
            tape.gradient(y, x)
            del tape
        assert registered() - before
        function.close()
        assert registered() - before == set()
    finally:
        gc.enable()


@CUBES
def test_dropping_unregisters(body):
    x, before = tf.constant(2.0), registered()
    plain(body, x).run([x])
    gc.collect()
    assert registered() - before == set()


@CUBES
def test_steady_runs_keep_no_objects(body):
    x = tf.constant(2.0)
    function = plain(body, x)
    for _ in range(RUNS):
        function.run([x])
    tracemalloc.start()
    for _ in range(2000):
        function.run([x])
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 8000
