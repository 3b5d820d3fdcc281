"""What the benchmarks share: contenders, timing, fresh processes, and comparing results with eager's."""

import functools
import importlib.util
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

ROUNDS, ROUND_SECONDS = 7, 0.08

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def undecorated(fn=None, **options):
    return undecorated if fn is None else fn


def decorator(contender):
    import tensorflow as tf

    if contender == "graphlift":
        import graphlift

        return graphlift.function
    return {"eager": undecorated, "tf": tf.function, "tf-xla": functools.partial(tf.function, jit_compile=True)}[
        contender
    ]


def load(path):
    """A new module each time, so that contenders share no state and no cache."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def arrays(result):
    """Copies of the leaves of a result."""
    import numpy as np
    import tensorflow as tf

    return [np.array(leaf) for leaf in tf.nest.flatten(result, expand_composites=True)]


def agree(wanted, found):
    """Whether two lists of arrays are the same, but for the rounding that builds up over a workload."""
    import numpy as np

    def same(a, b):
        if a.shape != b.shape or a.dtype != b.dtype:
            return False
        return np.allclose(a, b, 2e-3, 2e-4, equal_nan=True) if a.dtype.kind in "fc" else np.array_equal(a, b)

    return len(wanted) == len(found) and all(map(same, wanted, found))


def seconds_per_call(call, seconds):
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return elapsed / calls


def warm_up(call, calls=100, seconds=1.0):
    for _ in range(calls):
        call()
    seconds_per_call(call, seconds)


def medians(calls):
    """Seconds for each of the named calls. The rounds are interleaved, so that drift hits all alike."""
    rounds = [{name: seconds_per_call(call, ROUND_SECONDS) for name, call in calls.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def in_new_process(job, *args):
    """The result of `job` in a process that has only imported TensorFlow, or None if it fails."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tensorflow"])
    with ProcessPoolExecutor(1, context) as pool:
        try:
            return pool.submit(job, *args).result()
        except Exception as error:
            print(f"{args}: {error!r}", file=sys.stderr)


def print_row(label, cells):
    print(f"{label:26}" + "".join(f"{cell:>11}" for cell in cells), flush=True)
