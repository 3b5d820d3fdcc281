#!/usr/bin/env python
"""Time the workloads under graphlift and under its peers, side by side.

graphlift gets each workload's `natural` form and no options. tf.function gets the `tuned`
form, with and without XLA. JAX, where installed, gets `with_jax`. A contender whose results
differ from eager's gets no time. Ratios are peer time over graphlift's: above 1 is ahead.
"""

import argparse
import statistics
import sys
import time
from pathlib import Path

from harness import agree, arrays, decorator, in_new_process, load, medians, print_row, undecorated, warm_up

CONTENDERS = ["tf", "tf-xla", "jax", "graphlift"]
PEERS = ["tf", "best tf", "jax"]
CALL_COUNTS = [1, 10, 100, 10_000]


def build(path, contender, size):
    workload = load(path)
    if contender == "jax":
        return workload.with_jax(size)
    form = workload.natural if contender == "graphlift" else workload.tuned
    return form(decorator(contender), size)


def failed(path, contender, error):
    """Peers are expected to refuse some workloads. graphlift is not."""
    if contender == "graphlift":
        print(f"{path.stem}: {error!r}", file=sys.stderr)
    return "-"


def steady(path, size):
    """Median seconds a call for each contender."""
    eager = load(path).natural(undecorated, size)
    wanted = [arrays(eager()) for _ in range(3)]
    is_stateless = agree(wanted[0], wanted[1]) and agree(wanted[0], wanted[2])
    calls, times = {}, {}
    for contender in CONTENDERS:
        try:
            call = build(path, contender, size)
            is_right = all([agree(results, arrays(call())) for results in wanted])
            warm_up(call)
            if is_right and (not is_stateless or agree(wanted[0], arrays(call()))):
                calls[contender] = call
            else:
                times[contender] = "wrong"
        except Exception as error:
            times[contender] = failed(path, contender, error)
    return times | medians(calls)


def totals(path, size, contender, counts, patience):
    """Seconds until each count of calls is done, in a process where only TensorFlow itself is warm.

    A count that is not reached in `patience` seconds is extrapolated from the later half of the calls made.
    """
    import tensorflow as tf

    tf.ones(1) + 1
    try:
        call = build(path, contender, size)
        ends, start = [], time.perf_counter()
        while len(ends) < counts[-1] and (len(ends) < 100 or ends[-1] < patience):
            call()
            ends.append(time.perf_counter() - start)
    except Exception as error:
        return [failed(path, contender, error)] * len(counts)
    half = len(ends) // 2
    pace = (ends[-1] - ends[half - 1]) / (len(ends) - half)
    return [ends[count - 1] if count <= len(ends) else ends[-1] + pace * (count - len(ends)) for count in counts]


def report(title, rows):
    """Print each workload's times as they come, and return graphlift's ratios to the faster tf.function."""
    ratios, count = {peer: [] for peer in PEERS}, 0
    print_row(title, [*CONTENDERS, *(f"x {peer}" for peer in PEERS)])
    for path, times in rows:
        count += 1
        timed = {contender: t for contender, t in times.items() if isinstance(t, float)}
        if tf_times := [timed[contender] for contender in ("tf", "tf-xla") if contender in timed]:
            timed["best tf"] = min(tf_times)
        cells = [f"{timed[c] * 1e3:.3f}" if c in timed else times.get(c) or "-" for c in CONTENDERS]
        for peer, found in ratios.items():
            if peer in timed and "graphlift" in timed:
                found.append(timed[peer] / timed["graphlift"])
                cells.append(f"{found[-1]:.2f}")
            else:
                cells.append("-")
        print_row(path.stem, cells)
    best = ratios["best tf"]
    means = ", ".join(f"{statistics.geometric_mean(found):.2f}x {peer}" for peer, found in ratios.items() if found)
    print(f"graphlift ran {len(best)}/{count}" + (f"; geometric mean {means}; worst {min(best):.2f}x" if best else ""))
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[Path(__file__).parent / "workloads"])
    parser.add_argument("--size", choices=["small", "large"], default="small")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--first", action="store_true", help="time the first call, not the steady state")
    mode.add_argument("--totals", action="store_true", help="time the first 1, 10, 100 and 10,000 calls")
    parser.add_argument("--patience", type=float, default=10, help="seconds after which --totals extrapolates")
    parser.add_argument("--need", type=float, default=0, help="least mean ratio to the faster tf.function")
    args = parser.parse_args()
    files = [file for path in args.paths for file in (sorted(path.glob("*.py")) if path.is_dir() else [path])]

    def cold(path, counts):
        found = {c: in_new_process(totals, path, args.size, c, counts, args.patience) for c in CONTENDERS}
        return [{c: times[i] for c, times in found.items() if times} for i in range(len(counts))]

    if args.totals:
        measured = {path: cold(path, CALL_COUNTS) for path in files}
        for i, count in enumerate(CALL_COUNTS):
            best = report(f"ms until call {count:,} ends", ((path, times[i]) for path, times in measured.items()))
    elif args.first:
        best = report("ms for the first call", ((path, cold(path, [1])[0]) for path in files))
    else:
        best = report("ms a call", ((path, in_new_process(steady, path, args.size) or {}) for path in files))
    sys.exit(1 if args.need and (len(best) < len(files) or statistics.geometric_mean(best) < args.need) else 0)


if __name__ == "__main__":
    main()
