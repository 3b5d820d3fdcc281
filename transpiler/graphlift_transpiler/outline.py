"""List the functions that a module defines, without running it."""

import ast
from dataclasses import dataclass

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.names import local_names

_Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Entry:
    """A `def`, or a lambda that is assigned to a name, either directly or as the argument of a call."""

    name: str
    node: tree.Definition
    scopes: tuple[_Scope, ...]  # The classes and functions around it, outermost first.

    @property
    def path(self) -> str:
        """Its qualified name, without `<locals>`."""
        return ".".join([*(scope.name for scope in self.scopes), self.name])

    def enclosing_names(self) -> set[str]:
        names: set[str] = set()
        for scope in self.scopes:
            names |= {"__class__"} if isinstance(scope, ast.ClassDef) else local_names(scope)
        return names


def outline(module: ast.Module) -> list[Entry]:
    """Every function in `module`, in the order of the source."""
    entries = []
    pending: list[tuple[ast.AST, tuple[_Scope, ...]]] = [(module, ())]
    while pending:
        node, scopes = pending.pop()
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                entries.append(Entry(node.name, node, scopes))
            case ast.Assign([ast.Name(name)], (ast.Lambda() as value) | ast.Call(_, [ast.Lambda() as value])):
                entries.append(Entry(name, value, scopes))
        if not isinstance(node, ast.expr):
            inside = (*scopes, node) if isinstance(node, _Scope) else scopes
            pending += [(child, inside) for child in reversed(tree.children(node))]
    return entries
