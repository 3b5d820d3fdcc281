"""Which variables does a function have, and whose are they?"""

import ast
from collections.abc import Collection, Iterable, Iterator

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.flow import Flow
from graphlift_transpiler.analysis.names import Names, free_names, local_names, names_in
from graphlift_transpiler.conversion import Conversion


class Function:
    """One of the user's `def`s. Its lambdas and comprehensions are part of it; nested `def`s are not."""

    def __init__(
        self, node: ast.FunctionDef, conversion: Conversion, enclosing: Collection[str], push: bool = False
    ) -> None:
        self.node = node
        self.conversion = conversion
        self.push = push
        self.names = names_in(node)
        self.is_generator = self.names.yields and not push
        self.parameters = tree.parameter_names(node)
        self.variables = local_names(node)
        self.free = free_names(node).intersection(enclosing)
        self.in_class = "__class__" in enclosing
        # Free variables that may be unbound when this function runs. The enclosing function fills it in.
        self.maybe_unbound: set[str] = set()
        self.flow = Flow(self.variables | self.free, conversion.blocks)

        visible = self.variables.union(enclosing) - self.names.globals
        self.nested = {
            inner: Function(inner, conversion, visible | {"__class__"} if is_method else visible)
            for inner, is_method in _nested_definitions(node)
        }

    def with_nested(self) -> Iterator["Function"]:
        """This function and all that it contains, outermost first."""
        yield self
        for inner in self.nested.values():
            yield from inner.with_nested()

    def names_of(self, nodes: Iterable[ast.AST]) -> Names:
        return Names(nodes, self.conversion.blocks)

    def yields_in(self, *nodes: ast.AST) -> bool:
        """Whether `nodes` hold a `yield`, which cannot move into another function."""
        return self.is_generator and self.names_of(nodes).yields


def _nested_definitions(node: ast.FunctionDef) -> Iterator[tuple[ast.FunctionDef, bool]]:
    """The `def`s directly inside `node`, each with whether it is a method."""
    pending: list[ast.AST] = list(node.body)
    while pending:
        part = pending.pop()
        if isinstance(part, ast.FunctionDef | ast.ClassDef):
            for inner in tree.functions_defined_by(part):
                yield inner, inner is not part
        elif not isinstance(part, ast.expr | ast.AsyncFunctionDef):
            pending += tree.children(part)
