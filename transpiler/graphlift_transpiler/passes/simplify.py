"""Remove the forms that would not survive a move into a nested function."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.passes.rewriter import Rewriter


def simplify(function: Function) -> list[ast.stmt]:
    """
    global total                        (declared again by the last pass, in each block that needs it)
    x: int = super().size()             x = super(__class__, self).size()
    with a, b: ...                      with a:
                                            with b: ...
    key = lambda v: -v                  key = lambda v: gl.run(lambda: -v)
    yield x                             gl.yield_(x)       (only in the push form of a generator)
    """
    return _Simplifier(function).rewrite()


class _Simplifier(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.innermost: tree.Definition = function.node

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> Any:
        return []

    visit_Nonlocal = visit_Global

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        # A function never evaluates these annotations, and a `nonlocal` name may not have one.
        return self.descend(tree.place(ast.Assign([node.target], node.value), node)) if node.value else []

    def visit_Delete(self, node: ast.Delete) -> Any:
        return [tree.place(ast.Delete([target]), node) for target in self.each(node.targets)]

    def visit_With(self, node: ast.With) -> Any:
        self.descend(node)
        while len(node.items) > 1:
            node.body = [tree.place(ast.With([node.items.pop()], node.body), node)]
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(ast.Name("super"), [], []) if self.function.in_class:
                positional = self.innermost.args.posonlyargs + self.innermost.args.args
                if positional and "super" not in self.function.variables | self.function.free:
                    node.args = [tree.load("__class__", node), tree.load(positional[0].arg, node)]
        return self.descend(node)

    def lambda_body(self, node: ast.Lambda) -> Any:
        outer, self.innermost = self.innermost, node
        body = self.visit(node.body)
        self.innermost = outer
        owned = self.function.names_of([body]).binds - tree.parameter_names(node)
        return self.gl.apply("run", body, self.gl.thunk(body, "result", owned=owned))

    def visit_Yield(self, node: ast.Yield | ast.YieldFrom) -> Any:
        self.descend(node)
        if not self.function.push:
            return node
        operator = "yield_" if isinstance(node, ast.Yield) else "yield_from"
        return self.gl.apply(operator, node, node.value or tree.constant(None, node))

    visit_YieldFrom = visit_Yield
