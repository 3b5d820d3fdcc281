"""Long and deep programs work, and past the limits they are refused."""

import graphlift
import pytest
import tensorflow as tf
from fuzz.compare import load


def define(lines):
    return load("def f(x):\n" + "".join(f" {line}\n" for line in lines))["f"]


def operations(function, x):
    graph = function.get_concrete_function(x).graph
    return len(graph.get_operations()) + sum(len(f.node_def) for f in graph.as_graph_def().library.function)


def consecutive(count):
    return [*(line for i in range(count) for line in (f"if x > {i % 5}: x -= 1", "else: x += 2")), "return x"]


PROGRAMS = {
    "100 ifs": consecutive(100),
    "200 elifs": ["if x < 0: y = x", *(f"elif x < {i}: y = x * {i}" for i in range(200)), "else: y = -x", "return y"],
    "40 deep": [*(" " * i + line for i in range(40) for line in (f"if x > -{i}:", " x += 1")), "return x"],
    "12 loops deep": [*(" " * i + "for _ in range(int(x > 0)):" for i in range(12)), " " * 12 + "x += 1", "return x"],
    "long range": ["for _ in range(100_000): x = x * 0.5 + 1", "return x"],
    "long while": ["i = 0", "while i < 10_000: x, i = x * 0.5 + 1, i + 1", "return x"],
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_matches_eager(name):
    f, x = define(PROGRAMS[name]), tf.constant(150.5)
    assert graphlift.function(f)(x) == f(x)


def test_the_graph_grows_linearly():
    small, large = (operations(graphlift.function(define(consecutive(n))), tf.constant(1.0)) for n in (10, 40))
    assert large <= 4 * small


def test_a_long_python_loop_is_rolled():
    assert operations(graphlift.function(define(PROGRAMS["long range"])), tf.constant(1.0)) < 50


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["s = ''", "for _ in range(10**6): x, s = x + len(s), s + 'a'"], "unrolling this loop"),
        (["return f(x - 1) + f(x - 2) if x > 0 else x"], "calls itself to a depth that a tensor decides"),
        (["return f(x)"], "recursion here is too deep"),
        ([f"if x < -{i}: return {i}" for i in range(300)], "nested more than 256 deep"),
    ],
)
def test_past_a_limit(lines, message):
    with pytest.raises(graphlift.LimitError, match=message):
        graphlift.function(define(lines))(tf.constant(3.0))
