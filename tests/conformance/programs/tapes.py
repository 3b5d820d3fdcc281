"""Tapes that meet a tensor loop or the edge of the function in unusual ways."""

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def case_tape_entered_again_in_each_iteration(function):
    w = tf.Variable(1.5)

    @function
    def f(xs):
        tape, total = tf.GradientTape(), tf.constant(0.0)
        for x in xs:
            with tape:
                total += w * w * x
        return tape.gradient(total, w)

    return f(floats(1, 2, 3))


def case_persistent_tape_asked_in_a_loop(function):
    @function
    def f(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = tf.sin(x) * tf.reduce_sum(x)
            parts = [y[i] for i in tf.range(len(x))]
        return [tape.gradient(p, x) for p in parts]

    return f(floats(1, 2, 3))


def case_truncated_backpropagation_with_reset(function):
    w = tf.Variable(0.5)

    @function
    def f(xs):
        h, out = tf.constant(1.0), []
        with tf.GradientTape(persistent=True) as tape:
            for i, x in enumerate(xs):
                h = h * w + x
                if i % 2 == 1:
                    with tape.stop_recording():
                        out.append(tape.gradient(h, w))
                    tape.reset()
        return out

    return f(floats(1, 2, 3, 4))


def hazard_tape_passed_as_an_argument(function):
    w = tf.Variable(2.0)

    @function
    def apply(tape, loss):
        w.assign_sub(0.1 * tape.gradient(loss, w))

    for _ in range(3):
        with tf.GradientTape() as tape:
            loss = w * w
        apply(tape, loss)
    return w


def hazard_tape_returned_to_the_caller(function):
    w = tf.Variable(2.0)

    @function
    def forward(x):
        with tf.GradientTape() as tape:
            loss = w * w * x
        return loss, tape

    out = []
    for x in floats(1, 2):
        loss, tape = forward(x)
        out.append(tape.gradient(loss, w))
    return out


def case_custom_gradient_reuses_its_random_mask(function):
    @tf.custom_gradient
    def noisy(x):
        mask = tf.cast(tf.random.uniform(x.shape) > 0.5, x.dtype)
        return x * mask, lambda g: g * mask

    @function
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x
            for _ in tf.range(2):
                y = noisy(y)
        return tf.reduce_all(tape.gradient(y, x) == y)

    return f(tf.ones([20])), f(tf.ones([20]))


def case_branch_while_recording_is_stopped(function):
    a, b = tf.Variable(2.0), tf.Variable(3.0)

    @function
    def slope(x):
        with tf.GradientTape() as tape:
            with tape.stop_recording():
                k = b * a if x > 0 else b
            y = a * x * k
        return tape.gradient(y, a)

    return slope(tf.constant(1.0))


def case_moving_average_starts_from_the_assigned_value(function):
    weight, averages = tf.Variable(1.0), tf.train.ExponentialMovingAverage(0.5)

    @function
    def step():
        weight.assign_add(1.0)
        averages.apply([weight])
        return averages.average(weight) + 0

    return [step() for _ in range(3)]
