"""Which of a function's variables are plainly numbers, or at least values that it made itself?"""

import ast
from typing import NamedTuple

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function


class PlainVariables(NamedTuple):
    counters: set[str]  # Only ever bound to number literals, or updated by them.
    computed: set[str]  # Only ever bound to number literals and the results of arithmetic and calls.


def plain_variables(function: Function) -> PlainVariables:
    """A binding in a nested scope counts against a name too, so the answer holds under shadowing."""
    counters, computed = set(function.variables), set(function.variables)
    values: dict[ast.AST, ast.expr] = {}
    for node in tree.walk(function.node):
        name = None
        if isinstance(node, ast.Name):
            name = node.id if isinstance(node.ctx, ast.Store) else None
        elif isinstance(node, ast.Assign):
            values.update(dict.fromkeys(node.targets, node.value))
        elif isinstance(node, ast.AugAssign):
            values[node.target] = node.value if tree.is_number(node.value) else _ARITHMETIC
        elif isinstance(node, ast.arg):
            name = node.arg
        elif isinstance(node, ast.alias):
            name = node.asname or node.name
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler):
            name = node.name
        if name is None:
            continue
        value = values.get(node)
        if value is None or not tree.is_number(value):
            counters.discard(name)
            # An operator such as `gl.or_` hands on one of its operands.
            if not isinstance(value, ast.BinOp | ast.Call) or function.conversion.applied(value):
                computed.discard(name)
    return PlainVariables(counters, computed)


_ARITHMETIC = ast.BinOp(ast.Constant(0), ast.Add(), ast.Constant(0))
