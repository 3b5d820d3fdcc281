#!/usr/bin/env python
"""Measure a train step of a 100-layer Keras model: its time, the share of it spent on guards, and peak memory."""

import argparse
import resource
import sys
import time

from harness import decorator, in_new_process, medians, print_row, warm_up

CONTENDERS = ["tf", "tf-xla", "graphlift"]
LAYERS, WIDTH, BATCH = 100, 64, 32


def train_step(function):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([WIDTH]), *(keras.layers.Dense(WIDTH, "tanh") for _ in range(LAYERS))])
    optimizer = keras.optimizers.Adam()
    optimizer.build(model.trainable_variables)

    @function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x, training=True) - y))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    return step, (tf.random.normal([BATCH, WIDTH]), tf.random.normal([BATCH, WIDTH]))


def measure(contender, seconds):
    step, arguments = train_step(decorator(contender))
    start = time.perf_counter()
    step(*arguments)
    first = time.perf_counter() - start
    calls = {"call": lambda: step(*arguments)}
    warm_up(calls["call"], seconds=seconds if contender == "graphlift" else 1)
    if contender == "graphlift":
        from graphlift.api.dispatcher import find

        # Finding the trace checks every guard, and runs nothing.
        calls["guards"] = lambda: find(step._dispatcher.traces, arguments, [])
        assert calls["guards"]() is not None
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return medians(calls) | {"first": first, "peak": peak}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of warm-up; graphlift compiles this model after 45")
    seconds = parser.parse_args().seconds
    results = {contender: in_new_process(measure, contender, seconds) for contender in CONTENDERS}
    print_row("", ["first, s", "call, ms", "guards", "peak, MiB", "peak / tf"])
    for contender, found in results.items():
        if found:
            share = f"{found['guards'] / found['call']:.1%}" if "guards" in found else "-"
            times = [f"{found['first']:.2f}", f"{found['call'] * 1e3:.2f}", share]
            print_row(contender, [*times, found["peak"] >> 20, f"{found['peak'] / results['tf']['peak']:.2f}"])


if __name__ == "__main__":
    main()
