"""Run the passes over a definition, and print the result."""

import ast
from collections.abc import Collection, Iterator, Sequence

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.conversion import Conversion, avoiding, identifiers
from graphlift_transpiler.passes import PASSES


def as_def(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """The definition as a `def` with no decorators, which were applied when the user's code ran."""
    if isinstance(node, ast.Lambda):
        name = avoiding(identifiers(tree.walk(node)), "anonymous")
        return tree.define(name, node.args, [tree.returning(node.body)], node)
    node.decorator_list = []
    return node


def run_passes(function: Function) -> Iterator[str]:
    """Convert `function` and those nested in it, in place, giving the name of each pass once it has run."""
    functions = list(function.with_nested())
    for name, run in PASSES.items():
        for each in functions:
            each.node.body = run(each)
        yield name


def operators_alias(nodes: Sequence[ast.AST]) -> str:
    """What to call the operators in printed code: `gl`, unless the user has that name."""
    return avoiding(identifiers([part for node in nodes for part in tree.walk(node)]), "gl")


def source_after_each_pass(
    node: tree.Definition, alias: str, enclosing: Collection[str] = ()
) -> Iterator[tuple[str, str]]:
    """The name of each pass, with the source that it leaves. Uses up `node`."""
    if not isinstance(node, ast.AsyncFunctionDef):
        node = as_def(node)
        for name in run_passes(Function(node, Conversion(node, alias), enclosing)):
            yield name, ast.unparse(node)


def converted_source(node: tree.Definition, alias: str, enclosing: Collection[str] = ()) -> str:
    """The converted source of a definition whose enclosing functions bind `enclosing`. Uses up `node`."""
    if not isinstance(node, ast.AsyncFunctionDef):
        node = as_def(node)
        list(run_passes(Function(node, Conversion(node, alias), enclosing)))
    return ast.unparse(node)
