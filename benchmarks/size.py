"""The first call of long and deep programs: its time, and how much the process grows. Each has a process of its own."""

import linecache
import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor


def consecutive(count):
    return [line for i in range(count) for line in (f"if x > {i % 5}: x -= 1", "else: x += 2")]


PROGRAMS = {
    "100 consecutive ifs": consecutive(100),
    "1,000 consecutive ifs": consecutive(1000),
    "200 elifs": ["if x < 0: x = -x", *(f"elif x < {i}: x *= {i}" for i in range(200))],
    "40 nested ifs": [" " * i + line for i in range(40) for line in (f"if x > -{i}:", " x += 1")],
    "range(100_000)": ["for _ in range(100_000): x = x * 0.5 + 1"],
}


def first_call(lines):
    import graphlift
    import tensorflow as tf

    source = ["def f(x):\n", *(f" {line}\n" for line in (*lines, "return x"))]
    name, namespace = f"<{len(source)} lines>", {}
    linecache.cache[name] = 0, None, source, name
    exec(compile("".join(source), name, "exec"), namespace)
    function, x = graphlift.function(namespace["f"]), tf.constant(150.5)
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    function(x)
    return time.perf_counter() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def measure(lines):
    first_call(consecutive(1))  # The first function of a process also loads graphlift and starts TensorFlow.
    return first_call(lines)


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, (seconds, mebibytes) in zip(PROGRAMS, pool.map(measure, PROGRAMS.values())):
            print(f"{name:24} {seconds:5.2f} s {mebibytes:5.0f} MiB", flush=True)
