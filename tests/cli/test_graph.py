"""`graphlift graph`, as a user runs it."""

import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import tensorflow as tf
from graphlift.cli import main
from transpiler.goldens import FIXTURES, assert_matches_golden

HALVING = Path(__file__).parent / "programs" / "halving.py"


@pytest.fixture
def graph(capsys, monkeypatch, tmp_path):
    """The command owns its process, so what it changes there is put back."""
    for module in tf, tf.compat.v1, tf.compat.v2:
        monkeypatch.setattr(module, "function", module.function)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "3")
    monkeypatch.chdir(tmp_path)
    shutil.copy(HALVING, tmp_path)

    def run(*words):
        return main(["graph", *words]), *capsys.readouterr()

    yield run
    for name in "halving", "_halving", "sample":
        sys.modules.pop(name, None)


@pytest.mark.parametrize("target", ["halving.py:halve", "halving:halve"])
def test_text(graph, target):
    status, out, _ = graph(target, "float32[?]", "limit=1")
    assert status == 0
    assert_matches_golden(out, FIXTURES / "cli" / "halving.graph.expected")


def test_dot(graph):
    assert graph("halving.py:halve", "float32[?]", "1", "-o", "out.dot")[:2] == (0, "")
    assert_matches_golden(Path("out.dot").read_text(encoding="utf-8"), FIXTURES / "cli" / "halving.dot.expected")


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_users_text_stays_text_in_a_picture(graph):
    assert graph("halving.py:labeller.label", "int32[...]", """'<b>"&amp;'""", "-o", "out.svg")[0] == 0
    assert """'<b>"&amp;'""" in "".join(ElementTree.parse("out.svg").getroot().itertext())


def test_signature_prints_and_library_control_flow(graph):
    Path("sample.py").write_text(
        "import tensorflow as tf\n"
        "seen = [print('importing')]\n"
        "@tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])\n"
        "def f(x):\n"
        "    print(x)\n"
        "    seen.append(x)\n"
        "    return tf.map_fn(tf.exp, x)\n"
    )
    status, out, err = graph("sample.py:f")
    assert status == 0 and "importing" in err
    assert out.startswith("f(x: float32[?]") and "CallPython(" in out and "Exp(" in out.partition("While(")[2]


def test_a_failure_shows_the_users_frames(graph):
    Path("sample.py").write_text(
        "def f(x):\n    while x > 0:\n        x = tf_is_missing(x)\n    return x.nothing\n1 / 0\n"
    )
    status, _, err = graph("sample.py:f", "int32[]")
    assert status == 1 and err.count("File ") == 1 and 'sample.py", line 5' in err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["halving.py"], "name a file and a function, as in halving.py:step"),
        (["absent.py:f"], "no file named absent.py"),
        (["absent.module:f"], "no file or module named absent.module"),
        (["halving.py:halv"], "halving has nothing named halv; did you mean halve?"),
        (["halving.py:scale"], "scale is not a function"),
        (["halving.py:Labeller.label"], "Labeller.label needs an object"),
        (["halving.py:halve", "float32[2]"], "halve(x, limit): missing a required argument: 'limit'"),
        (["halving.py:halve", "float33[2]", "1"], "float33 is not a dtype"),
        (["halving.py:halve", "float32[2", "1"], "'float32[2' is neither a tensor"),
        (["halving.py:halve", "-o", "out.png"], "cannot tell what to write to out.png"),
        (["halving.py:halve", "float32[2]", "1", "-o", "no/out.dot"], "cannot write no/out.dot"),
    ],
)
def test_a_mistake_takes_one_line(graph, words, message):
    status, out, err = graph(*words)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith(f"graphlift graph: {message}")
