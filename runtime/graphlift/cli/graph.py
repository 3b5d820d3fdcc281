"""Trace a function and print its graph, with the source line of each operation.

The file is imported, so its `if __name__ == "__main__":` part does not run. The function may be decorated
with graphlift.function, with tf.function or not at all. The graph is built, and never run.

arguments:
  float32[?,784]    a tensor; ? is any size, int32[] is a scalar, and float32[...] has any rank
  3  0.5  "'sum'"   a Python literal
  training=True     either kind, by keyword
A function with an input_signature needs none.

examples:
  graphlift graph train.py:step 'float32[?,784]' 'int64[?]'
  graphlift graph train.py:model.call 'float32[8,28,28]' training=True    a method of the object `model`
  graphlift graph mypackage.search:collatz 'int32[]' -o collatz.svg       a picture; needs Graphviz
"""

import argparse
import ast
import contextlib
import importlib
import inspect
import os
import re
import subprocess
import sys
import traceback
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import graphlift
from graphlift.cli import CommandError
from graphlift.cli.display import show_code
from graphlift.cli.substitution import substitute_tf_function
from graphlift.inspection.collecting import collecting

_TENSOR = re.compile(r"(?P<dtype>[a-z]\w*)\[(?P<sizes>\.\.\.|(?:[?]|\d+)(?:,(?:[?]|\d+))*,?|)\]")
_KEYWORD = re.compile(r"(?:([^\W\d]\w*)=)?(.*)", re.DOTALL)
_SUFFIXES = ".dot", ".gv", ".svg", ".txt"


class _TensorType(NamedTuple):
    dtype: str
    shape: list[int | None] | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="FILE:NAME", help="a file or a module, and a function in it")
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="what to trace the function for")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write a .dot, .svg or .txt file")


def run(arguments: argparse.Namespace) -> int:
    # Whatever can be checked comes before the seconds that importing TensorFlow takes.
    location, _, name = arguments.target.rpartition(":")
    if not location or not all(part.isidentifier() for part in name.split(".")):
        raise CommandError(f"name a file and a function, as in {location or name}:step")
    if arguments.output and arguments.output.suffix not in _SUFFIXES:
        raise CommandError(f"cannot tell what to write to {arguments.output}; end it in .dot, .svg or .txt")
    parsed = list(map(_parse, arguments.words))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    substitute_tf_function()
    sys.argv[:] = [location]  # A file may parse its command line as it is imported.
    try:
        with contextlib.redirect_stdout(sys.stderr):
            graph = _trace(_find(_import(location), name), name, parsed)
    except CommandError:
        raise
    except Exception as error:
        from graphlift.inspection.tracebacks import hide_our_frames

        traceback.print_exception(hide_our_frames(error))
        return 1
    _write(graph, name, arguments.output)
    return 0


def _parse(word: str) -> tuple[str | None, Any]:
    keyword, text = _KEYWORD.findall(word)[0]
    if tensor := _TENSOR.fullmatch(text.replace(" ", "").replace("None", "?")):
        sizes = [None if size == "?" else int(size) for size in re.findall(r"[?]|\d+", tensor["sizes"])]
        return keyword or None, _TensorType(tensor["dtype"], None if tensor["sizes"] == "..." else sizes)
    try:
        return keyword or None, ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        raise CommandError(
            f"{text!r} is neither a tensor, such as 'float32[?,784]' or 'int32[]', nor a Python literal, "
            "such as 3 or \"'sum'\""
        ) from None


def _import(location: str) -> ModuleType:
    path = Path(location)
    if path.is_file():
        sys.path.insert(0, str(path.resolve().parent))
        name = path.stem if path.stem not in sys.modules else f"_{path.stem}"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = filename = os.path.abspath(path)
        exec(compile(path.read_bytes(), filename, "exec", dont_inherit=True), vars(module))
        return module
    if path.suffix == ".py" or not all(part.isidentifier() for part in location.split(".")):
        raise CommandError(f"no file named {location}")
    sys.path.insert(0, os.getcwd())
    try:
        return importlib.import_module(location)
    except ModuleNotFoundError as error:
        if not f"{location}.".startswith(f"{error.name}."):
            raise
        raise CommandError(f"no file or module named {location}") from None


def _find(module: ModuleType, name: str) -> Any:
    found: Any = module
    for part in name.split("."):
        owner = found
        if not hasattr(owner, part):
            close = get_close_matches(part, dir(owner), n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise CommandError(f"{getattr(owner, '__name__', 'that object')} has nothing named {part}{hint}")
        found = getattr(owner, part)
    if not callable(found) or isinstance(found, type):
        raise CommandError(f"{name} is not a function")
    if isinstance(owner, type) and "self" in inspect.signature(found).parameters:
        raise CommandError(f"{name} needs an object; make one in the file and name its method, as in model.{part}")
    return found


def _trace(function: Any, name: str, parsed: list[tuple[str | None, Any]]) -> Any:
    args = [_as_argument(value) for keyword, value in parsed if keyword is None]
    kwargs = {keyword: _as_argument(value) for keyword, value in parsed if keyword is not None}
    declared = None
    if isinstance(function, graphlift.Function):
        function, declared = function.python_function, function.input_signature
    if parsed or declared is None:
        signature = inspect.signature(function)
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            raise CommandError(f"{name}({', '.join(signature.parameters)}): {error}") from None
    with collecting() as records:
        concrete = graphlift.function(function, input_signature=declared).get_concrete_function(*args, **kwargs)
    # `concrete.graph` is the graph for export, which cannot print or write to Python objects as a call's does.
    return (records[-1].trace() or concrete).graph


def _as_argument(value: Any) -> Any:
    import tensorflow as tf

    if not isinstance(value, _TensorType):
        return value
    try:
        return tf.TensorSpec(value.shape, tf.as_dtype(value.dtype))
    except TypeError:
        raise CommandError(f"{value.dtype} is not a dtype; try float32, int32, bool or string") from None


def _write(graph: Any, name: str, output: Path | None) -> None:
    from graphlift.inspection.drawing import as_dot, as_text
    from graphlift.inspection.listing import listing_of

    listing = listing_of(graph, name)
    if output is None:
        show_code(as_text(listing))
        return
    text = (as_text if output.suffix == ".txt" else as_dot)(listing) + "\n"
    try:
        output.write_text(_as_svg(text) if output.suffix == ".svg" else text, encoding="utf-8")
    except OSError as error:
        raise CommandError(f"cannot write {output}: {error.strerror}") from None


def _as_svg(dot: str) -> str:
    try:
        return subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8", check=True).stdout
    except FileNotFoundError:
        raise CommandError("SVG needs Graphviz's `dot` on the PATH; install it, or write a .dot file") from None
    except subprocess.CalledProcessError as error:
        raise CommandError(f"Graphviz failed: {' '.join(error.stderr.split())}") from None
