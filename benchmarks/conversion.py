#!/usr/bin/env python
"""Time `graphlift.convert` against `tf.autograph.to_graph`, and show how the time grows with a function's length.

Every sample converts a function with a file and a name of its own, so no cache can answer.
"""

from harness import load, print_row  # isort: skip

import itertools
import statistics
import tempfile
import time
from pathlib import Path

import graphlift
import tensorflow as tf

SAMPLES = 5
# AutoGraph's time doubles with each further branch.
MOST_BRANCHES_FOR_AUTOGRAPH = 8

BODIES = {
    "arithmetic": """
    return x * n + 1
""",
    "while and if": """
    steps = 0
    while x != 1:
        if x % 2 == 0:
            x = x // 2
        else:
            x = 3 * x + 1
        steps += 1
    return steps
""",
    "nested jumps": """
    best = 0
    for i in range(n):
        for j in range(i):
            if x[i] < 0 or x[j] < 0:
                continue
            if x[i] + x[j] > 100:
                return i
            best = max(best, x[i] * x[j])
        if best > 50:
            break
    return best
""",
    "training step": """
    with n.tape() as tape:
        loss = n.loss(n.model(x["image"], training=True), x["label"])
        if n.decay:
            loss += n.decay * sum([n.norm(w) for w in n.weights])
    gradients = tape.gradient(loss, n.weights)
    for weight, gradient in zip(n.weights, gradients):
        weight.assign_sub(n.rate * gradient)
    return loss
""",
}
BRANCH = """
    if x > {0}:
        n = n + x
    else:
        n = n - {0}
"""

_serial_numbers = itertools.count()


def seconds_to_convert(convert, body, folder):
    times = []
    for number in itertools.islice(_serial_numbers, SAMPLES):
        path = folder / f"sample_{number}.py"
        path.write_text(f"def function_{number}(x, n):{body}")
        function = getattr(load(path), f"function_{number}")
        start = time.perf_counter()
        convert(function)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    branching = {count: "".join(map(BRANCH.format, range(count))) + "    return n\n" for count in (4, 8, 100, 1000)}
    cases = [(name, body, True) for name, body in BODIES.items()]
    cases += [(f"{count} branches", body, count <= MOST_BRANCHES_FOR_AUTOGRAPH) for count, body in branching.items()]
    ratios = []
    print_row("ms", ["autograph", "graphlift", "per line", "ratio"])
    with tempfile.TemporaryDirectory() as folder:
        for name, body, has_peer in cases:
            ours = seconds_to_convert(graphlift.convert, body, Path(folder))
            cells = ["-", f"{ours * 1e3:.2f}", f"{ours * 1e3 / len(body.splitlines()):.3f}", "-"]
            if has_peer:
                theirs = seconds_to_convert(tf.autograph.to_graph, body, Path(folder))
                ratios.append(theirs / ours)
                cells[0], cells[-1] = f"{theirs * 1e3:.2f}", f"{ratios[-1]:.1f}"
            print_row(name, cells)
    print(f"geometric mean {statistics.geometric_mean(ratios):.1f}x; worst {min(ratios):.1f}x")


if __name__ == "__main__":
    main()
