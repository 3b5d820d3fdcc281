import graphlift
import numpy as np
import pytest
import tensorflow as tf


def absolute(x):
    if x < 0:
        return -x
    return x


def test_environment_says_where_code_runs():
    assert graphlift.environment().is_eager and graphlift.environment().graph is None
    with tf.Graph().as_default() as graph:
        assert not graphlift.environment().is_eager and graphlift.environment().graph is graph


@pytest.mark.parametrize("concrete", [False, True])
def test_one_trace_serves_every_environment(concrete):
    function = graphlift.function(absolute)
    f = function.get_concrete_function(tf.TensorSpec([])) if concrete else function
    x = tf.constant(-2.0)
    assert f(x) == 2
    assert graphlift.function(lambda x: f(x) + 1)(x) == 3
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.function(lambda x: f(x))(x)
    assert tape.gradient(y, x) == -1
    assert list(tf.data.Dataset.from_tensor_slices([-1.0, 3.0]).map(f).as_numpy_iterator()) == [1, 3]
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        fed = tf.compat.v1.placeholder(tf.float32, [])
        assert session.run([f(fed), tf.gradients(f(fed), fed)[0]], {fed: -4.0}) == [4, -1]
    assert function.experimental_get_tracing_count() == 1


def test_a_tensor_of_another_graph_is_refused():
    f = graphlift.function(absolute)
    with tf.Graph().as_default():
        stray = tf.constant(1.0)
    for _ in "before its first trace", "after it":
        with pytest.raises(graphlift.WrongGraphError):
            f(stray)
        f(tf.constant(1.0))
    with tf.Graph().as_default(), pytest.raises(graphlift.WrongGraphError):
        f(stray)


def test_raises_become_operations_in_a_foreign_graph_only():
    @graphlift.function
    def checked(x):
        if x < 0:
            raise ValueError(f"negative: {x}")
        return x

    with pytest.raises(tf.errors.InvalidArgumentError, match="ValueError"):
        tf.function(checked)(tf.constant(-1.0))
    with pytest.raises(ValueError, match="negative"):
        checked(tf.constant(-1.0))


def test_python_writes_are_refused_in_a_foreign_graph():
    log = []
    f = graphlift.function(lambda x: log.append(x))
    with pytest.raises(graphlift.StagingError, match="log"):
        tf.function(f)(tf.constant(1.0))


def test_callbacks_arrays_and_existing_functions():
    doubled = tf.function(lambda x: 2 * x)

    def body(xs):
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for x in xs:
            tf.autograph.experimental.set_loop_options(maximum_iterations=10)
            array = array.write(array.size(), tf.cond(x > 0, lambda: x, lambda: absolute(x)))
        return array.stack() + tf.map_fn(absolute, xs) + tf.vectorized_map(lambda x: x * x, xs) + doubled(xs)

    xs = tf.constant([-1.0, 2.0])
    np.testing.assert_allclose(graphlift.function(body)(xs), [1, 12])


def test_the_device_is_part_of_the_signature():
    f = graphlift.function(absolute)
    f(tf.constant(1.0))
    with tf.device("CPU:0"):
        assert f(tf.constant(1.0)).device.endswith("CPU:0")
    assert f.experimental_get_tracing_count() == 2


def test_summaries_init_scope_and_do_not_convert(tmp_path):
    writer, traced = tf.summary.create_file_writer(str(tmp_path)), []
    doubled = tf.autograph.experimental.do_not_convert(lambda x: 2 * x)

    @graphlift.function
    def log(x, step):
        with tf.init_scope():
            traced.append(None)
        with writer.as_default():
            tf.summary.scalar("x", doubled(x), step)

    for step in range(3):
        log(tf.constant(1.0), tf.constant(step, tf.int64))
    writer.close()
    events = tf.compat.v1.train.summary_iterator(str(next(tmp_path.iterdir())))
    assert [event.step for event in events if event.summary.value] == [0, 1, 2] and len(traced) == 1


def test_a_closed_function_stays_in_the_graphs_it_was_attached_to():
    with graphlift.function(absolute) as f:
        outer = tf.function(f).get_concrete_function(tf.TensorSpec([]))
    assert outer(tf.constant(-1.0)) == 1


def test_variables_of_a_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        weight = tf.Variable(3.0)
        y = graphlift.function(lambda x: absolute(x) * weight)(tf.constant(-2.0))
        (gradient,) = tf.gradients(y, weight)
        session.run(weight.initializer)
        assert session.run([y, gradient]) == [6, 2]


def test_converted_code_keeps_the_order_of_keys_under_another_tracer():
    def stacked(x):
        parts = {}
        for key in "ab" if x > 0 else "ba":
            parts[key] = x * ord(key)
        return tf.stack(list(parts.values()))

    traced = tf.function(graphlift.convert(stacked), autograph=False)
    for x in tf.constant([1.0, -1.0]):
        assert traced(x).numpy().tolist() == stacked(x).numpy().tolist()


def test_converted_code_that_needs_a_second_trace_is_refused_under_another_tracer():
    def counted(xs):
        seen = ()
        for x in xs:
            seen += (x,)
        return len(seen)

    xs = tf.constant([1, 1, 2])
    with pytest.raises(graphlift.StagingError, match=r"Use `graphlift\.function`"):
        tf.function(graphlift.convert(counted), autograph=False)(xs)
    assert tf.function(graphlift.function(counted), autograph=False)(xs) == 3
