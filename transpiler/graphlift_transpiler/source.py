"""Find the definition that a code object was compiled from, and prove it by compiling that again."""

import ast
import linecache
import re
import sys
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from types import CodeType
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.scaffold import all_code, compile_like, is_class_body, quietly, renamed

Globals = dict[str, Any] | None

_IMPORT = re.compile(r"\n(?:from \S+ )?import +(\([^)]*\)|.*)")
_IMPORTED_NAME = re.compile(r"(?:^|[,(])\s*(?:[\w.]+ +as +)?(\w+)")
_STARTS_EXCERPT = re.compile(r"\s*(async +)?def |[^\s#)\]}]")
_CONTINUES_EXCERPT = re.compile(r"\s*($|[#)\]}])")


class SourceUnavailable(Exception):
    """A function's source is missing, or is no longer what the function was compiled from."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class _Text:
    """One version of a file."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def candidates(self, code: CodeType) -> Iterator[tuple[tree.Definition, Collection[str]]]:
        """New trees that may be `code`'s, each with the module's imports; cheap guesses come first."""
        for node in _definitions_at(self._excerpt(code), code):
            yield node, self._likely_imports
        for node in self._definitions.get(code.co_firstlineno, ()):
            if _name_of(node) == code.co_name:
                yield tree.clone(node), self._imports

    def _excerpt(self, code: CodeType) -> ast.AST:
        """Parse just the indented block around `code`: a whole file takes a hundred times as long."""
        first = code.co_firstlineno
        last = max(line or first for each in all_code(code) for _, _, line in each.co_lines())
        if last > len(self.lines):
            return _parse("")
        while code.co_name == "<lambda>" and first > 1 and not _STARTS_EXCERPT.match(self.lines[first - 1]):
            first -= 1
        depth = _indentation(self.lines[first - 1])
        while last < len(self.lines):
            line = self.lines[last]
            if _indentation(line) <= depth and not _CONTINUES_EXCERPT.match(line):
                break
            last += 1
        return _parse_block("".join(self.lines[first - 1 : last]), first)

    @cached_property
    def _module(self) -> ast.AST:
        return _parse("".join(self.lines))

    @cached_property
    def _definitions(self) -> dict[int, list[tree.Definition]]:
        by_line: dict[int, list[tree.Definition]] = {}
        for node in tree.walk(self._module):
            if isinstance(node, tree.Definition):
                by_line.setdefault(_first_line(node), []).append(node)
        return by_line

    @cached_property
    def _imports(self) -> set[str]:
        names, pending = set(), [self._module]
        for node in pending:
            if isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif "super" in (getattr(node, "id", None), getattr(node, "name", None)):
                names.add("super")  # Any mention of it there changes how `super().x` compiles.
            elif isinstance(node, tree.Definition | ast.ClassDef):
                pending += [child for child in tree.children(node) if not isinstance(child, ast.stmt)]
            else:
                pending += tree.children(node)
        return names

    @cached_property
    def _likely_imports(self) -> set[str]:
        statements = _IMPORT.findall("\n" + "".join(self.lines))
        return {name for statement in statements for name in _IMPORTED_NAME.findall(statement)}


_versions: dict[str, list[_Text]] = {}


def remember_source(code: CodeType, module_globals: Globals = None) -> None:
    """Keep the present text of `code`'s file, so that it can be converted after the file is edited."""
    filename = code.co_filename
    if filename.startswith("<frozen ") and module_globals:
        filename = module_globals.get("__file__", filename)
    linecache.checkcache(filename)
    if lines := linecache.getlines(filename, module_globals):
        known = _versions.setdefault(code.co_filename, [])
        if not any(text.lines is lines or text.lines == lines for text in known):
            known.append(_Text(lines))


def find_definition(code: CodeType, module_globals: Globals = None) -> tree.Definition:
    """A new tree of the definition that `code` was compiled from."""
    remember_source(code, module_globals)
    versions = _versions.get(code.co_filename)
    if not versions:
        raise SourceUnavailable(f"there is no source for {code.co_filename}")
    used = {name for each in all_code(code) for name in each.co_names + each.co_varnames + each.co_freevars}
    used.update(code.co_cellvars)
    wanted = _comparable(code, code.co_name, code.co_qualname, code.co_qualname)
    for text in reversed(versions):
        instrument = _pytest_rewriter(text, module_globals) if "@pytest_ar" in used else None
        for node, imports in text.candidates(code):
            # A notebook compiles each statement of a cell alone, so its functions know of no imports.
            for imported in dict.fromkeys([frozenset(used.intersection(imports)), frozenset()]):
                try:
                    found = compile_like(node, code, imported, instrument)
                except SyntaxError:
                    continue
                if _comparable(found, code.co_name, found.co_qualname, code.co_qualname) == wanted:
                    return node
    if code.co_filename.startswith("<") and not code.co_filename.startswith("<frozen "):
        raise SourceUnavailable(f"there is no source for {code.co_filename}")
    raise SourceUnavailable(f"{code.co_filename} has changed since it was imported")


def _comparable(code: CodeType, name: str, old_prefix: str, new_prefix: str) -> CodeType:
    """`code` under the user's names. Equality of code covers instructions, constants and positions."""
    constants = [
        _comparable(value, value.co_name, old_prefix, new_prefix) if isinstance(value, CodeType) else value
        for value in code.co_consts
    ]
    constants = [repr(value) if value != value else value for value in constants]  # A folded NaN.
    if is_class_body(code) and "__static_attributes__" in code.co_names:
        # Python 3.13.0 lists these in an order that changes from one process to the next.
        constants = [frozenset(value) if isinstance(value, tuple) else value for value in constants]
    return renamed(code, name, code.co_qualname.replace(old_prefix, new_prefix, 1), constants)


def _pytest_rewriter(text: _Text, module_globals: Globals) -> Callable[[ast.Module], ast.Module] | None:
    """pytest changes `assert` statements as it imports a test, so the proof has to do the same."""
    pytest = sys.modules.get("_pytest.assertion.rewrite")
    config = getattr((module_globals or {}).get("__loader__"), "config", None)
    if pytest is None:
        return None

    def rewrite(module: ast.Module) -> ast.Module:
        module = tree.clone(module)
        pytest.rewrite_asserts(module, "".join(text.lines).encode(), config=config)
        return module

    return rewrite


def _parse(text: str) -> ast.AST:
    try:
        with quietly():
            return ast.parse(text)
    except (SyntaxError, ValueError):  # A wrong guess at an excerpt, or a file that is being edited.
        return ast.Module([], [])


def _parse_block(text: str, first_line: int) -> ast.AST:
    """Parse lines from the middle of a file, keeping their line numbers and columns."""
    opening = "if 1:" if _indentation(text.lstrip("\f")) else ""
    return _parse(opening + "\n" * (first_line - 1) + text)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _name_of(node: tree.Definition) -> str:
    return "<lambda>" if isinstance(node, ast.Lambda) else node.name


def _first_line(node: tree.Definition) -> int:
    decorators = [] if isinstance(node, ast.Lambda) else node.decorator_list
    return decorators[0].lineno if decorators else node.lineno


def _definitions_at(root: ast.AST, code: CodeType) -> Iterator[tree.Definition]:
    nodes = [root]
    for node in nodes:
        if isinstance(node, tree.Definition):
            if _first_line(node) == code.co_firstlineno and _name_of(node) == code.co_name:
                yield node
        nodes += tree.children(node)
