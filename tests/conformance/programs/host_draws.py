"""Draws and library calls that Python makes for a call, which must happen exactly as often as in eager code."""

import os
import random
import tempfile

import numpy as np
import scipy.io.wavfile
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def case_image_pool_for_a_gan(function):
    random.seed(0)
    pool = []

    @function
    def query(x):
        if len(pool) < 3:
            pool.append(x)
            return x
        if random.random() > 0.5:
            i = random.randrange(3)
            old, pool[i] = pool[i], x
            return old
        return x

    return [query(floats(i)) for i in range(20)], pool


def case_sampled_buffer_changed_in_place(function):
    random.seed(0)
    memory = [[floats(i), 1.0] for i in range(5)]

    @function
    def f():
        item = random.choice(memory)
        item[1] *= 0.5
        return item[0] * item[1]

    return [f() for _ in range(8)], memory


def case_size_that_values_decide(function):
    @function
    def f(x):
        big = np.where(x.numpy() > 5)[0]
        return len(big), big.shape, tf.gather(x, big), big.size

    return f(floats(1, 9, 7)), f(floats(1, 2, 3))


def case_list_length_that_values_decide(function):
    @function
    def f(s):
        words = s.numpy().decode().split()
        return len(words), words[-1], [w.upper() for w in words], tf.constant(words)

    return f(tf.constant("a b c")), f(tf.constant("d"))


def case_callback_of_numpy_runs_once(function):
    calls = []

    def score(row):
        calls.append(1)
        print("scoring")
        return row.sum()

    f = function(lambda x: np.apply_along_axis(score, 1, x.numpy()))
    return f(tf.eye(2)), f(tf.eye(2)), len(calls)


def case_draws_inside_numpy_calls(function):
    random.seed(0)
    rng = np.random.default_rng(0)

    @function
    def f(x):
        return (
            np.vectorize(lambda v: v + random.random(), otypes=[float])(x.numpy()),
            rng.normal(x.numpy()),
            random.gauss(float(x[0]), 1),
        )

    return f(floats(1, 2)), f(floats(1, 2))


def case_file_is_written_only_on_its_branch(function):
    with tempfile.TemporaryDirectory() as d:

        @function
        def f(x):
            if x[0] > 5:
                scipy.io.wavfile.write(d + "/a.wav", 8000, x.numpy())
                scipy.io.savemat(d + "/a.mat", {"x": x.numpy()})

        f(floats(1, 2))
        before = sorted(os.listdir(d))

        f(floats(9, 2))
        return before, sorted(os.listdir(d))
