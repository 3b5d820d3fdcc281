"""The walk that the passes share: over one function's own code, with a way to put a `def` before it."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.conversion import Block


class Rewriter:
    """Like `ast.NodeTransformer`, but it leaves out the code that is not the function's to convert.

    That is: the bodies of nested functions and classes, annotations, and the rare expressions that must
    stay as they are (generator lambdas and asynchronous generator expressions).
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.gl = function.conversion
        # Appending here puts a statement before the one being visited, or first in the lambda being visited.
        self.hoisted: list[ast.stmt] = []

    def rewrite(self) -> list[ast.stmt]:
        return self.block(self.function.node.body)

    def visit(self, node: ast.AST) -> Any:
        return getattr(self, "visit_" + type(node).__name__, self.descend)(node)

    def descend(self, node: tree.Node) -> tree.Node:
        for field in tree.CHILD_FIELDS[type(node)]:
            value = getattr(node, field, None)
            if isinstance(value, ast.AST):
                setattr(node, field, self.visit(value))
            elif value and isinstance(value, list):
                setattr(node, field, self.block(value) if isinstance(value[0], ast.stmt) else self.each(value))
        return node

    def each(self, nodes: list[Any]) -> list[Any]:
        return [self.visit(node) if isinstance(node, ast.AST) else node for node in nodes]

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        outer, self.hoisted = self.hoisted, []
        for statement in statements:
            result = self.statement(statement)
            self.hoisted += result if isinstance(result, list) else [result]
        rewritten, self.hoisted = self.hoisted, outer
        return rewritten or [tree.place(ast.Pass(), statement) for statement in statements[:1]]

    def statement(self, node: ast.stmt) -> Any:
        return self.visit(node)

    def test(self, node: ast.expr) -> Any:
        return self.visit(node)

    def decorator(self, node: ast.expr) -> Any:
        return self.visit(node)

    def visit_If(self, node: ast.If) -> Any:
        chain = tree.branches(node)
        for branch in chain:
            branch.test = self.test(branch.test)
            branch.body = self.block(branch.body)
        chain[-1].orelse = self.block(chain[-1].orelse)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> Any:
        if node in self.gl.blocks:
            node.body = self.block(node.body)
        else:
            node.decorator_list = [self.decorator(decorator) for decorator in node.decorator_list]
            self._visit_defaults(node.args)
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        node.decorator_list = [self.decorator(decorator) for decorator in node.decorator_list]
        if not tree.type_parameters(node):  # The bases of a generic class have a scope of their own.
            node.bases, node.keywords = self.each(node.bases), self.each(node.keywords)
        return node

    def visit_TypeAlias(self, node: ast.stmt) -> Any:
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        is_async = any(isinstance(part, ast.Await) or getattr(part, "is_async", 0) for part in tree.walk(node))
        return node if is_async else self.comprehension(node)

    def visit_ListComp(self, node: tree.Comprehension) -> Any:
        return self.comprehension(node)

    visit_SetComp = visit_DictComp = visit_ListComp

    def comprehension(self, node: tree.Comprehension) -> Any:
        return self.descend(node)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        block = self.gl.blocks.get(node)
        if block is None:
            self._visit_defaults(node.args)
            if self.function.names_of([node.body]).yields:
                return node
        outer, self.hoisted = self.hoisted, self.block(block.prelude) if block else []
        node.body = self.lambda_body(node)
        statements, self.hoisted = self.hoisted, outer
        if not statements and not self.needs_statements(node):
            return node
        statements.append(tree.returning(node.body))
        return self._lift_thunk(node, block, statements) if block else self._lift_lambda(node, statements)

    def lambda_body(self, node: ast.Lambda) -> Any:
        return self.visit(node.body)

    def needs_statements(self, node: ast.Lambda) -> bool:
        return False

    def _visit_defaults(self, args: ast.arguments) -> None:
        args.defaults, args.kw_defaults = self.each(args.defaults), self.each(args.kw_defaults)

    def _lift_thunk(self, node: ast.Lambda, block: Block, body: list[ast.stmt]) -> ast.expr:
        definition = tree.define(self.gl.fresh_name(block.role), node.args, body, node)
        self.gl.blocks[definition] = Block(block.role, block.owned)
        self.hoisted.append(definition)
        return tree.load(definition.name, node)

    def _lift_lambda(self, node: ast.Lambda, body: list[ast.stmt]) -> ast.expr:
        """Turn one of the user's lambdas into a `def`, still evaluating its defaults where they stood."""
        definition = tree.define(self.gl.fresh_name("anonymous"), node.args, body, node)
        self.gl.blocks[definition] = Block(definition.name)
        self.gl.lifted_lambdas.add(definition.name)
        result = tree.load(definition.name, node)
        names = {default: self.gl.fresh_name("default") for default in tree.defaults(node)}
        if not names:
            self.hoisted.append(definition)
            return result
        node.args.defaults = [tree.load(names[default], node) for default in node.args.defaults]
        node.args.kw_defaults = [value and tree.load(names[value], node) for value in node.args.kw_defaults]
        maker = self.gl.fresh_name("make_anonymous")
        self.hoisted.append(self.gl.block(maker, [definition, tree.returning(result)], node, [*names.values()]))
        return tree.call(tree.load(maker, node), names, node)
