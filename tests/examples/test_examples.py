"""Runs the examples as a user would. tests/export runs those that export or distribute, tests/inspection the tour."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.image
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path):
    def run(name, *arguments):
        command = [sys.executable, EXAMPLES / name, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_the_demo_shows_its_source_and_trains_alike_three_ways(run):
    output = run("demo.py")
    source = re.search(r"^def step.*?(?=^ +loss +accuracy)", output, re.MULTILINE | re.DOTALL)[0]
    assert not any(isinstance(node, ast.While) for node in ast.walk(ast.parse(source)))
    assert "while_" in source

    rows = re.findall(r"^(\S+) +(\S+) +(\S+) +\S+ s +(\d+) us", output, re.MULTILINE)
    loss, accuracy, microseconds = ({row[0]: float(row[column]) for row in rows} for column in (1, 2, 3))
    assert list(loss) == ["eager", "tf.function", "graphlift"]
    assert loss["graphlift"] == pytest.approx(loss["eager"], rel=0.1)
    assert min(accuracy.values()) > 0.95
    assert 0 < microseconds["graphlift"] < microseconds["eager"]


def test_digits_are_learned_and_the_loss_is_plotted(run, tmp_path):
    output = run("train_digits.py", "--epochs", "3", "--plot", "curve.png")
    clipped, steps = map(int, re.search(r"clipped (\d+) of (\d+) steps", output).groups())
    assert 0 < clipped < steps
    assert f"{steps}/{steps}" in output
    assert float(re.search(r"test accuracy: (\S+)", output)[1]) > 0.85
    assert "match eager" in output
    assert matplotlib.image.imread(tmp_path / "curve.png").std() > 0


def test_beam_search_completes_words_of_any_length_with_one_trace(run):
    output = run("beam_search.py")
    words = dict(re.findall(r"^(\w+) +-> (\w+)", output, re.MULTILINE))
    assert words.items() >= {"k": "kernel", "bro": "broadcast", "grad": "gradient"}.items()
    assert output.endswith("all match eager; traces: 1\n")


def test_gradients_through_the_solver_recover_the_parameters(run):
    output = run("adaptive_ode.py")
    rows = re.findall(r"gravity (\S+) +friction (\S+) .* steps (\d+)", output)
    gravity, friction, steps = ([float(value) for value in column] for column in zip(*rows))
    assert (gravity[-1], friction[-1]) == pytest.approx((9.81, 0.4), abs=1e-3)
    assert len(set(steps)) > 1
    assert "match eager" in output
