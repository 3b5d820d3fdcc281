"""What a user sees of a failure, and of a pause in pdb."""

import io
import pdb
import re
import runpy
import sys
import traceback

import graphlift
import pytest
import tensorflow as tf


def pick(xs, i):
    return tf.gather(xs, i)


def kernel_fails(xs, i):
    total = xs[0]
    for k in tf.range(3):
        if k < 1:
            total += pick(xs, 0 * i)
        else:
            total += pick(xs, i)
    return total


def raises_in_a_branch(xs, i, depth=2):
    if depth:
        return raises_in_a_branch(xs, i, depth - 1)
    if i > 1:
        raise KeyError("too large")


def python_fails(xs, i):
    for name in "ab":
        if name == "b":
            return {}[name]


def kernel_fails_after_printing(xs, i):
    print("before")
    return pick(xs, i)


def failure(function):
    with pytest.raises(Exception) as caught:
        function(tf.ones(2), tf.constant(5))
    return caught.value


def places(error):
    return [(frame.filename, frame.name, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("function", [kernel_fails, raises_in_a_branch, python_fails])
def test_the_frames_are_those_of_eager_code(function, jit_compile):
    eager, staged = failure(function), graphlift.function(function, jit_compile=jit_compile)
    for _ in range(4):  # Later calls run an optimised graph.
        error = failure(staged)
        assert type(error) is type(eager)
        assert places(error) == [place for place in places(eager) if place[0] == __file__]


@pytest.mark.parametrize("function", [kernel_fails, kernel_fails_after_printing])
def test_a_kernels_message_gains_the_line(function):
    line = pick.__code__.co_firstlineno + 1
    error = failure(graphlift.function(function))
    assert "".join(traceback.format_tb(error.__traceback__)).endswith("    return tf.gather(xs, i)\n")
    assert error.message == (
        f'indices = 5 is not in [0, 2) [Op:GatherV2]\n  File "{__file__}", line {line}\n    return tf.gather(xs, i)'
    )


def test_a_kernel_that_fails_under_a_tape():
    staged, xs = graphlift.function(kernel_fails), tf.ones(2)
    with tf.GradientTape() as tape, pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tape.watch(xs)
        staged(xs, tf.constant(5))
    assert places(caught.value)[1:] == places(failure(staged))[1:]


def test_a_refusal_shows_only_the_users_frames(monkeypatch):
    def creates(xs, i):
        if i > 0:
            tf.Variable(0)

    staged = graphlift.function(creates)
    staged(tf.ones(2), tf.constant(5))
    assert not any("graphlift" in place[0].rpartition("runtime")[2] for place in places(failure(staged)))
    monkeypatch.setenv("GRAPHLIFT_TRACEBACK", "full")
    assert any(place[0].endswith("tracer.py") for place in places(failure(staged)))


def test_a_tensor_from_another_graph_is_refused_at_its_line():
    def mixes(xs, i):
        with tf.Graph().as_default():
            foreign = tf.constant(1.0) + 1
        return xs + foreign

    error = failure(graphlift.function(mixes))
    assert type(error) is graphlift.WrongGraphError and "return xs + foreign" in str(error)


def test_operations_are_named_for_their_lines():
    graph = graphlift.function(pick).get_concrete_function(tf.ones(2), tf.constant(0)).graph
    assert f"pick_line{pick.__code__.co_firstlineno + 1}/GatherV2" in [op.name for op in graph.get_operations()]


def test_code_without_source():
    namespace = {}
    exec("def double(x):\n    return x * 2\ndef relu(x):\n    return x if x > 0 else -x", namespace)
    assert graphlift.function(namespace["double"])(tf.constant(2)) == 4
    with pytest.raises(graphlift.SourceError, match="branches or loops on a tensor.*source"):
        graphlift.function(namespace["relu"])(tf.constant(2))


def double(v):
    return v * 2


def paused(x, n):
    breakpoint()
    for k in range(n):
        if x > 1:
            x = double(x)
        elif n > 5:
            pass
        else:
            x = x - 1
    return x


@pytest.mark.parametrize(
    ("commands", "stops"),
    [
        ("n n n n n n", ["for k", "if x", "x = double", "elif n", "x = x", "return x", "def paused"]),
        ("n n s s", ["for k", "if x", "x = double", "def double", "return v"]),
        ("n n s s up", ["for k", "if x", "x = double", "def double", "return v", "x = double"]),
    ],
)
def test_breakpoint_steps_through_the_users_lines(commands, stops, monkeypatch, capsys):
    monkeypatch.setattr(pdb, "set_trace", runpy.run_path(pdb.__file__, run_name="pdb")["set_trace"])  # Not pytest's.
    monkeypatch.delenv("PYTHONBREAKPOINT", raising=False)
    # From 3.13 on, the first stop is on `breakpoint()` itself.
    typed = ["n"] * (sys.version_info >= (3, 13)) + commands.split()
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join([*typed, "c\n"])))
    assert graphlift.function(paused)(tf.constant(2.0), 1) == 4
    shown = [line for line in re.findall(r"^-> (.*)", capsys.readouterr().out, re.MULTILINE) if line != "breakpoint()"]
    assert [line[: len(stop)] for line, stop in zip(shown, stops, strict=True)] == stops
    assert sys.breakpointhook is sys.__breakpointhook__
