"""Route calls, attributes, items and operands through the runtime, which converts, guards and journals."""

import ast
import itertools
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.analysis.names import frame_builtin
from graphlift_transpiler.analysis.numbers import plain_variables
from graphlift_transpiler.conversion import Conversion
from graphlift_transpiler.passes.rewriter import Rewriter

_UPDATES: dict[type[ast.operator], str] = {
    ast.Add: "+=",
    ast.Sub: "-=",
    ast.Mult: "*=",
    ast.MatMult: "@=",
    ast.Div: "/=",
    ast.FloorDiv: "//=",
    ast.Mod: "%=",
    ast.Pow: "**=",
    ast.LShift: "<<=",
    ast.RShift: ">>=",
    ast.BitOr: "|=",
    ast.BitXor: "^=",
    ast.BitAnd: "&=",
}


def route_expressions(function: Function) -> list[ast.stmt]:
    """
    tf.nn.relu(x, *rest)        gl.call(tf).nn.relu(x, *gl.spread(rest))
    self.rows[i] = a + b        gl.at(gl.at(self).rows)[i] = gl.use(a) + gl.use(b)
    self.calls += 1             gl.updating(self).calls += 1
    total += x                  total = gl.update(total, "+=", x)
    "%d" % n                    gl.mod("%d", n)
    {**a, "k": v}               gl.merge(gl.merge({}, a), {"k": v})
    """
    return _Expressions(function).rewrite()


def update_variable(gl: Conversion, node: ast.AugAssign, current: ast.expr) -> ast.stmt:
    """`x = gl.update(current, "+=", value)`"""
    symbol = tree.constant(_UPDATES[type(node.op)], node)
    return tree.place(ast.Assign([node.target], gl.apply("update", node, current, symbol, node.value)), node)


class _Expressions(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.plain = plain_variables(function)

    def visit_Call(self, node: ast.Call) -> Any:
        if not self.is_called_directly(node):
            node.func = self.callee(node.func)
        node.args, node.keywords = self.each(node.args), self.each(node.keywords)
        return node

    def is_called_directly(self, node: ast.Call) -> bool:
        if isinstance(node.func, ast.Name):
            name = node.func.id
            if name in self.function.variables:
                return False
            return name == "globals" or name in self.gl.generated_names or frame_builtin(node) is not None
        return self.gl.is_operator(node.func) or self.gl.applied(node.func) == "call"

    def callee(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Attribute):
            node.value = self.callee(node.value)
            return node
        return self.gl.wrap("call", self.visit(node))

    def decorator(self, node: ast.expr) -> Any:
        return self.callee(node)

    def visit_Attribute(self, node: ast.Attribute | ast.Subscript, operator: str = "at") -> Any:
        if not self.gl.is_operator(node):
            self.descend(node)
            node.value = self.gl.wrap(operator, node.value)
        return node

    visit_Subscript = visit_Attribute

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        node.value = self.visit(node.value)
        if not isinstance(node.target, ast.Name):
            self.visit_Attribute(node.target, "updating")
        elif node.target.id not in self.plain.counters:
            return update_variable(self.gl, node, tree.load(node.target.id, node.target))
        return node

    def visit_Starred(self, node: ast.Starred) -> Any:
        self.descend(node)
        if isinstance(node.ctx, ast.Load):
            node.value = self.gl.wrap("spread", node.value)
        return node

    def visit_keyword(self, node: ast.keyword) -> Any:
        self.descend(node)
        if node.arg is None:
            node.value = self.gl.wrap("use", node.value)
        return node

    def visit_Dict(self, node: ast.Dict) -> Any:
        self.descend(node)
        if all(node.keys):
            return node
        merged: ast.expr = tree.place(ast.Dict([], []), node)
        for is_plain, group in itertools.groupby(zip(node.keys, node.values), lambda pair: pair[0] is not None):
            keys, values = map(list, zip(*group))
            for part in [tree.place(ast.Dict(keys, values), node)] if is_plain else values:
                merged = self.gl.apply("merge", node, merged, part)
        return merged

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.visit(node.left), self.visit(node.right)
        if isinstance(node.op, ast.Mod) and not tree.is_number(right):
            return self.gl.apply("mod", node, left, right)
        node.left, node.right = self.operands(left, right, node.op)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.descend(node)
        node.left, node.comparators[0] = self.operands(node.left, node.comparators[0], node.ops[0])
        return node

    def operands(self, left: ast.expr, right: ast.expr, op: ast.AST) -> tuple[ast.expr, ast.expr]:
        if not isinstance(op, ast.Mult) and (tree.is_number(left) or tree.is_number(right)):
            return left, right  # With a number, only `*` does anything to a container.
        takes_dicts = isinstance(op, ast.Eq | ast.NotEq | ast.BitOr)
        return self.operand(left, takes_dicts), self.operand(right, takes_dicts)

    def operand(self, node: ast.expr, takes_dicts: bool) -> ast.expr:
        """Mark an operand that may hold a container from outside, or be a dict whose keys a tensor decides."""
        if isinstance(node, ast.Name):
            is_marked = takes_dicts or node.id not in self.plain.computed
        else:
            is_place = isinstance(node, ast.Attribute | ast.Subscript | ast.List | ast.Tuple)
            is_result = isinstance(node, ast.Call | ast.BinOp | ast.Dict)
            is_marked = is_place or self.gl.applied(node) == "bound" or (takes_dicts and is_result)
        return self.gl.wrap("use", node) if is_marked else node
