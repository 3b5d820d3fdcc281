"""What the passes share while they convert one function: generated names, blocks and the `gl` alias."""

import ast
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count

from graphlift_transpiler import tree

# Stands for the operators in code that is to be compiled. No program holds this constant by chance.
PLACEHOLDER = f"<operators {id(tree):x}>"

_NAMING_FIELDS = ("id", "arg", "name", "asname", "rest")


@dataclass
class Block:
    """A generated `def` or lambda. It shares every variable with its function except those it owns."""

    role: str
    owned: Collection[str] = ()
    # Statements to run first. A lambda that has any is later turned into a `def`.
    prelude: list[ast.stmt] = field(default_factory=list)


def identifiers(nodes: Sequence[ast.AST]) -> set[str]:
    """Every name that `nodes` use or bind."""
    found = set()
    for node in nodes:
        fields = vars(node)
        for key in _NAMING_FIELDS:
            if key in fields and isinstance(fields[key], str):
                found.add(fields[key].partition(".")[0])
        if isinstance(node, ast.Global | ast.Nonlocal):
            found.update(node.names)
    return found


def avoiding(taken: Collection[str], name: str) -> str:
    while name in taken:
        name += "_"
    return name


class Conversion:
    """The state of one conversion. With no `alias`, the operators are written as `PLACEHOLDER`."""

    def __init__(self, root: ast.AST, alias: str | None) -> None:
        nodes = tree.walk(root)
        self.alias = alias
        self.blocks: dict[ast.AST, Block] = {}
        self.generated_names: set[str] = set()
        self.lifted_lambdas: set[str] = set()
        self._kinds = set(map(type, nodes))
        self.users_names = identifiers(nodes)
        self._counters: dict[str, count[int]] = {}

    def has(self, *kinds: type[ast.AST]) -> bool:
        """Whether the user wrote any such node. A pass with nothing to do can save its walk."""
        return not self._kinds.isdisjoint(kinds)

    def name(self, role: str) -> str:
        """A name that the user does not use; the same each time, for things that are used at once."""
        name = avoiding(self.users_names, role)
        self.generated_names.add(name)
        return name

    def fresh_name(self, role: str) -> str:
        number = next(self._counters.setdefault(role, count(1)))
        return self.name(role if number == 1 else f"{role}_{number}")

    def operator(self, name: str, at: ast.AST) -> ast.Attribute:
        """`gl.name`"""
        # CPython reports a method call at the last line of the attribute, so this must not span lines.
        at = tree.start_of(at)
        module = tree.load(self.alias, at) if self.alias else tree.constant(PLACEHOLDER, at)
        return tree.place(ast.Attribute(module, name, tree.LOAD), at)

    def apply(self, name: str, at: ast.AST, /, *args: ast.expr, **options: ast.expr | None) -> ast.Call:
        """`gl.name(*args, **options)`, leaving out the options that are None."""
        keywords = [tree.place(ast.keyword(key, value), at) for key, value in options.items() if value]
        return tree.place(ast.Call(self.operator(name, at), list(args), keywords), at)

    def wrap(self, name: str, value: ast.expr) -> ast.Call:
        """`gl.name(value)`"""
        return self.apply(name, value, value)

    def is_operator(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.Attribute):
            return False
        if isinstance(node.value, ast.Name):
            return node.value.id == self.alias
        return isinstance(node.value, ast.Constant) and node.value.value is PLACEHOLDER

    def applied(self, node: ast.AST) -> str | None:
        """The name of the operator that `node` calls, if it calls one."""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            return node.func.attr if self.is_operator(node.func) else None
        return None

    def thunk(
        self, value: ast.expr, role: str, parameters: Sequence[str] = (), owned: Collection[str] = ()
    ) -> ast.Lambda:
        """`lambda: value`, for an operator to evaluate when it chooses."""
        node = tree.place(ast.Lambda(tree.signature(parameters, value), value), value)
        self.blocks[node] = Block(role, owned)
        return node

    def block(
        self,
        name: str,
        body: list[ast.stmt],
        at: ast.AST,
        parameters: Sequence[str] = (),
        owned: Collection[str] = (),
    ) -> ast.FunctionDef:
        node = tree.define(name, tree.signature(parameters, at), body, at)
        self.blocks[node] = Block(name, owned)
        return node
