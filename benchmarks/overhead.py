#!/usr/bin/env python
"""Time calls of a function that does next to nothing, in each way of calling it. Guards are included."""

from harness import agree, arrays, decorator, medians, print_row, warm_up  # isort: skip

import numpy as np
import tensorflow as tf

CONTENDERS = ["tf", "tf-xla", "graphlift"]


def affine(x, y):
    return x * y + 1


def positional(function):
    f, x, y = function(affine), tf.constant(2.0), tf.constant(3.0)
    return lambda: f(x, y)


def method(function):
    class Model:
        @function
        def affine(self, x, y):
            return x * y + 1

    model, x, y = Model(), tf.constant(2.0), tf.constant(3.0)
    return lambda: model.affine(x, y)


def keywords(function):
    f, x, y = function(affine), tf.constant(2.0), tf.constant(3.0)
    return lambda: f(x=x, y=y)


def dict_of_20_tensors(function):
    @function
    def f(features):
        return features["0"] * features["19"] + 1

    features = {str(i): tf.constant(float(i)) for i in range(20)}
    return lambda: f(features)


def numpy_inputs(function):
    f, x, y = function(affine), np.full(4, 2, np.float32), np.full(4, 3, np.float32)
    return lambda: f(x, y)


def under_a_tape(function):
    f, x, y = function(affine), tf.constant(2.0), tf.constant(3.0)

    def call():
        with tf.GradientTape() as tape:
            tape.watch(x)
            return f(x, y)

    return call


FORMS = [positional, method, keywords, dict_of_20_tensors, numpy_inputs, under_a_tape]


def main():
    print_row("microseconds a call", [*CONTENDERS, "x tf", "x best tf"])
    for form in FORMS:
        calls = {contender: form(decorator(contender)) for contender in CONTENDERS}
        wanted = arrays(form(decorator("eager"))())
        for contender, call in calls.items():
            warm_up(call)
            assert agree(wanted, arrays(call())), f"{contender} differs from eager"
        times = medians(calls)
        ratios = [peer / times["graphlift"] for peer in (times["tf"], min(times["tf"], times["tf-xla"]))]
        cells = [f"{times[contender] * 1e6:.1f}" for contender in CONTENDERS]
        print_row(form.__name__.replace("_", " "), cells + [f"{ratio:.1f}" for ratio in ratios])


if __name__ == "__main__":
    main()
