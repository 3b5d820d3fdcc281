"""A Hypothesis strategy for programs that pass floats round branches, loops and containers, and differentiate them.

Only integers decide the path, and results are rounded far above the rounding of any operation.
"""

from fuzz.programs import Writer, indented
from hypothesis import strategies as st

PRELUDE = """\
import tensorflow as tf

log, total, calls = [], 0, 0
weight = tf.Variable(0.5, dtype=tf.float64)


class world:
    value = 0


def rounded(values):
    return [tf.round(value * 2**20) for value in values]


def slopes(tape, target, x):
    return tape.gradient(target, [x, weight], unconnected_gradients="zero")


def score(a, b, x, row, flag):
    u, v, w, n, maybe, history, state = x, x * weight, tf.cos(x), 0, None, [x * 3], {"h": x + weight}
"""
RESULT = "    return u + 2 * v + 3 * w * state['h'] + sum(history) + (0 if maybe is None else maybe * u)\n"
INSIDE = """
def first(a, b, x, row, flag):
    with tf.GradientTape() as tape:
        tape.watch(x)
        z = score(a, b, x, row, flag)
    return [z, *slopes(tape, z, x)]


def program(*args):
    return rounded(first(*args))
"""
OUTSIDE = """
program = score


def around(function, a, b, x, row, flag):
    with tf.GradientTape() as tape:
        tape.watch(x)
        z = function(a, b, x, row, flag)
    return rounded([z, *slopes(tape, z, x)])
"""


class GradientWriter(Writer):
    TESTS = ["a > n", "b % 2", "flag", "n % 2", "maybe is None", "len(history) > 2", "row[n % 3] > 1"]
    ITERABLES = ["range(a + 1)", "tf.range(b)", "row", "range(2)"]
    SIMPLE = [
        "{target} = {number}",
        "{target} = {number}",
        "{target} = {number} * {number}",
        "{target} = tf.sin({number} * weight + {number})",
        "{target} = tf.tanh({number}) * float(n)",
        "{target}, {target} = {number}, tf.sin({number})",
        "u, v, w = v, w, u",
        "n += 1",
        "maybe = {number}",
        "maybe = None",
        "history.append({number})",
        "history[-1] = {number}",
        "history = history[-2:]",
    ]
    JUMPS = ["return {number} * {number}"]
    COMPOUND = [
        "if {test}:\n{block}",
        "if {test}:\n{block}\nelse:\n{block}",
        "for _ in {iterable}:\n{body}",
        "for n in range(b):\n{body}",
        "FUEL = 0\nwhile FUEL < a:\n    FUEL += 1\n{body}",
    ]

    def number(self):
        return self.pick(
            ["u", "v", "w", "x", "state['h']", "history[-1]", "history[0]", "(u if maybe is None else maybe)"]
        )

    def target(self):
        return self.pick(["u", "v", "w", "state['h']"])

    def test(self):
        return self.pick(self.TESTS)

    def block(self):
        # Values meet only if a block has several statements.
        return f"{super().block()}\n{indented(self.simple())}"


@st.composite
def gradient_programs(draw):
    writer = GradientWriter(draw, room=2)
    body = writer.fill(writer.COMPOUND[2:]) + "\n" + writer.statement()
    return PRELUDE + indented(body) + "\n" + RESULT + writer.pick([INSIDE, OUTSIDE])
