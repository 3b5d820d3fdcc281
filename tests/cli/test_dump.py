"""`graphlift dump`, as a user runs it."""

import io
import subprocess
import sys

import pytest
from graphlift.cli import main
from transpiler.goldens import FIXTURES, assert_matches_golden

COLLATZ = FIXTURES / "collatz.py"

MODULE = """\
import functools
import tensorflow
from graphlift import function as staged

raise SystemExit("dump must not run the file")

def plain(x):
    def inner(y):
        return x or y

@staged(jit_compile=True)
def with_options(x):
    @staged
    def nested(): ...

class Model:
    @tensorflow.function
    def call(self, x):
        return super().call(x)

    def build(self): ...

@functools.partial(staged, debug=True)
def by_partial(x): ...

def by_call(x): ...

fast = staged(by_call)
square = staged(lambda x: x * x)
"""


@pytest.fixture
def dump(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(MODULE)

    def run(*args):
        assert main(["dump", *map(str, args)]) == 0
        return capsys.readouterr().out

    return run


def headings(output):
    return [line[2:].partition(",")[0] for line in output.splitlines() if line.startswith("# ")]


def test_collatz_is_short(dump):
    assert len(dump(COLLATZ).splitlines()) <= 25


@pytest.mark.parametrize("view", ["diff", "passes"])
def test_views(dump, view):
    assert_matches_golden(dump(COLLATZ, f"--{view}"), FIXTURES / "cli" / f"collatz.{view}.expected")


@pytest.mark.parametrize("view", ["--diff", "--passes"])
def test_views_of_methods_and_lambdas(dump, view):
    output = dump("model.py", view)
    assert "gl.call(super)(__class__, self)" in output and "lambda x: x * x" in output


def test_finds_every_way_of_decorating(dump):
    assert headings(dump("model.py")) == ["with_options", "Model.call", "by_partial", "by_call", "square"]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("plain", ["plain"]),
        ("Model.build", ["Model.build"]),
        ("build", ["Model.build"]),
        ("Model", ["Model.call", "Model.build"]),
        ("plain.<locals>.inner", ["plain.inner"]),
    ],
)
def test_names(dump, name, found):
    assert headings(dump(f"model.py:{name}")) == found


def test_modules_are_found_without_importing_their_package(dump, tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").write_text("raise SystemExit")
    (tmp_path / "package" / "model.py").write_text(MODULE)
    assert dump("package.model:Model.call") == dump("model:Model.call") == dump("model.py:Model.call")
    assert headings(dump("os:makedirs")) == ["makedirs"]


@pytest.mark.parametrize("args", [["-"], ["-:collatz"], []])
def test_standard_input(dump, monkeypatch, args):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(COLLATZ.read_bytes())))
    assert dump(*args) == dump(COLLATZ)


CLEAN = "# A comment.\n@tf.function\ndef größe(é):\n    if é:\n        return 'ü'\n"
SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "tabs": CLEAN.replace("    ", "\t").encode(),
    "latin-1": CLEAN.replace("A comment.", "coding: latin-1").encode("latin-1"),
}


@pytest.mark.parametrize("view", [[], ["--diff"]], ids=str)
@pytest.mark.parametrize("data", SAVED_AS.values(), ids=SAVED_AS)
def test_how_a_file_was_saved_makes_no_difference(dump, tmp_path, data, view):
    (tmp_path / "clean.py").write_bytes(CLEAN.encode())
    (tmp_path / "other.py").write_bytes(data)
    assert dump("other.py:größe", *view) == dump("clean.py", *view)


@pytest.mark.parametrize(
    ("target", "content", "message"),
    [
        ("missing.py", b"", "cannot read missing.py: No such file"),
        ("missing.module:f", b"", "no file or module named missing.module"),
        (".", b"", "cannot read ."),
        ("f.py", b"", "f.py defines no functions"),
        ("f.py", b"def step(): ...", "name a function, as in f.py:step"),
        ("f.py:stpe", b"def step(): ...", "no function named stpe; did you mean step?"),
        ("f.py", b"\ndef f(:", "f.py:2: invalid syntax"),
        ("f.py", b"def f():\n  break", "f.py:2: 'break' outside loop"),
        ("f.py", b"x = '\xe9'", "f.py"),
        ("f.py", "def f(): ...".encode("utf-16"), "f.py"),
        ("f.py:f", b"def f(x): return x" + b" + x" * 900, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_take_one_line(capsys, tmp_path, monkeypatch, target, content, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "f.py").write_bytes(content)
    assert main(["dump", target]) == 1
    output, error = capsys.readouterr()
    assert not output and message in error and error.count("\n") == 1


@pytest.mark.parametrize("args", [[], ["dupm"], ["dump", "f.py", "--diff", "--passes"]])
def test_bad_arguments_take_one_line(capsys, args):
    with pytest.raises(SystemExit, match="2"):
        main(args)
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("view", [[], ["--diff"]], ids=str)
def test_colour_only_on_a_terminal(dump, monkeypatch, view):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    piped = dump(COLLATZ, *view)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[" in dump(COLLATZ, *view) and "\x1b[" not in piped
    monkeypatch.setenv("NO_COLOR", "1")
    assert dump(COLLATZ, *view) == piped


def test_python_dash_m_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "graphlift", "dump", COLLATZ]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout == COLLATZ.with_suffix(".expected").read_text()
    assert "graphlift_transpiler" in imported and imported.isdisjoint({"tensorflow", "numpy", "rich"})
