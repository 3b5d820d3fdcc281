"""Compile one definition on its own, in surroundings that stand in for those of a given code object."""

import __future__

import ast
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from copy import copy
from inspect import CO_NESTED, CO_OPTIMIZED
from types import CodeType
from typing import Any

from graphlift_transpiler import tree

_FUTURE_FLAGS = __future__.annotations.compiler_flag
# Neither is an identifier, so neither hides a global that the definition uses.
_SCOPE, _DEFINITION = "<scope>", "<definition>"
_warnings_lock = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the compiler's warnings, which the user saw when the file was imported."""
    with _warnings_lock, warnings.catch_warnings(action="ignore"):
        yield


def nested_code(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def all_code(code: CodeType) -> list[CodeType]:
    found = [code]
    for each in found:
        found += nested_code(each)
    return found


def compile_like(
    node: tree.Definition,
    code: CodeType,
    imported: Collection[str] = (),
    instrument: Callable[[ast.Module], ast.Module] | None = None,
) -> CodeType:
    """Compile `node` with the file, first line, free variables and class of `code`.

    The result still has the scaffold's names. `imported` are the names that the module binds by `import`,
    on which CPython calls methods with other instructions.
    """
    line = code.co_firstlineno
    at = ast.Pass(lineno=line, col_offset=0, end_lineno=line, end_col_offset=0)
    body: list[ast.stmt] = [tree.assign(tree.store(name, at), tree.constant(None, at)) for name in code.co_freevars]
    outermost: ast.stmt = tree.define(_SCOPE, tree.signature([], at), [*body, _bare(node, at)], at)
    depth = 2
    if owner := enclosing_class(code.co_qualname):  # Private names are mangled with its name.
        template: Any = ast.parse("class _: pass").body[0]
        template.name, template.body = owner, [outermost]
        outermost, depth = template, 3
    imports = [tree.place(ast.Import([tree.place(ast.alias(name), at)]), at) for name in imported]
    module = ast.Module([*imports, outermost], [])
    with quietly():
        module = instrument(module) if instrument else module
        result: CodeType = compile(module, code.co_filename, "exec", code.co_flags & _FUTURE_FLAGS, True)
    for _ in range(depth):
        (result,) = nested_code(result)
    return result.replace(co_flags=(result.co_flags & ~CO_NESTED) | (code.co_flags & CO_NESTED))


def _bare(node: tree.Definition, first_line: ast.AST) -> ast.stmt:
    """A copy without the parts that the enclosing scope evaluates: defaults, annotations and decorators."""

    def plain(parameters: list[ast.arg]) -> list[ast.arg]:
        return [tree.place(ast.arg(parameter.arg), parameter) for parameter in parameters]

    args = copy(node.args)
    args.posonlyargs, args.args, args.kwonlyargs = map(plain, (args.posonlyargs, args.args, args.kwonlyargs))
    args.vararg, args.kwarg = (star and plain([star])[0] for star in (args.vararg, args.kwarg))
    args.defaults, args.kw_defaults = [], [None] * len(args.kwonlyargs)
    if isinstance(node, ast.Lambda):
        return tree.statement(tree.place(ast.Lambda(args, node.body), node))
    bare = copy(node)
    # A function's first line is that of its first decorator.
    vars(bare).update(name=_DEFINITION, args=args, returns=None, type_params=[])
    bare.decorator_list = [tree.load(_SCOPE, first_line)]
    return bare


def enclosing_class(qualname: str) -> str | None:
    parts = qualname.split(".")
    scopes = zip(parts, parts[1:])
    classes = [name for name, following in scopes if following != "<locals>" and not name.startswith("<")]
    return classes[-1] if classes else None


def is_class_body(code: CodeType) -> bool:
    return not code.co_flags & CO_OPTIMIZED


def renamed(code: CodeType, name: str, qualname: str, constants: list[Any]) -> CodeType:
    if is_class_body(code):  # It sets `__qualname__` from a constant.
        constants = [qualname if type(c) is str and c == code.co_qualname else c for c in constants]
    return code.replace(co_name=name, co_qualname=qualname, co_consts=tuple(constants))
