"""Run the passes over a definition."""

import ast
from collections.abc import Collection, Iterator, Sequence

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.conversion import Conversion, avoiding, identifiers
from graphlift_transpiler.passes import PASSES
from graphlift_transpiler.private_names import unify_private_names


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


def trees_after_each_pass(
    node: tree.Definition, alias: str, enclosing: Collection[str] = ()
) -> Iterator[tuple[str, ast.stmt]]:
    """The name of each pass with the tree that it leaves, which is `node` itself, changed in place.

    `enclosing` are the names bound by the functions around `node`, with `__class__` if a class is around it.
    """
    if isinstance(node, ast.AsyncFunctionDef):
        return
    definition = as_def(node)
    conversion = Conversion(definition, alias)
    unify_private_names(definition, conversion.users_names, enclosing_class=None)
    for name in run_passes(Function(definition, conversion, enclosing)):
        yield name, definition


def convert_tree(node: tree.Definition, alias: str, enclosing: Collection[str] = ()) -> ast.AST:
    """The converted definition, which calls the operators `alias`. Uses up `node`."""
    trees = [result for _, result in trees_after_each_pass(node, alias, enclosing)]
    return trees[-1] if trees else node
