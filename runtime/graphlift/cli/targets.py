"""From a target on the command line to the functions that it means, without running the user's code."""

import ast
import sys
import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.util import decode_source, find_spec
from pathlib import Path

from graphlift_transpiler import Entry, outline

from graphlift.cli import CommandError

_STDIN = "<stdin>"
_DECORATORS = {"graphlift.function", "graphlift.convert", "tensorflow.function"}
_USUAL_IMPORTS = {"tf": "tensorflow"}  # For a snippet pasted without its imports.


@dataclass(frozen=True)
class Target:
    filename: str
    text: str
    functions: list[Entry]


def load_target(target: str) -> Target:
    """Read `FILE`, `MODULE` or `-`, each with an optional `:NAME`."""
    location, colon, name = target.rpartition(":")
    name = name.replace(".<locals>", "")
    if not colon or not _is_dotted_name(name or "_"):  # The colon, if any, is part of a path.
        location, name = target, ""
    filename = _STDIN if location in ("-", _STDIN) else str(_find_file(location))
    try:
        data = sys.stdin.buffer.read() if filename == _STDIN else Path(filename).read_bytes()
        with warnings.catch_warnings(action="ignore"):
            compile(data, filename, "exec", dont_inherit=True)  # Finds the errors that parsing alone lets by.
            text = decode_source(data)
            module = ast.parse(text)
    except OSError as error:
        raise CommandError(f"cannot read {filename}: {error.strerror}") from None
    except SyntaxError as error:
        line = f":{error.lineno}" if error.lineno else ""
        raise CommandError(f"{filename}{line}: {error.msg}") from None
    except ValueError as error:
        raise CommandError(f"{filename} is not Python source: {error}") from None

    entries = outline(module)
    if not entries:
        raise CommandError(f"{filename} defines no functions")
    functions = _named(entries, name, filename) if name else _decorated(entries, module)
    if not functions:
        example = f"{location}:{entries[0].path}"
        raise CommandError(f"{filename} has no @graphlift.function; name a function, as in {example}")
    return Target(filename, text, functions)


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _find_file(location: str) -> Path:
    path = Path(location)
    if path.is_file() or not _is_dotted_name(location) or path.suffix == ".py":
        return path
    # Asking the import system about a submodule would run its package, so ask only about the top.
    top, *rest = location.split(".")
    spec = find_spec(top) if top != "__main__" else None
    packages = [Path(root, top) for root in ("", *sys.path)]
    if spec and spec.submodule_search_locations:  # An editable install need not be on the path.
        packages += map(Path, spec.submodule_search_locations)
    for stem in (package.joinpath(*rest) for package in packages):
        for candidate in (stem / "__init__.py", stem.with_suffix(".py")):
            if candidate.is_file():
                return candidate
    if path.exists():
        return path
    raise CommandError(f"no file or module named {location}")


def _named(entries: list[Entry], name: str, filename: str) -> list[Entry]:
    """The functions with this qualified name; or else a class's methods, or those whose name ends so."""
    found = (
        [entry for entry in entries if entry.path == name]
        or [entry for entry in entries if entry.path == f"{name}.{entry.name}"]
        or [entry for entry in entries if entry.path.endswith(f".{name}")]
    )
    if not found:
        paths = list(dict.fromkeys(entry.path for entry in entries))
        close = get_close_matches(name, paths, n=1)
        listed = ", ".join(paths[:5]) + (", ..." if len(paths) > 5 else "")
        hint = f"did you mean {close[0]}?" if close else f"it has {listed}"
        raise CommandError(f"{filename} has no function named {name}; {hint}")
    return _outermost(found)


def _decorated(entries: list[Entry], module: ast.Module) -> list[Entry]:
    """The functions given to `graphlift.function` or `tf.function`, by a decorator or by a call."""
    imported = dict(_USUAL_IMPORTS)
    calls = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            imported.update({alias.asname: alias.name for alias in node.names if alias.asname})
        elif isinstance(node, ast.ImportFrom):
            imported.update({a.asname or a.name: f"{node.module}.{a.name}" for a in node.names})
        elif isinstance(node, ast.Call) and node.args:
            calls.append(node)

    def full_name(node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return imported.get(name, name)
            case ast.Attribute(value, name):
                return f"{full_name(value)}.{name}"
            case ast.Call(function, [first, *_]) if full_name(function) == "functools.partial":
                return full_name(first)
            case ast.Call(function, []):  # The decorator, given its options.
                return full_name(function)
        return ""

    passed = [call.args[0] for call in calls if full_name(call.func) in _DECORATORS]
    passed_names = {getattr(node, "id", None) or getattr(node, "attr", None) for node in passed}

    def is_decorated(entry: Entry) -> bool:
        decorators = map(full_name, getattr(entry.node, "decorator_list", ()))
        return entry.name in passed_names or entry.node in passed or not _DECORATORS.isdisjoint(decorators)

    return _outermost([entry for entry in entries if is_decorated(entry)])


def _outermost(entries: list[Entry]) -> list[Entry]:
    """Leave out the functions that are converted as part of another."""
    nodes: set[ast.AST] = {entry.node for entry in entries}
    return [entry for entry in entries if nodes.isdisjoint(entry.scopes)]
