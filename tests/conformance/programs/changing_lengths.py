"""Lists and ranges from outside, whose length differs on every call."""

import collections
import math

import keras
import numpy as np
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def traces(function):
    return getattr(function, "experimental_get_tracing_count", lambda: 1)()


def case_attention_cache(function):
    class Attn:
        def __init__(s):
            s.cache = []
            s.w = tf.Variable(tf.eye(3))

        @function
        def step(s, x):
            s.cache.append((x @ s.w, x * 2))
            k = tf.concat([k for k, _ in s.cache], 0)
            v = tf.concat([v for _, v in s.cache], 0)
            return tf.nn.softmax(x @ tf.transpose(k)) @ v

    a = Attn()
    out = [a.step(tf.sin(tf.ones([1, 3]) * i)) for i in range(12)]
    return out, a.cache, traces(a.step) < 8


def case_list_argument(function):
    @function
    def f(xs):
        best = xs[0]
        for x in xs[1:]:
            if tf.reduce_sum(x) > tf.reduce_sum(best):
                best = x
        return best, tf.add_n(xs) / len(xs)

    return [f([floats(math.sin(i), 1) for i in range(n)]) for n in range(1, 20)], traces(f) < 8


def case_work_list_runs_out(function):
    work = [floats(i) for i in range(20)]

    @function
    def f():
        if not work:
            return None
        return work.pop() * 2

    return [f() for _ in range(22)], traces(f) < 8


def case_sliding_window(function):
    d = collections.deque(maxlen=12)

    @function
    def f(x):
        d.append(x)
        return sum(d) / len(d)

    return [f(floats(i)) for i in range(22)], traces(f) < 8, list(d)


def case_range_argument(function):
    @function
    def f(x, r):
        for i in r:
            x = x + i
        return x

    return [f(floats(1), range(n)) for n in range(20)], traces(f) < 8


def case_range_argument_used_in_other_ways(function):
    @function
    def f(x, r):
        return x * len(r) + sum(r), list(r), 3 in r, r[-1:], tf.constant(r), [i for i in reversed(r)]

    return [f(floats(1), range(1, n)) for n in range(2, 8)]


def case_cache_under_an_outer_tape(function):
    cache = []

    @function
    def f(x):
        cache.append(x * 2)
        return tf.reduce_sum(tf.stack(cache) ** 2)

    x = floats(1, 2)
    with tf.GradientTape() as t:
        t.watch(x)
        ys = [f(x + i) for i in range(8)]
    return t.gradient(ys[-1], x), t.watched_variables()


def case_cache_changes_shape_and_dtype(function):
    cache = []

    @function
    def f(x):
        cache.append(x + 1)
        return tf.concat(cache, 0), cache[0], cache[-1]

    out = [f(floats(i)) for i in range(7)]
    out.append(f(floats(1, 2)))
    out.append(f(floats(1)))
    cache.clear()
    return out + [f(tf.constant([i])) for i in range(7)]


def case_list_zipped_with_variables(function):
    vs = [tf.Variable([1.0, 2]) for _ in range(8)]

    @function
    def f(gs):
        for g, v in zip(gs, vs):
            v.assign_sub(g)

    for n in range(1, 9):
        f([floats(n, i) for i in range(n)])
    return vs


def case_list_given_to_libraries(function):
    @function
    def f(xs):
        return keras.layers.Average()(xs), np.stack(xs).sum(), tf.keras.ops.hstack(xs)

    return [f([floats(n, i) for i in range(n)]) for n in range(2, 9)]
