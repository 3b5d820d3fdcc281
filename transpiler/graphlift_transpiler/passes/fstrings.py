"""Turn f-strings into calls, so that a tensor in one is formatted when its value exists."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.passes.rewriter import Rewriter


def lower_fstrings(function: Function) -> list[ast.stmt]:
    """
    f"loss {x:.3f} {y!r}"           gl.format("loss {:.3f} {!r}", x, y)
    f"{x:.{digits}f}"               gl.format("{:{}}", x, gl.format(".{}f", digits))
    """
    return _Strings(function).rewrite() if function.conversion.has(ast.JoinedStr) else function.node.body


class _Strings(Rewriter):
    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        if _literal_text(node) is not None:
            return node
        changed_later = _changed_by_later_fields(node)
        template = ""
        values: list[ast.expr] = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                field, arguments = self.field(part)
                if part in changed_later:
                    field, arguments = "{}", [self.format(field, arguments, node)]
                template += field
                values += arguments
            elif isinstance(part, ast.Constant):
                template += str(part.value).replace("{", "{{").replace("}", "}}")
        return self.format(template, values, node)

    def format(self, template: str, values: list[ast.expr], at: ast.AST) -> ast.expr:
        return self.gl.apply("format", at, tree.constant(template, at), *values)

    def field(self, node: ast.FormattedValue) -> tuple[str, list[ast.expr]]:
        field = "" if node.conversion < 0 else "!" + chr(node.conversion)
        values = [self.visit(node.value)]
        if node.format_spec:
            spec = _literal_text(node.format_spec)
            if spec is None or "{" in spec or "}" in spec:
                spec = "{}"
                values.append(self.visit(node.format_spec))
            field += ":" + spec
        return "{" + field + "}", values


def _literal_text(node: ast.expr) -> str | None:
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    texts = [str(part.value) for part in parts if isinstance(part, ast.Constant)]
    return "".join(texts) if len(texts) == len(parts) else None


def _changed_by_later_fields(node: ast.JoinedStr) -> set[ast.AST]:
    """The fields to format at once: `f"{stack} {stack.pop()}"` shows the stack as it was before."""
    fields: set[ast.AST] = set()
    receivers: set[str | None] = set()
    for part in reversed(node.values):
        if isinstance(part, ast.FormattedValue):
            if _root_name(part.value) in receivers - {None}:
                fields.add(part)
            calls = [inner.func for inner in tree.walk(part) if isinstance(inner, ast.Call)]
            receivers.update(map(_root_name, calls))
    return fields


def _root_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
