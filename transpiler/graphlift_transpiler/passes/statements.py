"""Turn compound statements into blocks and operator calls, and jumps into exceptions.

The walk goes backwards through each block, carrying the variables that are still to be read. A block owns
the variables that are live neither into it nor out of it, so no graph loop or branch has to carry them.
"""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.flow import EVERYTHING, Summary
from graphlift_transpiler.analysis.function import Function


def lower_statements(function: Function) -> list[ast.stmt]:
    """
    while x > 1:            def body():
        if done(x):             def while_body():
            break                   def if_body():
        x = step(x)                     raise gl.Break
    return x                        gl.if_(done(x), if_body)
                                    x = step(x)
                                gl.while_(lambda: x > 1, while_body)
                                return x
                            return gl.run(body)

    A generator keeps its own frame, along with each statement that yields or that a jump leaves.
    """
    gl, at = function.conversion, tree.start_of(function.node)
    docstring, statements = tree.split_docstring(function.node.body)
    names = function.names
    shared = function.flow.mask(function.parameters | function.free | names.captures)
    start = _Point(live=0, always_live=EVERYTHING if names.frame_builtins else shared, in_block=False)
    statements = _Statements(function).sequence(statements, start)
    if function.is_generator:
        return docstring + statements
    owned = function.variables - function.parameters
    body = gl.block(gl.name("body"), statements or [tree.place(ast.Pass(), at)], at, owned=owned)
    return [*docstring, body, tree.returning(gl.apply("run", at, tree.load(body.name, at)))]


class _Point(NamedTuple):
    """What is known at the end of a statement."""

    live: int  # Read by what follows.
    always_live: int  # Read by closures, or where a jump or an exception from here may land.
    in_block: bool

    def reading(self, variables: int) -> "_Point":
        return _Point(self.live | variables, self.always_live, self.in_block)

    def may_jump_to(self, variables: int) -> "_Point":
        return _Point(self.live, self.always_live | variables, self.in_block)


