"""Racing first calls, and traces that fail half way."""

import threading
import types
from concurrent.futures import ThreadPoolExecutor

import graphlift
import pytest
import tensorflow as tf


class Lazy:
    total = None

    @graphlift.function
    def add(self, x):
        if self.total is None:
            self.total = tf.Variable(0)
        self.total.assign_add(x)
        return x * 2


def test_eight_racing_first_calls_share_one_variable():
    start = threading.Barrier(8)

    def call(model, value):
        start.wait(timeout=60)
        return int(model.add(tf.constant(value)))

    with ThreadPoolExecutor(8) as pool:
        for _ in range(100):
            model = Lazy()
            assert list(pool.map(call, [model] * 8, range(8))) == list(range(0, 16, 2))
            assert int(model.total) == sum(range(8))


def test_a_trace_in_one_thread_does_not_disturb_calls_in_another():
    tracing, finish = threading.Event(), threading.Event()
    config = types.SimpleNamespace(scale=2)

    @graphlift.function
    def scaled(x, waits=False):
        y = x * config.scale
        if waits:
            with tf.init_scope():
                tracing.set()
                finish.wait(timeout=60)
        return y

    assert scaled(tf.constant(1)) == 2
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(scaled, tf.constant(5), True)
        assert tracing.wait(timeout=60)
        assert [int(scaled(tf.constant(n))) for n in range(3)] == [0, 2, 4]
        finish.set()
        assert slow.result() == 10


def test_each_thread_gets_its_own_effects_and_errors():
    @graphlift.function
    def checked(x, log):
        log.append(x)
        if x % 2:
            raise ValueError(int(x))

    def call(value):
        log = []
        try:
            checked(tf.constant(value), log)
        except ValueError as error:
            log += error.args
        return list(map(int, log))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(200))) == [[n, n] if n % 2 else [n] for n in range(200)]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, graphlift.StagingError])
@pytest.mark.parametrize("from_graph", [False, True])
def test_a_failed_trace_leaves_nothing_half_made(failure, from_graph):
    model, failures = types.SimpleNamespace(weight=None, calls=0), [failure]

    @graphlift.function
    def step(x):
        model.calls += 1
        while from_graph and x > 4:
            x /= 2
        if model.weight is None:
            model.weight = tf.Variable(x)
        if x > 0:
            with tf.init_scope():
                if failures:
                    raise failures.pop()
        return x * model.weight

    with pytest.raises(failure):
        step(tf.constant(3.0))
    assert tf.executing_eagerly()
    assert model.calls == 0
    assert model.weight is None or model.weight.is_initialized()
    assert [float(step(tf.constant(x))) for x in (3.0, 2.0)] == [9.0, 6.0]


def test_a_refusal_inside_map_fn_leaves_eager_code_working():
    seen = []
    with pytest.raises(graphlift.StagingError):
        graphlift.function(lambda x: tf.map_fn(lambda v: seen.append(v) or v, x))(tf.ones(2))
    assert tf.compat.v1.get_variable_scope().caching_device is None
