"""How much the process grows under each kind of churn: `python tests/tracing/memory.py [SCALE]`."""

import gc
import os
import sys
from pathlib import Path

import graphlift
import tensorflow as tf

X = tf.constant([1.0, 2.0])


def mebibytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def distinct_integers():
    scaled = graphlift.function(lambda x, n: x * n)
    return lambda step: scaled(X, step)


def distinct_integers_as_keys():
    keyed = graphlift.function(lambda x, n: {n: x + 1})
    return lambda step: keyed(X, step)


def distinct_shapes():
    total = graphlift.function(lambda x: tf.reduce_sum(x * 2))
    return lambda step: total(tf.ones(step + 1))


def create_call_drop():
    return lambda step: graphlift.function(lambda x: x + 1 if x[0] > 0 else x)(X)


def steady_calls():
    scaled = graphlift.function(lambda x, rate: x * rate)
    return lambda step: scaled(X, step / 7)


CHURNS = {
    distinct_integers: 2_000,
    distinct_integers_as_keys: 2_000,
    distinct_shapes: 5_000,
    create_call_drop: 1_000,
    steady_calls: 1_000_000,
}


def growth(churn, count):
    """The growth over the first half of `count` calls, and over the second."""
    call, sizes = churn(), [mebibytes()]
    for half in range(count // 2), range(count // 2, count):
        for step in half:
            call(step)
        sizes.append(mebibytes())
    return sizes[1] - sizes[0], sizes[2] - sizes[1]


if __name__ == "__main__":
    warm = graphlift.function(lambda x: x + 1)
    for _ in range(1000):
        warm(X)  # The first compile loads XLA.
    for churn, count in CHURNS.items():
        count = int(count * float(sys.argv[1] if sys.argv[1:] else 1))
        print(churn.__name__, count, *(f"{size:.1f}" for size in growth(churn, count)), flush=True)
