"""The source that is converted is the source that was imported, wherever it came from."""

import doctest
import os
import runpy
import subprocess
import sys
import zipfile
import zipimport
from importlib.util import module_from_spec

import graphlift
import pytest
from graphlift_transpiler import SourceUnavailable, convert_code, function_source, remember_source

PROGRAM = """\
import math

def f(xs):
    total = 0
    for x in xs:
        if x < 0:
            break
        total += math.floor(x)
    return total
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "program.py"


def load(path, source):
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    return runpy.run_path(str(path))


def edit(path, old, new):
    modified = path.stat().st_mtime
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, (modified + 1, modified + 1))


EDITS = [
    ("x < 0", "x > 0"),
    ("total = 0", "total = 1"),
    ("+=", "-="),
    ("floor", "trunc"),
    ("break", "continue"),
    ("    return", "        return"),
    ("import math", "\n\nimport math"),
    ("def f(xs):", "def f(xs"),
    (PROGRAM, ""),
]


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_an_edit_is_never_converted_in_place_of_the_imported_code(path, old, new):
    f = load(path, PROGRAM)["f"]
    edit(path, old, new)
    with pytest.raises(SourceUnavailable, match="program.py"):
        convert_code(f.__code__, None)


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_remembered_source_outlives_an_edit(path, old, new):
    f = load(path, PROGRAM)["f"]
    remember_source(f.__code__, f.__globals__)
    edit(path, old, new)
    assert graphlift.convert(f)([1.5, 2.5, -1, 9]) == 3


def test_a_decorated_function_and_its_callee_outlive_their_file(path):
    source = "import graphlift\ndef g(x):\n    return x + 1\n@graphlift.function\ndef f(x):\n    return g(x)\n"
    f = load(path, source)["f"]
    path.unlink()
    assert f(1) == 2


def test_an_edit_elsewhere_in_the_file_does_no_harm(path):
    f = load(path, PROGRAM + "\nlimit = 1\n")["f"]
    edit(path, "limit = 1", "limit = (")
    assert graphlift.convert(f)([1.5]) == 1


def test_each_version_of_a_reloaded_file_keeps_its_own_source(path):
    old = load(path, PROGRAM)["f"]
    remember_source(old.__code__, None)
    edit(path, "total = 0", "total = 7")
    new = runpy.run_path(str(path))["f"]
    assert [graphlift.convert(f)([]) for f in (new, old)] == [7, 0]


def test_code_without_source_says_so():
    with pytest.raises(SourceUnavailable, match="no source for <string>"):
        convert_code(eval("lambda: 1").__code__, None)


def test_asserts_that_pytest_rewrote():
    def f(x):
        assert x > 0, "not positive"

    assert "@pytest_ar" in f.__code__.co_names
    assert "gl.assert_(x > 0" in function_source(f.__code__, f.__globals__)


LAYOUTS = {
    "two lambdas on a line": "g, f = lambda: 1, lambda: 2",
    "a lambda in a lambda": "f = (lambda: lambda: 2)()",
    "a lambda in a default": "def g(h=lambda: 2): return h\nf = g()",
    "a lambda in the middle of a call": "f = dict(\na=1,\nb=lambda: (1 +\n1),\n)['b']",
    "backslashes": "if True:\n    def f():\n        return 1 + \\\n1",
    "a string at the margin": "class C:\n    def f():\n        return len('''\n.''')\nf = C.f",
    "a comment at the margin": "if True:\n    def f():\n        x = 2\n# Here.\n        return x",
    "decorators over several lines": "@(\n    lambda g: g\n)\n@(lambda g: g)\ndef f(): return 2",
    "a name defined twice": "def f(): return 1\ndef f(): return 2",
    "an import in a try": "try:\n    import math\nfinally:\n    pass\ndef f(): return math.floor(2.5)",
    "bare super": "super\nclass C(int):\n def f(x): return super().real\nf = C.f\nf.__defaults__ = C(2),",
    "a folded NaN": "def f():\n    x = 1e999 * 0\n    return 2 if x != x else 0",
    "future annotations": "from __future__ import annotations\ndef f():\n def g(x: N): ...\n return 2",
    "tabs, a form feed and CRLF": "\f\r\nif True:\r\n\tdef f():\r\n\t\treturn 2\r\n",
    "a byte order mark": "\ufeffdef f(): return len('é') + 1",
    "a declared encoding": "# coding: latin-1\ndef f():\n    é = 'éé'\n    return len(é)".encode("latin-1"),
}


@pytest.mark.parametrize("source", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(path, source):
    f = load(path, source)["f"]
    assert "gl.run" in function_source(f.__code__)
    assert graphlift.convert(f)() == 2


def test_a_module_in_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "modules.zip", "w") as archive:
        archive.writestr("zipped.py", PROGRAM)
    spec = zipimport.zipimporter(str(tmp_path / "modules.zip")).find_spec("zipped")
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    assert "gl.for_" in function_source(module.f.__code__, vars(module))


def test_a_frozen_module():
    assert "gl.try_" in function_source(os.makedirs.__code__, vars(os))


def test_a_doctest():
    text = ">>> def f(x):\n...     return not x\n>>> 'gl.not_' in function_source(f.__code__)\nTrue\n"
    test = doctest.DocTestParser().get_doctest(text, {"function_source": function_source}, "example", None, 0)
    assert tuple(doctest.DocTestRunner().run(test)) == (0, 2)


def test_ipython_cells(tmp_path):
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
from graphlift_transpiler import function_source
shell = InteractiveShell.instance()
for cell in {PROGRAM!r}, {PROGRAM.replace("floor", "ceil")!r}:
    shell.run_cell("%precision 3\\n" + cell, store_history=True)
    print(function_source(shell.user_ns["f"].__code__))
"""
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.index("gl.call(math).floor") < printed.index("gl.call(math).ceil")
