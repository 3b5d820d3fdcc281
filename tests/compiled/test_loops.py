"""Loops, branches and lists on the compiled tier, against eager."""

import numpy as np
import pytest
import tensorflow as tf

RANDOM = np.random.default_rng(0)
XS = RANDOM.normal(size=(6, 3, 4)).astype("float32")
W = RANDOM.normal(0, 0.5, (4, 4)).astype("float32")


def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def nested_with_a_break(n):
    total = tf.constant(0)
    for i in range(n):
        for j in range(i):
            if i * j > 20:
                break
            total += i * j
    return total


def list_that_grows_sometimes(n):
    found = [tf.constant(-1)]
    for i in tf.range(n):
        if i % 3:
            found.append(i * i)
    return tf.stack(found), found[-1]


def queue(n):
    recent, total = [], 0.0
    for i in range(n):
        recent.append((tf.cast(i, tf.float32), tf.fill([2], i)))
        if len(recent) > 3:
            recent.pop(0)
        for weight, pair in reversed(recent):
            total += weight * tf.cast(pair[0], tf.float32)
    return total


def stack_that_shrinks(n):
    pending, visits = [n], 0
    while pending:
        item = pending.pop()
        visits += 1
        if item > 1:
            pending.append(item // 2)
            pending.append(item // 3)
    return visits


def growing_tensor(n):
    history = tf.zeros([2, 1], tf.int32)
    for i in range(n):
        history = tf.concat([history[::-1], tf.fill([2, 1], i)], axis=1)
    return history[:, 1:], history[0, -1]


def tensor_array(n):
    squares = tf.TensorArray(tf.int32, size=2, dynamic_size=True)
    for i in tf.range(n):
        squares = squares.write(i, i * i)
    return squares.stack()


def value_from_the_last_iteration(n):
    previous, total = None, tf.zeros([3, 4])
    for i in range(n):
        row = tf.gather(XS, i % 6)
        if previous is not None:
            total += row * previous
        previous = row
    return total


def switch(n):
    return tf.switch_case(n % 4, [lambda: n + 1, lambda: n * n, lambda: collatz(n) + n])


def minibatches(n):
    flat, total = tf.constant(XS.reshape(72)), 0.0
    for i in range(n % 9):
        total += tf.reduce_max(flat[i * 8 : (i + 1) * 8])
    return total


@pytest.mark.parametrize(
    "function",
    [
        collatz,
        nested_with_a_break,
        list_that_grows_sometimes,
        queue,
        stack_that_shrinks,
        growing_tensor,
        tensor_array,
        value_from_the_last_iteration,
        switch,
        minibatches,
    ],
)
def test_counts(check, function):
    check(function, [[7], [2], [41], [12]])


def with_gradients(loss):
    def function(xs, w, n):
        with tf.GradientTape() as tape:
            tape.watch([xs, w])
            value = loss(xs, w, n)
        return value, tape.gradient(value, [xs, w])

    return function


def independent(xs, w, n):
    return tf.reduce_mean([tf.reduce_sum(tf.tanh(x @ w) ** 2) for x in xs])


def second_order(xs, w, n):
    total = 0.0
    for x in xs:
        with tf.GradientTape() as tape:
            tape.watch(w)
            inner = tf.reduce_sum(tf.sin(x @ w))
        total += tf.reduce_sum(x @ (w - 0.1 * tape.gradient(inner, w)))
    return total


def recurrent(xs, w, n):
    h, total = tf.zeros([3, 4]), 0.0
    for t in range(n):
        h = tf.tanh(xs[t] @ w + h @ w)
        total += tf.reduce_sum(tf.math.log(tf.abs(h @ w)))
    return total


def recurrent_outputs(xs, w, n):
    h, outputs = tf.zeros([3, 4]), []
    for x in xs:
        h = tf.tanh(x + h @ w)
        outputs.append(h @ w)
    return tf.reduce_sum(tf.stack(outputs)[::2] ** 2)


def branching(xs, w, n):
    h = xs[0]
    for t in range(n):
        h = tf.tanh(h @ w) if tf.reduce_sum(xs[t]) > 0 else h * xs[t]
    return tf.reduce_sum(h)


def nested(xs, w, n):
    h = xs[0]
    for t in range(n):
        for _ in range(t):
            h = tf.tanh(h @ w + xs[t])
    return tf.reduce_sum(h)


def unbounded(xs, w, n):
    h = tf.abs(xs[0]) + 0.1
    while tf.reduce_sum(h) < 20.0 * tf.cast(n, tf.float32):
        h += 0.2 * h @ tf.abs(w)
    return tf.reduce_mean(h)


@pytest.mark.parametrize(
    "loss", [independent, second_order, recurrent, recurrent_outputs, branching, nested, unbounded]
)
def test_gradients(check, loss):
    check(with_gradients(loss), [[XS, W, 6], [-XS, W, 3]], bad=[[XS, W, 7]])


def test_independent_iterations_leave_no_loop(check):
    executable = check(lambda xs, w: with_gradients(second_order)(xs, w, 0), [[XS, W]])
    assert " while(" not in executable.compiler_ir([tf.constant(XS), tf.constant(W)], "hlo")


def test_second_derivative_of_a_recurrence(check):
    """XLA finds an input of one of its loops unused, which a kernel must survive."""

    def function(x, n):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                power = x
                for _ in tf.range(n):
                    power = power @ x
            slope = inner.gradient(power, x)
        return slope, outer.gradient(slope, x)

    check(function, [[[[1.5]], 3]])


def test_a_loop_that_never_runs(check):
    check(growing_tensor, [[0], [3]])
    check(list_that_grows_sometimes, [[0], [3]])


def test_library_loops(check):
    def function(xs):
        sums = tf.scan(lambda total, x: total + x @ W, xs)
        return sums, tf.map_fn(tf.reduce_sum, sums), tf.foldl(tf.multiply, xs)

    check(function, [[XS]])


def test_an_index_out_of_range_raises(check):
    def function(xs, n):
        total = 0.0
        for i in range(n):
            total += xs[i][1, -i]
        return total

    check(function, [[XS, 4], [XS, 5]], bad=[[XS, 6], [XS, 100]])


def test_a_failed_assertion_raises(check):
    def function(n):
        for i in range(n):
            assert i < 5, "too many"
        return n + 1

    check(function, [[5], [0]], bad=[[6]])
