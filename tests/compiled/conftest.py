import itertools

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution import budget, race
from graphlift.execution.executable import Executable, compile_at_once


@pytest.fixture
def executables(monkeypatch):
    """Every Executable made during the test, oldest first."""
    made, original = [], Executable.__init__

    def recording(self, *args):
        original(self, *args)
        made.append(self)

    monkeypatch.setattr(Executable, "__init__", recording)
    return made


def outcome(function, arguments):
    try:
        results = function(*(a if isinstance(a, tf.Variable) else tf.constant(a) for a in arguments))
    except (tf.errors.OpError, AssertionError, IndexError, ValueError) as error:
        return type(error)
    return [np.asarray(tf.convert_to_tensor(leaf)) for leaf in tf.nest.flatten(results)]


def assert_same(got, expected):
    if not isinstance(expected, list):
        assert isinstance(got, type) and issubclass(got, expected)
        return
    assert isinstance(got, list) and len(got) == len(expected)
    for a, b in zip(got, expected):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        if b.dtype == object:
            assert a.tolist() == b.tolist()
        else:
            np.testing.assert_allclose(a, b, rtol=2e-4, atol=2e-5)


@pytest.fixture
def check(executables):
    """Compares a function with eager on `good` inputs, which must run compiled, and on `bad`, which need not."""

    def check(function, good, bad=(), tier="compiled"):
        staged = graphlift.function(function)
        with compile_at_once():
            # The first round may outgrow the capacities that were guessed.
            for arguments in (*good, *bad):
                assert_same(outcome(staged, arguments), outcome(function, arguments))
            before = [executable.report() for executable in executables]
            for arguments in good:
                assert_same(outcome(staged, arguments), outcome(function, arguments))
        after = [executable.report() for executable in executables]
        assert after[-1].tier == tier, after[-1]
        assert [report.failed_speculations for report in after] == [report.failed_speculations for report in before]
        return executables[-1]

    return check


@pytest.fixture
def no_race(monkeypatch):
    """The compiled tier wins, however busy the machine is."""
    monkeypatch.setattr(race, "clock", itertools.count().__next__)


@pytest.fixture
def compiles(monkeypatch):
    """Counts the programs handed to XLA."""
    fresh = budget.Budget(100)
    monkeypatch.setattr(budget, "PROCESS", fresh)
    return lambda: 100 - fresh.left
