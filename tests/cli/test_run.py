"""`graphlift run`, in a process of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from transpiler.goldens import FIXTURES, assert_matches_golden

HALVING = Path(__file__).parent / "programs" / "halving.py"


@pytest.fixture
def run(tmp_path):
    def run(*words, script=""):
        (tmp_path / "script.py").write_text(script)
        command = [sys.executable, "-m", "graphlift", "run", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def test_the_script_gets_graphlift_and_libraries_do_not(run):
    done = run(HALVING, "--json", "--", "-:x")
    assert done.returncode == 3
    assert done.stdout == "['--json', '--', '-:x'] [1.  0.5] [0.75]\ngraphlift tensorflow\n"
    report = done.stderr[done.stderr.index("halve (") :]
    assert_matches_golden(re.sub(r"[\d,]+ ms", "_ ms", report), FIXTURES / "cli" / "halving.run.expected")


def test_json_is_the_last_line_even_after_exit_handlers(run):
    script = "import atexit, sys\natexit.register(sys.stderr.write, 'bye')\nprint('tensorflow' in sys.modules)"
    done = run("--json", "script.py", script=script)
    assert (done.returncode, done.stdout) == (0, "False\n")
    assert json.loads(done.stderr.splitlines()[-1]) == {"functions": []}


def test_a_failure_looks_as_it_does_under_python(run, tmp_path):
    done = run("-o", "report.txt", "script.py", script="def f():\n    1 / 0\nf()\n")
    plain = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (plain.returncode, plain.stderr)
    assert (tmp_path / "report.txt").read_text().startswith("graphlift traced nothing")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a script"),
        (["absent.py"], "cannot open absent.py"),
        (["-o", "no/x", "script.py"], "cannot open no/x"),
    ],
)
def test_a_mistake_takes_one_line(run, words, message):
    done = run(*words)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert done.stderr.startswith(f"graphlift run: {message}")
