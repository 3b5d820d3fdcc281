"""Programs that hand functions to TensorFlow, or patch what a library does."""

import collections
import io
import math
import random
import time
from unittest import mock

import tensorflow as tf
from tqdm.auto import tqdm, trange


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
        alone = tf.while_loop(lambda i: i < 3, lambda i: [i + 1], [0])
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


def case_count_given_to_a_tf_function(function):
    @tf.function
    def g(x, n):
        return x * n

    @function
    def f(xs):
        c = 0
        for x in xs:
            if x > 0:
                c += 1
        return g(xs, c)

    return f(floats(1, -2, 3))


def hazard_py_function_closes_over_a_tensor(function):
    @function
    def f(x):
        y = x * 2
        return tf.py_function(lambda a: a + y.numpy().sum(), [x], tf.float32)

    return f(floats(1, 2)), f(floats(3, 4))


def case_clip_a_grown_list(function):
    @function
    def f(xs):
        keep = [x for x in xs if x[0] > 0]
        c, n = tf.clip_by_global_norm(keep, 1.0)
        return c, n, tf.linalg.global_norm(keep)

    return f(tf.constant([[3.0, 1], [-1, 0], [1, 1]]))


def case_join_a_grown_list(function):
    @function
    def f(ws):
        return tf.strings.join([w for w in ws if tf.strings.length(w) > 1], " ")

    return f(tf.constant(["a", "bb", "cc"]))


def case_scan_prints_and_branches(function):
    @function
    def f(x):
        def g(a, v):
            print(a)
            if v < 0:
                return a
            return a + v

        return tf.scan(g, x), tf.foldl(g, x)

    return f(floats(1, -2, 3))


def case_switch_and_case_have_effects(function):
    n = [0]

    @function
    def f(i, x):
        def a():
            n[0] += 1
            return x + 1

        def b():
            print("b")
            return x * 2

        return tf.switch_case(i, [a, b]), tf.case([(x > 1, a)], default=b)

    return f(tf.constant(0), tf.constant(1.0)), f(tf.constant(1), tf.constant(2.0)), n


def hazard_map_fn_writes(function):
    seen = []

    @function
    def f(x):
        def g(v):
            seen.append(v)
            return v * 2

        return tf.map_fn(g, x)

    return f(floats(1, 2)), seen


def case_progress_bar_left_early(function):
    w = tf.Variable(5.0)

    @function
    def f():
        for i in trange(20, disable=True):
            w.assign(w * 0.5)
            if w < 0.1:
                break
        return i

    return f(), f(), w


def case_progress_bar_shows_the_loss(function):
    buf = io.StringIO()

    @function
    def f(ds):
        t = 0.0
        bar = tqdm(ds, file=buf, mininterval=0)
        for x in bar:
            t += x
            bar.set_postfix(loss=float(t))
        return t

    ds = tf.data.Dataset.from_tensor_slices(floats(1, 2, 3))
    return f(ds), f(ds), buf.getvalue().count("loss=6") >= 2


def case_progress_bars_of_each_kind(function):
    out = io.StringIO()

    @function
    def f(xs, n):
        t = 0.0
        with tqdm(xs, desc="a", file=out) as bar:
            for x in bar:
                t += x
                bar.set_description(f"t={float(t):.1f}")
        for i, x in enumerate(tqdm([1.0, 2.0], file=out)):
            t += x * i
        for i in trange(n, file=out):
            t += 1
        with tqdm(total=3, file=out) as b:
            for x in xs:
                b.update(1)
        return t

    return f(floats(1, 2, 3), tf.constant(2)), f(floats(1, 2, 4), tf.constant(3)), out.getvalue().count("t=7.0") > 0


def case_while_loop_with_named_tuples(function):
    S = collections.namedtuple("S", "i x")

    @function
    def f(n):
        r = tf.while_loop(lambda i, x: i < n, lambda i, x: S(i + 1, x * 2), S(tf.constant(0), floats(1)))
        (s,) = tf.while_loop(lambda s: s.i < n, lambda s: [S(s.i + 1, s.x * 2)], [S(tf.constant(0), floats(1))])
        return r.x, s.x, type(r).__name__

    return f(tf.constant(3)), f(tf.constant(0))


def case_while_loop_gradient(function):
    w = tf.Variable(1.5)

    @function
    def f(n):
        with tf.GradientTape() as t:
            _, y = tf.while_loop(lambda i, y: i < n, lambda i, y: (i + 1, y * w), (0, 1.0))
        return y, t.gradient(y, w)

    return f(tf.constant(3))


def case_while_loop_in_a_dataset(function):
    @function
    def f(x):
        return tf.while_loop(lambda v: v < 10, lambda v: [v * 2], [x])[0]

    return list(tf.data.Dataset.range(1, 4).map(f))


def case_assertions_are_caught(function):
    total, failures = tf.Variable(0), []

    @function
    def add(x):
        try:
            tf.debugging.assert_positive(x)
            tf.debugging.assert_less(x, y=5, message="too large")
            total.assign_add(x)
        except tf.errors.InvalidArgumentError as error:
            failures.append("too large" in error.message)

    for x in 1, 0, 7, 2:
        add(tf.constant(x))
    return total, failures


def case_patched_builtins(function):
    @function
    def f(x):
        print("size", round(2.4))
        return x * round(2.4)

    out = [f(floats(1))]
    with mock.patch("builtins.round", math.ceil):
        out.append(f(floats(1)))
    with mock.patch("builtins.print") as printing:
        out += [f(floats(1)), f(floats(1))]
    return out + [f(floats(1))], [call.args for call in printing.call_args_list]


def case_a_global_comes_to_hide_a_builtin(function):
    @function
    def f(x):
        return x * max(1, 2)

    out = [f(floats(1))]
    with mock.patch.dict(globals(), max=min):
        out.append(f(floats(1)))
    return out + [f(floats(1))]


def case_a_global_is_defined_after_the_first_call(function):
    @function
    def f(x):
        return x * LATE if x[0] > 0 else x  # noqa: F821

    out = [f(floats(-1))]
    with mock.patch.dict(globals(), LATE=3.0):
        return out + [f(floats(1))]
