"""Check the reads of variables that may have no value.

In a block such a read would raise NameError where Python raises UnboundLocalError, and after a tensor
condition only the running graph knows whether the variable was bound.
"""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.analysis.names import targets
from graphlift_transpiler.passes.expressions import update_variable
from graphlift_transpiler.passes.rewriter import Rewriter


def check_unbound_reads(function: Function) -> list[ast.stmt]:
    """
    if c:                   if c:
        y = 1                   y = 1
    return x + y            return x + gl.bound(lambda: y)
    """
    return _Reads(function).rewrite()


class _Reads(Rewriter):
    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self.flow = flow = function.flow
        self.closures_delete = flow.mask(function.names.closures_delete)
        self.ever_deleted = flow.mask(function.names.deletes) | self.closures_delete
        # The variables that certainly have a value at the point being visited.
        self.bound = flow.mask(function.parameters | (function.free - function.maybe_unbound))

    def is_unsure(self, name: str) -> bool:
        return bool(self.flow.bit(name) & (~self.bound | self.closures_delete))

    def checked(self, node: ast.Name) -> ast.expr:
        return self.gl.apply("bound", node, self.gl.thunk(tree.load(node.id, node), "read"))

    def statement(self, node: ast.stmt) -> Any:
        after = self.flow.of(node).bound_after(self.bound)
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            for definition in tree.functions_defined_by(node):
                inner = self.function.nested[definition]
                unsure = self.flow.mask(inner.free) & (~after | self.ever_deleted)
                inner.maybe_unbound = self.flow.names(unsure)
        result = self.visit(node)
        self.bound = after
        return result

    def expression(self, node: ast.expr) -> Any:
        after = self.flow.of(node).bound_after(self.bound)
        result = self.visit(node)
        self.bound = after
        return result

    def branch(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        before = self.bound
        result = self.block(statements)
        self.bound = before
        return result

    def visit_Name(self, node: ast.Name) -> Any:
        return self.checked(node) if isinstance(node.ctx, ast.Load) and self.is_unsure(node.id) else node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.descend(node)
        if isinstance(node.target, ast.Name) and self.is_unsure(node.target.id):
            return update_variable(self.gl, node, self.checked(node.target))
        return node

    def visit_Delete(self, node: ast.Delete) -> Any:
        match node.targets:
            case [ast.Name(name) as target] if self.is_unsure(name):
                return [tree.statement(self.checked(target)), node]
        return self.descend(node)

    def visit_If(self, node: ast.If) -> Any:
        chain = tree.branches(node)
        for branch in chain:
            branch.test = self.expression(branch.test)
            branch.body = self.branch(branch.body)
        chain[-1].orelse = self.branch(chain[-1].orelse)
        return node

    def visit_While(self, node: ast.While) -> Any:
        self.bound &= ~self.flow.of(node).deletes
        node.test = self.expression(node.test)
        node.body, node.orelse = self.branch(node.body), self.branch(node.orelse)
        return node

    def visit_For(self, node: ast.For) -> Any:
        node.iter = self.expression(node.iter)
        self.bound &= ~self.flow.of(node).deletes
        node.orelse = self.branch(node.orelse)
        node.target = self.expression(node.target)
        node.body = self.block(node.body)
        return node

    def visit_withitem(self, node: ast.withitem) -> Any:
        node.context_expr = self.expression(node.context_expr)
        node.optional_vars = node.optional_vars and self.expression(node.optional_vars)
        return node

    def visit_Try(self, node: ast.Try | ast.TryStar) -> Any:
        at_any_point = self.bound & ~self.flow.of(node).deletes
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        for handler in node.handlers:
            self.bound = at_any_point
            handler.type = handler.type and self.expression(handler.type)
            self.bound |= self.flow.bit(handler.name)
            handler.body = self.block(handler.body)
        self.bound = at_any_point
        node.finalbody = self.block(node.finalbody)
        return node

    visit_TryStar = visit_Try

    def lambda_body(self, node: ast.Lambda) -> Any:
        outer = self.bound
        if node not in self.gl.blocks:
            own = tree.parameter_names(node) | self.function.names_of([node.body]).binds
            self.bound = (outer & ~self.ever_deleted) | self.flow.mask(own)
        body = self.visit(node.body)
        self.bound = outer
        return body

    def comprehension(self, node: tree.Comprehension) -> Any:
        first, outer = node.generators[0], self.bound
        iterable, first.iter = self.visit(first.iter), tree.constant(None, node)
        if isinstance(node, ast.GeneratorExp):
            self.bound &= ~self.ever_deleted
        self.bound |= self.flow.mask(targets(node))
        self.descend(node)
        first.iter, self.bound = iterable, outer
        return node
