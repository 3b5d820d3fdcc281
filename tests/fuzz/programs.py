"""A Hypothesis strategy for programs that mix control flow, containers, effects and kinds of number.

Every float is a small multiple of a power of two, so no rounding can send two runs down different paths.
"""

from hypothesis import strategies as st

PRELUDE = """\
import contextlib
import types

import tensorflow as tf


class Oops(Exception):
    pass


class Box:
    def __init__(self, value):
        self.value = value

    def bump(self, amount):
        if amount > 1:
            self.value = (self.value + amount) % 7
        return self.value


@contextlib.contextmanager
def noted(name):
    log.append(name)
    try:
        yield
    finally:
        log.append("end")


def checked(value):
    if value % 4 == 3:
        raise Oops(value)
    return value + 1


def used(value):
    # The contract lets an operation whose result nobody uses go, along with its error.
    total.assign_add(value % 1)
    return value


def upto(limit):
    k = 0
    while k < limit:
        if k != 1:
            yield k
        k += 1


log, world, total, calls = [], Box(1), tf.Variable(0), 0
weight = tf.Variable(0.5, dtype=tf.float64)


def program(a, b, x, row, flag):
    global calls
    n, m, y, maybe, items, table, box = 0, 2, x, None, [], {"k": 1}, Box(0)

    def nudge(amount):
        nonlocal m
        m = (m + amount) % 5
        return m

    with tf.GradientTape() as tape:
        tape.watch(x)
"""
EPILOGUE = """\
        z = y * weight
    return a, b, n, m, y, maybe, items, table, box.value, tape.gradient(z, [x, weight], unconnected_gradients="zero")
"""

NUMBERS = ["a", "b", "n", "m", "0", "1", "2", "3", "len(items)", "table['k']", "box.value", "world.value", "calls"]
TARGETS = ["a", "b", "n", "m", "table['k']", "box.value", "world.value", "calls"]

# A field in braces is filled by the method of that name.
INTEGERS = [
    "({integer} + {integer})",
    "({integer} - {integer})",
    "({integer} * {integer} % 5)",
    "({integer} // 2)",
    "(6 // ({integer} + 1))",
    "({integer} if {test} else {integer})",
    "({integer} or {integer})",
    "min({integer}, {integer})",
    "int({integer})",
    "abs({integer})",
    "row[{integer} % 3]",
    "used(row[{integer} % 4])",
    "(5, 1, 4)[{integer} % 3]",
    "items[-1]",
    "sum(items)",
    "sum(k for k in row if k > {integer})",
    "(maybe if maybe is not None else {integer})",
    "checked({integer})",
    "nudge({integer})",
    "box.bump({integer})",
    "(total + 0)",
]
TESTS = [
    "{integer} < {integer}",
    "{integer} == {integer}",
    "a > {integer}",
    "b % 2",
    "flag",
    "items",
    "maybe is None",
    "y > 1",
    "0 < {integer} <= 2",
    "{integer} in (1, 3)",
    "not ({test})",
    "({test}) and ({test})",
    "({test}) or ({test})",
]
ITERABLES = ["range({integer} % 4)", "tf.range(a % 3)", "row", "range(2)", "(2, 0)", "list(items)", "upto(b % 4)"]
SIMPLE = [
    "{target} = {integer} % 7",
    "{target} += {integer} % 3",
    "a, b = b, a",
    "y = y * weight + x",
    "y = -y",
    "y = x * float({integer} % 3)",
    "maybe = {integer}",
    "maybe = None",
    "items.append({integer})",
    "items.append({integer})",
    "n = items.pop()",
    "items = items[1:]",
    "items = [k + 1 for k in items if k != {integer}]",
    "table['extra'] = {integer}",
    "box = Box({integer})",
    "total.assign_add({integer})",
    "total.assign({integer})",
    "log.append({integer})",
    "print('at', {integer})",
    'print(f"{{int({integer}):02d}}")',
    "assert {test}, 'failed'",
]
JUMPS = ["return {integer}", "return None, items", "raise Oops({integer})", "raise ValueError('no')"]
COMPOUND = [
    "if {test}:\n{block}",
    "if {test}:\n{block}\nelse:\n{block}",
    "if {test}:\n{block}\nelif {test}:\n{block}\nelse:\n{block}",
    "if {test}:\n    {jump}",
    "for n in {iterable}:\n{body}",
    "for _ in {iterable}:\n{body}\nelse:\n{block}",
    "for m, b in enumerate(row):\n{body}",
    "FUEL = 0\nwhile FUEL < 3 and ({test}):\n    FUEL += 1\n{body}",
    "try:\n{block}\nexcept Oops as error:\n    maybe = error.args[0]\n{block}",
    "try:\n{block}\nexcept (ValueError, IndexError, AssertionError):\n{block}\nelse:\n{block}",
    "try:\n{block}\nfinally:\n    {simple}",
    "with noted('begin'):\n{block}",
    "match {integer}:\n    case 0 | 2:\n        {simple}\n    case 1 if {test}:\n        {simple}",
]


def indented(text):
    return "\n".join(f"    {line}" for line in text.splitlines())


class Writer:
    """Fills in templates, each level with less room than the one before."""

    ITERABLES, SIMPLE, JUMPS, COMPOUND = ITERABLES, SIMPLE, JUMPS, COMPOUND

    def __init__(self, draw, room, in_loop=False):
        self.draw, self.room, self.in_loop = draw, room, in_loop

    def __getitem__(self, field):
        return getattr(self, field)()

    def pick(self, options):
        return options[self.draw(st.integers(0, len(options) - 1))]

    def fill(self, templates, room=None, in_loop=False):
        inner = type(self)(self.draw, self.room - 1 if room is None else room, self.in_loop or in_loop)
        return self.pick(templates).replace("FUEL", f"fuel{self.room}").format_map(inner)

    def integer(self):
        return self.fill(INTEGERS, room=0) if self.room > 0 and self.pick([0, 0, 1]) else self.pick(NUMBERS)

    def test(self):
        return self.fill(TESTS if self.room > 0 else TESTS[:-3], room=min(self.room - 1, 1))

    def target(self):
        return self.pick(TARGETS)

    def iterable(self):
        return self.fill(self.ITERABLES, room=0)

    def simple(self):
        return self.fill(self.SIMPLE, room=1)

    def jump(self):
        return self.fill(self.JUMPS + ["break", "continue"] * 3 * self.in_loop, room=1)

    def statement(self):
        return self.fill(self.COMPOUND) if self.room > 0 and self.pick([0, 1]) else self.simple()

    def block(self):
        statements = [self.statement() for _ in range(self.pick([1, 1, 2]))]
        if self.pick([0, 0, 0, 1]):
            statements.append(self.fill(["if {test}:\n    {jump}"], room=1))
        return indented("\n".join(statements))

    def body(self):
        return type(self)(self.draw, self.room, in_loop=True).block()


@st.composite
def programs(draw):
    writer = Writer(draw, room=3)
    statements = [writer.fill(COMPOUND), *(writer.statement() for _ in range(writer.pick([0, 1])))]
    return PRELUDE + indented(indented("\n".join(statements))) + "\n" + EPILOGUE
