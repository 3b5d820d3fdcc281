"""Tell the runtime how many values an assignment unpacks, which a symbolic tensor cannot work out."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.passes.rewriter import Rewriter


def lower_unpacking(function: Function) -> list[ast.stmt]:
    """
    a, *b = value               a, *b = gl.unpack(value, 2, star=1)
    i, (x, y) = value           i, part = gl.unpack(value, 2)
                                x, y = gl.unpack(part, 2)
    a, b = b, a                 a, b = b, a
    """
    return _Unpacking(function).rewrite() if function.conversion.has(ast.Tuple, ast.List) else function.node.body


def _unpacks(target: ast.expr) -> bool:
    return isinstance(target.value if isinstance(target, ast.Starred) else target, ast.Tuple | ast.List)


def _is_display_of(value: ast.expr, length: int) -> bool:
    if not isinstance(value, ast.Tuple | ast.List):
        return False
    return len(value.elts) == length and not any(isinstance(item, ast.Starred) for item in value.elts)


class _Unpacking(Rewriter):
    def visit_Assign(self, node: ast.Assign) -> Any:
        if not any(map(_unpacks, node.targets)):
            return node
        if len(node.targets) == 1:
            return self.assign(node.targets[0], node.value)
        value = self.gl.fresh_name("value")
        statements: list[ast.stmt] = [tree.assign(tree.store(value, node), node.value)]
        for target in node.targets:
            statements += self.assign(target, tree.load(value, target))
        return statements

    def assign(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        if not isinstance(target, ast.Tuple | ast.List):
            return [tree.assign(target, value)]
        parts = target.elts
        if not _is_display_of(value, len(parts)):
            stars = [tree.constant(i, target) for i, part in enumerate(parts) if isinstance(part, ast.Starred)]
            count = tree.constant(len(parts), target)
            value = self.gl.apply("unpack", target, value, count, star=stars[0] if stars else None)
        # Targets are bound from left to right, so all that follow a nested one wait for it.
        later: list[ast.stmt] = []
        for index, part in enumerate(parts):
            if later or _unpacks(part):
                name = self.gl.fresh_name("part")
                if isinstance(part, ast.Starred):
                    part.value, part = tree.store(name, part), part.value
                else:
                    parts[index] = tree.store(name, part)
                later += self.assign(part, tree.load(name, part))
        return [tree.assign(target, value), *later]
