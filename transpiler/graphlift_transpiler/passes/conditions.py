"""Turn the expressions that ask for a truth value, or skip an operand, into operator calls."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.passes.rewriter import Rewriter

_SYMBOLS: dict[type[ast.cmpop], str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
# The comparisons that a class cannot overload to return a tensor.
_OPERATORS = {"is": "is_", "is not": "is_not", "in": "in_", "not in": "not_in"}


def lower_conditions(function: Function) -> list[ast.stmt]:
    """
    y = a or b                      y = gl.or_(a, lambda: b)
    if a and not b: ...             if gl.both(a, lambda: gl.not_(b)): ...
    a if c else b                   gl.if_exp(c, lambda: a, lambda: b)
    a < b <= c                      gl.compare(a, "<", b, "<=", lambda: c)
    assert x in xs, "missing"       gl.assert_(gl.in_(x, xs), lambda: "missing")
    """
    return _Conditions(function).rewrite()


class _Conditions(Rewriter):
    def test(self, node: ast.expr) -> Any:
        """Convert an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return self.visit_BoolOp(node, is_test=True)
        if isinstance(node, ast.IfExp):
            return self.visit_IfExp(node, is_test=True)
        return self.visit(node)

    def visit_While(self, node: ast.While) -> Any:
        node.test = self.test(node.test)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        node.target, node.iter = self.visit(node.target), self.visit(node.iter)
        if len(node.ifs) > 1:
            node.ifs = [tree.place(ast.BoolOp(ast.And(), node.ifs), node.ifs[0])]
        node.ifs = [self.test(condition) for condition in node.ifs]
        return node

    def visit_BoolOp(self, node: ast.BoolOp, is_test: bool = False) -> Any:
        if self.function.yields_in(*node.values[1:]):
            return self.descend(node)
        first, *rest = map(self.test if is_test else self.visit, node.values)
        if isinstance(node.op, ast.And):
            operator = "both" if is_test else "and_"
        else:
            operator = "either" if is_test else "or_"
        return self.gl.apply(operator, node, first, *(self.gl.thunk(value, "operand") for value in rest))

    def visit_IfExp(self, node: ast.IfExp, is_test: bool = False) -> Any:
        test = self.test(node.test)
        node.body, node.orelse = map(self.test if is_test else self.visit, (node.body, node.orelse))
        if self.function.yields_in(node.body, node.orelse):
            node.test = self.gl.wrap("python_bool", test)
            return node
        choices = self.gl.thunk(node.body, "if_value"), self.gl.thunk(node.orelse, "else_value")
        return self.gl.apply("if_exp", node, test, *choices)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.gl.apply("not_", node, self.test(node.operand))
        return self.descend(node)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.descend(node)
        (symbol, right), *rest = zip([_SYMBOLS[type(op)] for op in node.ops], node.comparators)
        if not rest:
            return self.gl.apply(_OPERATORS[symbol], node, node.left, right) if symbol in _OPERATORS else node
        if self.function.yields_in(*node.comparators[1:]):
            return node
        chain = [node.left, tree.constant(symbol, node), right]
        for symbol, operand in rest:
            chain += tree.constant(symbol, node), self.gl.thunk(operand, "operand")
        return self.gl.apply("compare", node, *chain)

    def visit_Assert(self, node: ast.Assert) -> Any:
        if self.function.yields_in(node):
            return self.descend(node)
        if not __debug__:
            return tree.place(ast.Pass(), node)
        test = self.test(node.test)
        message = [self.gl.thunk(self.visit(node.msg), "message")] if node.msg else []
        return tree.statement(self.gl.apply("assert_", node, test, *message))
