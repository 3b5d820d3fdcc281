"""Each program in fixtures/ converts to its expected source, and does what it does eagerly."""

import runpy
import sys

import numpy as np
import pytest
import tensorflow as tf
from graphlift.cli import main
from graphlift_transpiler.scaffold import all_code
from transpiler.goldens import FIXTURES, assert_matches_golden

every_program = pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.py")), ids=lambda path: path.stem)


@every_program
def test_generated_source(path, capsys):
    assert main(["dump", str(path)]) == 0
    source = capsys.readouterr().out
    compile(source, path.name, "exec")
    assert_matches_golden(source, path.with_suffix(".expected"))


@every_program
def test_agrees_with_eager(path, capsys):
    function, calls = load(path)
    for args in calls:
        expected, printed = outcome(function.python_function, args), capsys.readouterr().out
        if isinstance(expected, Exception):
            with pytest.raises(type(expected)):
                function(*args)
        else:
            assert_same(function(*args), expected)
        assert capsys.readouterr().out == printed


@every_program
def test_calls_reach_every_line(path):
    function, calls = load(path)
    code = function.python_function.__code__
    missed = {line for each in all_code(code) for _, _, line in each.co_lines() if line}

    def note_line(frame, event, argument):
        if frame.f_code.co_filename == code.co_filename:
            missed.discard(frame.f_lineno)
            return note_line

    previous = sys.gettrace()
    sys.settrace(note_line)
    try:
        for args in calls:
            outcome(function.python_function, args)
    finally:
        sys.settrace(previous)
    assert not missed


def load(path):
    program = runpy.run_path(str(path))
    (function,) = [value for value in program.values() if hasattr(value, "python_function")]
    tensors = [tuple(map(tf.constant, args)) for args in program.get("TENSORS", [])]
    return function, tensors + program.get("PYTHON", [])


def outcome(function, args):
    try:
        return function(*args)
    except (AssertionError, NameError, ValueError) as error:
        return error


def assert_same(actual, expected):
    tf.nest.assert_same_structure(actual, expected)
    for got, wanted in zip(tf.nest.flatten(actual), tf.nest.flatten(expected)):
        assert type(got) is type(wanted)
        if tf.is_tensor(wanted):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(got, wanted, rtol=1e-6)
        else:
            assert got == wanted
