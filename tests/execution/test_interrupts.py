"""Ctrl-C stops an endless tensor loop, and the function stays usable."""

import contextlib
import signal
import threading

import graphlift
import pytest
import tensorflow as tf
from graphlift.execution.executable import compile_at_once


@contextlib.contextmanager
def ctrl_c_soon():
    timer = threading.Timer(0.3, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def halve(x):
    while x > 1.0:
        x = x / 2.0
    return x


def halve_in_a_branch(x):
    return halve(x) if x > 0.0 else x


@pytest.mark.parametrize("body", [halve, halve_in_a_branch])
@pytest.mark.parametrize("tier", [contextlib.nullcontext, compile_at_once])
def test_an_endless_loop_stops(body, tier):
    with tier():
        function = graphlift.function(body)
        assert float(function(tf.constant(6.0))) == 0.75
        with ctrl_c_soon():
            function(tf.constant(float("inf")))
        assert float(function(tf.constant(5.0))) == 0.625


def test_an_endless_loop_stops_under_a_tape():
    function, x = graphlift.function(halve), tf.Variable(6.0)

    def slope():
        with tf.GradientTape() as tape:
            y = function(x * 1.0)
        return float(tape.gradient(y, x))

    assert slope() == 0.125
    x.assign(float("inf"))
    with ctrl_c_soon():
        slope()
    x.assign(3.0)
    assert slope() == 0.25
