"""Programs that ask whether two tensors are one, or rely on an object staying what it was."""

import threading

import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def case_which_tensor_was_chosen(function):
    @function
    def f(a, b):
        best = a if tf.reduce_sum(a) > tf.reduce_sum(b) else b
        return 0 if best is a else 1

    return f(floats(2), floats(1)), f(floats(1), floats(2))


def case_all_but_the_largest(function):
    @function
    def f(a, b, c):
        xs = [a, b, c]
        best = max(xs, key=tf.norm)
        return tf.add_n([x for x in xs if x is not best])

    return f(floats(2), floats(1), floats(0)), f(floats(1), floats(2), floats(5))


def case_tensor_left_alone_by_a_branch(function):
    @function
    def f(x):
        y = x
        if tf.norm(x) > 1:
            y = x / tf.norm(x)
        if y is not x:
            print("clipped")
        return y

    return f(floats(0.5)), f(floats(3))


def case_large_tensor_through_two_branches(function):
    @function
    def f(a, b):
        y = a
        if a[0] > 0:
            y = b
        if a[0] > 1:
            y = y * 2
        for _ in tf.range(2):
            z = y + 1
            if z is y:
                print("no")
        return y is a, y is b, y is not None

    return [f(tf.ones(5000) * v, tf.ones(5000)) for v in (-1, 1, 2)]


def hazard_tensor_left_alone_by_a_loop(function):
    @function
    def f(x):
        y = x
        while tf.norm(y) > 1:
            y = y / 2
        return y is x

    return f(floats(0.5)), f(floats(3))


def case_attribute_appears_on_a_library_object(function):
    t = threading.local()
    t.k = 1.0

    @function
    def f(x):
        t.calls = getattr(t, "calls", 0) + 1
        return x * t.k

    o = [f(floats(1))]
    t.k = 4.0
    return o + [f(floats(1)), t.calls]


def case_class_and_methods_are_replaced(function):
    class A:
        def g(self, x):
            return x + 1

    class B(A):
        def g(self, x):
            return x + 2

    a = A()

    @function
    def f(x):
        return a.g(x)

    o = [f(floats(1))]
    a.__class__ = B
    o.append(f(floats(1)))
    B.g = lambda s, x: x * 9
    o.append(f(floats(1)))
    a.g = lambda x: x * 0
    return o + [f(floats(1))]


def case_code_and_defaults_are_replaced(function):
    def g(x, k=1):
        return x + k

    def h(x, k=1):
        return x - k

    @function
    def f(x):
        return g(x)

    o = [f(floats(1))]
    g.__defaults__ = (5,)
    o.append(f(floats(1)))
    g.__code__ = h.__code__
    return o + [f(floats(1))]