class _Statements:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.gl = function.conversion
        self.flow = function.flow

    def sequence(self, statements: list[ast.stmt], end: _Point) -> list[ast.stmt]:
        backwards: list[ast.stmt] = []
        for node in reversed(statements):
            summary = self.flow.of(node)
            backwards += reversed(self.statement(node, summary, end))
            end = _Point(summary.live_before(end.live), end.always_live, end.in_block)
        return backwards[::-1]

    def statement(self, node: ast.stmt, summary: Summary, end: _Point) -> Sequence[ast.stmt]:
        leaves = summary.leaves_loop or summary.leaves_function
        native = leaves and self.function.is_generator and not end.in_block
        match node:
            case ast.If():
                return self.native_if(node, end) if native else self.if_(node, end)
            case ast.While() | ast.For():
                each_turn = end.may_jump_to(self.flow.of_turns(node).reads | end.live)
                if native:
                    return self.native_loop(node, each_turn, end)
                return self.loop(node, each_turn, end)
            case ast.With():
                inside = end.may_jump_to(end.live)
                return self.native_with(node, inside) if native else self.with_(node, inside)
            case ast.Try() | ast.TryStar():
                handled = end.may_jump_to(self.flow.of_all(node.finalbody).reads)
                tried = handled.may_jump_to(end.live | self.flow.of_handlers(node.handlers).reads)
                tried = tried.reading(self.flow.of_all(node.orelse).reads)
                return (self.native_try if native else self.try_)(node, tried, handled, end)
            case ast.Return(value) if end.in_block:
                return _raise(self.gl.apply("Return", node, value or tree.constant(None, node)))
            case ast.Break() | ast.Continue() if end.in_block:
                return _raise(tree.place(self.gl.operator(type(node).__name__, node), node))
        return [node]

    def owned(self, summary: Summary, end: _Point) -> set[str]:
        return self.flow.names(summary.binds & ~(summary.reads | end.live | end.always_live))

    def block(self, role: str, body: list[ast.stmt], end: _Point, at: ast.AST) -> ast.FunctionDef:
        owned = self.owned(self.flow.of_all(body), end)
        body = self.sequence(body, end._replace(in_block=True))
        return self.gl.block(self.gl.name(role), body, tree.start_of(at), owned=owned)

    def optional_block(self, role: str, body: list[ast.stmt], end: _Point, at: ast.AST) -> ast.FunctionDef | None:
        return self.block(role, body, end, at) if body else None

    def binding_block(
        self, role: str, target: ast.expr | None, body: list[ast.stmt], end: _Point, at: ast.AST
    ) -> ast.FunctionDef:
        """A block that takes one value and binds `target` to it."""
        if target is None:
            parameter = self.gl.name("_")
        elif isinstance(target, ast.Name) and target.id in self.owned(self.flow.of(target), end):
            parameter = target.id
        else:
            parameter = self.gl.name("item")
            body = [tree.assign(target, tree.load(parameter, target)), *body]
        block = self.block(role, body, end, at)
        block.args = tree.signature([parameter], block)
        return block

    def if_(self, node: ast.If, end: _Point) -> list[ast.stmt]:
        chain = tree.branches(node)
        then = self.block("if_body", node.body, end, node)
        elifs = [self.block(f"elif_body_{i}", b.body, end, b) for i, b in enumerate(chain[1:], start=1)]
        orelse = self.optional_block("else_body", chain[-1].orelse, end, node)
        pairs = [
            tree.pair(self.gl.thunk(branch.test, "elif_test"), _name(block)) for branch, block in zip(chain[1:], elifs)
        ]
        operator = self.gl.apply("if_", node.test, node.test, _name(then), *pairs, orelse=_named(orelse))
        return _blocks_then(operator, then, *elifs, orelse)

    def loop(self, node: ast.While | ast.For, each_turn: _Point, end: _Point) -> list[ast.stmt]:
        first: ast.expr
        if isinstance(node, ast.While):
            name, first = "while_", self.gl.thunk(node.test, "while_test")
            body = self.block("while_body", node.body, each_turn, node)
        else:
            name, first = "for_", node.iter
            body = self.binding_block("for_body", node.target, node.body, each_turn, node)
        orelse = self.optional_block("else_body", node.orelse, end, node)
        return _blocks_then(self.gl.apply(name, first, first, _name(body), orelse=_named(orelse)), body, orelse)

    def with_(self, node: ast.With, inside: _Point) -> list[ast.stmt]:
        manager, target = node.items[0].context_expr, node.items[0].optional_vars
        body = self.binding_block("with_body", target, node.body, inside, node)
        return _blocks_then(self.gl.apply("with_", manager, manager, _name(body)), body)

    def try_(self, node: ast.Try | ast.TryStar, tried: _Point, handled: _Point, end: _Point) -> list[ast.stmt]:
        body = self.block("try_body", node.body, tried, node)
        handlers = self.handlers(node, handled) if node.handlers else None
        orelse = self.optional_block("else_body", node.orelse, handled, node)
        final = self.optional_block("finally_body", node.finalbody, end, node)
        parts = {"handlers": _named(handlers), "orelse": _named(orelse), "finalbody": _named(final)}
        return _blocks_then(self.gl.apply("try_", body, _name(body), **parts), body, handlers, orelse, final)

    def handlers(self, node: ast.Try | ast.TryStar, end: _Point) -> ast.FunctionDef:
        """A block that raises its argument under the user's own clauses, so Python does the matching."""
        owned = self.owned(self.flow.of_handlers(node.handlers), end)
        for handler in node.handlers:
            handler.body = self.sequence(handler.body, end._replace(in_block=True))
        error, at = self.gl.name("error"), tree.start_of(node)
        # The error's traceback holds this frame, and the cycle would keep every frame's objects alive.
        release = tree.place(ast.Delete([tree.place(ast.Name(error, ast.Del()), at)]), at)
        dispatch = tree.place(type(node)(_raise(tree.load(error, at)), node.handlers, [], [release]), at)
        return self.gl.block(self.gl.name("handlers"), [dispatch], at, [error], owned)

    def native_if(self, node: ast.If, end: _Point) -> list[ast.stmt]:
        chain = tree.branches(node)
        for branch in chain:
            branch.test = self.gl.wrap("python_bool", branch.test)
            branch.body = self.sequence(branch.body, end)
        chain[-1].orelse = self.sequence(chain[-1].orelse, end)
        return [node]

    def native_loop(self, node: ast.While | ast.For, each_turn: _Point, end: _Point) -> list[ast.stmt]:
        node.body, node.orelse = self.sequence(node.body, each_turn), self.sequence(node.orelse, end)
        if isinstance(node, ast.While):
            node.test = self.gl.wrap("python_bool", node.test)
        else:
            node.iter = self.gl.wrap("iterate", node.iter)
            node.target = self.unpack_in_body(node.target, node.body)
        return [node]

    def native_with(self, node: ast.With, inside: _Point) -> list[ast.stmt]:
        node.body = self.sequence(node.body, inside)
        if target := node.items[0].optional_vars:
            node.items[0].optional_vars = self.unpack_in_body(target, node.body)
        return [node]

    def native_try(self, node: ast.Try | ast.TryStar, tried: _Point, handled: _Point, end: _Point) -> list[ast.stmt]:
        node.body, node.orelse = self.sequence(node.body, tried), self.sequence(node.orelse, handled)
        for handler in node.handlers:
            handler.body = self.sequence(handler.body, handled)
        node.finalbody = self.sequence(node.finalbody, end)
        return [node]

    def unpack_in_body(self, target: ast.expr, body: list[ast.stmt]) -> ast.expr:
        """Move a target that unpacks into an assignment, where a later pass finds it."""
        if not isinstance(target, ast.Tuple | ast.List):
            return target
        item = self.gl.name("item")
        body.insert(0, tree.assign(target, tree.load(item, target)))
        return tree.store(item, target)


def _raise(exception: ast.expr) -> list[ast.stmt]:
    return [tree.place(ast.Raise(exception, None), exception)]


def _name(block: ast.FunctionDef) -> ast.expr:
    return tree.load(block.name, block)


def _named(block: ast.FunctionDef | None) -> ast.expr | None:
    return _name(block) if block else None


def _blocks_then(operator: ast.Call, *blocks: ast.FunctionDef | None) -> list[ast.stmt]:
    return [*filter(None, blocks), tree.statement(operator)]
