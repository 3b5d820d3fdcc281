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


def case_untaken_branch_leaves_no_nan(function):
    @function
    def slope(v):
        with tf.GradientTape() as tape:
            tape.watch(v)
            length = tf.sqrt(tf.reduce_sum(v * v))
            y = tf.reduce_sum(v / length if length > 1 else v)
        return tape.gradient(y, v)

    return slope(floats(0, 0)), slope(floats(3, 4))


def case_loop_that_converges_exactly_leaves_no_nan(function):
    @function
    def slope(a):
        with tf.GradientTape() as tape:
            tape.watch(a)
            x, error = a, tf.constant(1.0)
            while error > 1e-9:
                new = (x + a / x) / 2
                x, error = new, tf.sqrt(tf.reduce_sum(tf.square(new - x)))
        return tape.gradient(x, a), error

    return slope(floats(4, 9))


def case_skipped_examples_leave_no_nan(function):
    w = tf.Variable([1.0, 2.0])

    @function
    def slope(xs, persistent):
        with tf.GradientTape(persistent) as tape:
            total = 0.0
            for x in xs:
                loss = tf.reduce_sum(tf.math.log(x * w) * w)
                if tf.math.is_finite(loss):
                    total += loss
        return tape.gradient(total, w)

    return [slope(tf.constant([[1.0, 2], [-1, 2], [0, 1], [3, 4]]), persistent) for persistent in (False, True)]


def case_result_that_an_outer_tape_ignores_leaves_no_nan(function):
    @function
    def f(v):
        return v * 2, tf.sqrt(v)

    v = floats(0, 1)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(v)
        doubled, root = f(v)
    return tape.gradient(doubled, v), tape.gradient(root, v)


def case_nan_that_eager_has_stays(function):
    @function
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.where(x > 0, tf.sqrt(x), 0.0)
            z = y * 2 if x[0] > 1 else y * 3
        return tape.gradient(z, x)

    return slope(floats(0, 0)), slope(floats(4, 0))


def case_second_derivative_at_a_minimum_under_a_branch(function):
    @function
    def curvature(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                wave = tf.sin(x)
                y = wave * wave if x < 1 else x
            slope = inner.gradient(y, x)
        return outer.gradient(slope, x)

    return curvature(tf.constant(0.0))


def hazard_outer_tape_told_to_watch(function):
    @function
    def f(tape, x):
        y = x * 2
        tape.watch(y)
        return y, y * y

    with tf.GradientTape() as tape:
        y, z = f(tape, floats(1))
    return tape.gradient(z, y)


def case_returned_argument_is_the_argument(function):
    @function
    def f(x):
        y = x * x
        return x, y, y

    x = floats(3)
    with tf.GradientTape() as tape:
        tape.watch(x)
        same, y, again = f(x)
    return same is x, y is again, tape.gradient(y, same)


def case_small_powers_and_their_gradients(function):
    @function
    def f(x, n):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = x**1 + x**2 + tf.pow(x, 3) + x**4
            slope = inner.gradient(y, x)
        with tf.GradientTape() as tape:
            tape.watch(x)
            z = x
            for _ in range(n):
                z = z**2 - z**3
        with tf.GradientTape() as tape_of_exponent:
            tape_of_exponent.watch(two := tf.constant(2.0))
            power = tf.abs(x[:2]) ** two
        return y, slope, outer.gradient(slope, x), tape.gradient(z, x), tape_of_exponent.gradient(power, two)

    return f(floats(-1.5, 2, 0, float("inf"), float("nan")), tf.constant(2))


def _slopes(function, score):
    """The gradient of `score(x, n)`, from a tape inside the call and from one outside it."""

    def slope(score, x, n):
        with tf.GradientTape() as tape:
            tape.watch(x)
            total = score(x, n)
        return tape.gradient(total, x)

    inside, outside = function(lambda x, n: slope(score, x, n)), function(score)
    calls = [(tf.constant(0.9, tf.float64), tf.constant(n)) for n in (3, 2, 1)]
    return [(inside(*call), slope(outside, *call)) for call in calls]


def case_gradient_of_a_loop_that_keeps_the_previous_value(function):
    def score(x, n):
        previous = x
        for _ in range(n):
            previous, x = x, x * x
        return x + previous

    return _slopes(function, score)


def case_gradient_of_a_loop_that_alternates(function):
    def score(x, n):
        total, held = x, None
        for step in range(n):
            if held is None:
                total, held = total * x * float(step + 1), step
            else:
                held = None
        return total

    return _slopes(function, score)


def case_custom_gradient_in_a_branch_closes_over_an_outer_tensor(function):
    @tf.custom_gradient
    def square(value):
        return value * value, lambda upstream: 3 * upstream * value

    def score(x, n):
        total = x
        for step in range(n):
            if step % 2:
                total += square(x)
        return total

    return _slopes(function, score)


def case_gradient_of_a_list_read_in_branches_and_sliced_in_a_loop(function):
    def score(x, n):
        history = [x * 3]
        for step in range(n):
            for turn in range(n):
                history = history[-2:]
                if (step + turn) % 2:
                    break
            if step > 1:
                break
            history.append(history[-1] * x)
        if n % 2:
            x = x * history[0]
        return x + sum(history)

    return _slopes(function, score)
