"""Turn the generated lambdas that need a `nonlocal` statement into `def`s."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.analysis.names import LISTS_VARIABLES, frame_builtin
from graphlift_transpiler.passes.rewriter import Rewriter


def hoist_thunks(function: Function) -> list[ast.stmt]:
    """
    gl.while_(lambda: (x := step(x)), while_body)       def while_test():
                                                            return (x := step(x))
                                                        gl.while_(while_test, while_body)

    `locals()` also moves to a `def` of its own, where it sees the user's variables and no generated ones.
    """
    if function.conversion.has(ast.NamedExpr, ast.Match) or function.names.frame_builtins:
        return _Hoister(function).rewrite()
    return function.node.body


class _Hoister(Rewriter):
    def needs_statements(self, node: ast.Lambda) -> bool:
        if node not in self.gl.blocks:
            return False
        names = self.function.names_of([node.body])
        return bool(names.binds or names.frame_builtins)

    def visit_Call(self, node: ast.Call) -> Any:
        # What `exec` binds is kept with the frame, so `locals()` finds it only from that same frame.
        if frame_builtin(node) in LISTS_VARIABLES and "exec" not in self.function.names.frame_builtins:
            name = self.gl.fresh_name("variables")
            self.hoisted.append(self.gl.block(name, [tree.returning(node)], node))
            return tree.call(tree.load(name, node), [], node)
        return self.descend(node)
