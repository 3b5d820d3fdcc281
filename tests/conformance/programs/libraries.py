"""Programs that hand functions to TensorFlow, or patch what a library does."""

import math
import random
import time
from unittest import mock

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def case_map_fn_prints_and_draws(function):
    @function
    def f(x):
        def g(v):
            print("v", v)
            return v * random.random()

        return tf.map_fn(g, x)

    random.seed(0)
    return f(floats(1, 2)), f(floats(1, 2))


def case_while_loop_grows_and_has_effects(function):
    seen = []

    @function
    def f(n):
        def body(i, x):
            seen.append(i)
            print(i)
            return i + 1, tf.concat([x, x], 0)

        return tf.while_loop(lambda i, x: i < n, body, (0, floats(1)))

    return f(tf.constant(2)), f(tf.constant(3)), seen


def case_patched_functions(function):
    @function
    def f(x):
        return x * math.sqrt(4.0) + tf.abs(x)

    out = [f(floats(-1))]
    with mock.patch("math.sqrt", lambda v: 10.0):
        out.append(f(floats(-1)))
    with mock.patch.object(tf, "abs", tf.identity):
        out.append(f(floats(-1)))
    return out + [f(floats(-1))]


def case_patched_clock(function):
    @function
    def f(x):
        return x * 0 + (1.0 if time.time() < 10 else 2.0)

    out = [f(floats(-1))]
    with mock.patch("time.time", return_value=3.0):
        out.append(f(floats(-1)))
    return out


def case_long_table_turns_to_floats(function):
    cfg = {"t": [1] * 100}

    @function
    def f():
        return tf.constant(cfg["t"])

    a = f()
    cfg["t"] = [1.0] * 100
    return a, f()


def case_while_loop_forms(function):
    @function
    def f(x, n):
        alone = tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0])
        limited = tf.while_loop(lambda v: v < 100, lambda v: (v * 2,), (x,), maximum_iterations=n)
        _, nested, array = tf.while_loop(
            lambda i, state, array: i < n,
            lambda i, state, array: (i + 1, {"sum": state["sum"] + x}, array.write(i, x * state["sum"])),
            (tf.constant(0), {"sum": x}, tf.TensorArray(tf.float32, n)),
            parallel_iterations=1,
        )
        return alone, limited, nested, array.stack()

    return f(tf.constant(3.0), tf.constant(2)), f(tf.constant(60.0), tf.constant(4))


def case_compiled_function_returns_an_optional(function):
    @function
    def f(x):
        return tf.experimental.Optional.from_value(x * 2)

    return f(floats(1)).get_value()
