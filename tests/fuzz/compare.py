"""Running one generated program eagerly and on each tier, and comparing everything that it does."""

import contextlib
import functools
import hashlib
import io
import linecache

import graphlift
import tensorflow as tf
from graphlift.execution.executable import compile_at_once

CALLS = [(0, 1, 0.5, [1, 3, 0], True), (3, 2, -1.0, [2, 2, 5], True), (2, 3, 2.0, [0, 1, 1], True)]

TIERS = {
    "plain": (functools.partial(graphlift.function, jit_compile=False), contextlib.nullcontext),
    "compiled": (graphlift.function, compile_at_once),
}


def load(source):
    filename = f"<generated {hashlib.sha1(source.encode()).hexdigest()}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {"__name__": "generated"}
    exec(compile(source, filename, "exec"), namespace)
    return namespace


def exactly(value):
    """A description that tells a Python number from a tensor, and one dtype from another."""
    if isinstance(value, tf.Tensor | tf.Variable):
        return value.dtype.name, value.numpy().tolist()
    if isinstance(value, dict):
        return {key: exactly(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [exactly(item) for item in value]
    if isinstance(value, BaseException):
        return type(value).__name__, exactly(value.args) if type(value).__name__ == "Oops" else None
    return type(value).__name__, value


def observe(source, decorate):
    """What each call returns or raises, prints, and leaves behind."""
    module = load(source)
    function = decorate(module["program"])
    if "around" in module:
        function = functools.partial(module["around"], function)
    for a, b, x, row, flag in CALLS:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                outcome = function(tf.constant(a), tf.constant(b), tf.constant(x, tf.float64), tf.constant(row), flag)
            except graphlift.GraphliftError:
                raise
            except Exception as error:
                outcome = error
        world = [module["log"], module["world"].value, module["total"], module["calls"]]
        yield exactly(outcome), printed.getvalue(), exactly(world)


def check(source):
    """Fail on any difference from eager. Return the refusal, if the program was refused."""
    expected = list(observe(source, lambda function: function))
    for tier, (decorate, context) in TIERS.items():
        try:
            with context():
                for call, (want, got) in enumerate(zip(expected, observe(source, decorate))):
                    assert got == want, f"call {call} on the {tier} tier:\n  eager {want}\n  got   {got}"
        except graphlift.GraphliftError as refusal:
            assert "<generated" in str(refusal), "a refusal names the user's line"
            return refusal
    return None
