"""Which names does a piece of code read, bind, delete and capture?"""

import ast
from collections.abc import Callable, Collection, Iterable
from typing import Any
from weakref import WeakKeyDictionary

from graphlift_transpiler import tree

# These look at their caller's variables when called with no arguments...
LISTS_VARIABLES = {"locals", "vars", "dir"}
# ...and these whatever the arguments.
_USES_VARIABLES = {"eval", "exec", "breakpoint"}

# A generator expression handed straight to one of these is finished when the call returns.
_CONSUMERS = {"all", "any", "dict", "frozenset", "list", "max", "min", "set", "sorted", "sum", "tuple"}


def frame_builtin(node: ast.Call) -> str | None:
    """The name of the builtin that `node` calls, if that builtin looks at its caller's variables."""
    if isinstance(node.func, ast.Name):
        name = node.func.id
        if name in _USES_VARIABLES or (name in LISTS_VARIABLES and not node.args):
            return name
    return None


class Names:
    """The names used by `nodes`, which lie in one scope. `blocks` are the generated functions among them."""

    def __init__(self, nodes: Iterable[ast.AST], blocks: Collection[ast.AST] = ()) -> None:
        self.reads: set[str] = set()
        self.binds: set[str] = set()
        self.deletes: set[str] = set()
        # Bound whenever a simple statement or an expression completes. Control flow is `Flow`'s job.
        self.always_binds: set[str] = set()
        # Used, and deleted, by closures, which may run at any later time.
        self.captures: set[str] = set()
        self.closures_delete: set[str] = set()
        self.globals: set[str] = set()
        self.nonlocals: set[str] = set()
        self.frame_builtins: set[str] = set()
        self.yields = False
        # Generated `def`s, whose insides are not counted.
        self.nested_blocks: list[ast.FunctionDef] = []

        self._blocks = blocks
        self._pending = pending = list(nodes)
        while pending:
            node = pending.pop()
            if rule := _RULES.get(type(node).__name__):
                rule(self, node)
            else:
                pending += tree.children(node)

    @property
    def used(self) -> set[str]:
        return self.reads | self.binds | self.captures | self.nonlocals

    def _bind(self, name: str) -> None:
        self.binds.add(name)
        self.always_binds.add(name)

    def _maybe(self, nodes: Iterable[ast.AST], hidden: Collection[str] = ()) -> "Names":
        """Count code that may or may not run now, apart from the names that are its own."""
        inner = Names(nodes, self._blocks)
        self.reads |= inner.reads.difference(hidden)
        self.binds |= inner.binds.difference(hidden)
        self.captures |= inner.captures.difference(hidden)
        self.frame_builtins |= inner.frame_builtins
        self.yields |= inner.yields
        return inner

    def _name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Store):
            self._bind(node.id)
            return
        self.reads.add(node.id)
        if isinstance(node.ctx, ast.Del):
            self.binds.add(node.id)
            self.deletes.add(node.id)

    def _augmented(self, node: ast.AugAssign) -> None:
        if isinstance(node.target, ast.Name):
            self.reads.add(node.target.id)
        self._pending += (node.target, node.value)

    def _annotated(self, node: ast.AnnAssign) -> None:
        if node.value or node.simple:  # `(x): int` does not make `x` a local.
            self._pending += filter(None, (node.target, node.value))

    def _alias(self, node: ast.alias) -> None:
        self._bind(node.asname or node.name.partition(".")[0])

    def _handler(self, node: ast.ExceptHandler) -> None:
        if node.name:
            self.binds.add(node.name)
            self.deletes.add(node.name)
        self._pending += tree.children(node)

    def _capture_pattern(self, node: ast.MatchAs | ast.MatchStar | ast.MatchMapping) -> None:
        if name := node.rest if isinstance(node, ast.MatchMapping) else node.name:
            self.binds.add(name)
        self._pending += tree.children(node)

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> None:
        self.yields = True
        self._pending += tree.children(node)

    def _call(self, node: ast.Call) -> None:
        if builtin := frame_builtin(node):
            self.frame_builtins.add(builtin)
        match node:
            case ast.Call(ast.Name(name), [ast.GeneratorExp() as items]) if name in _CONSUMERS:
                self._comprehension(items)
                self._pending += (node.func, *node.keywords)
            case _:
                self._pending += (node.func, *node.args, *node.keywords)

    def _comparison(self, node: ast.Compare) -> None:
        self._pending += (node.left, node.comparators[0])
        if len(node.comparators) > 1:
            self._maybe(node.comparators[1:])

    def _comprehension(self, node: tree.Comprehension) -> "Names":
        self._pending.append(node.generators[0].iter)
        return self._maybe(repeated_parts(node), hidden=targets(node))

    def _generator(self, node: ast.GeneratorExp) -> None:
        self.captures |= self._comprehension(node).used - targets(node)

    def _lambda(self, node: ast.Lambda) -> None:
        if node in self._blocks:
            self._maybe([node.body], hidden=tree.parameter_names(node))
            return
        self._pending += tree.defaults(node)
        inner = Names([node.body], self._blocks)
        self.captures |= inner.used - inner.binds - tree.parameter_names(node)
        self.frame_builtins |= inner.frame_builtins

    def _function(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self._bind(node.name)
        if isinstance(node, ast.FunctionDef) and node in self._blocks:
            self.nested_blocks.append(node)
            return
        self._pending += (*node.decorator_list, *tree.defaults(node))
        annotations = [node.returns, *(parameter.annotation for parameter in tree.parameters(node.args))]
        self.captures |= Names([*filter(None, annotations), *tree.type_parameters(node)]).used
        inner = names_in(node)
        free = free_names(node)
        self.captures |= free
        self.closures_delete |= (inner.deletes | inner.closures_delete) & free

    def _class(self, node: ast.ClassDef) -> None:
        self._bind(node.name)
        header = [*node.bases, *node.keywords]
        self._pending += (*node.decorator_list, *header)
        inner = Names([*node.body, *tree.type_parameters(node)])
        self.captures |= inner.reads | inner.captures | inner.nonlocals
        self.closures_delete |= inner.closures_delete | (inner.deletes & inner.nonlocals)

    def _type_alias(self, node: Any) -> None:
        self._bind(node.name.id)
        self.captures |= Names([node.value, *node.type_params]).used


def _short_circuit(names: Names, node: ast.AST) -> None:
    names._maybe(tree.children(node))


_RULES: dict[str, Callable[[Names, Any], object]] = {
    "Name": Names._name,
    "Constant": lambda names, node: None,
    "AugAssign": Names._augmented,
    "AnnAssign": Names._annotated,
    "alias": Names._alias,
    "ExceptHandler": Names._handler,
    "Global": lambda names, node: names.globals.update(node.names),
    "Nonlocal": lambda names, node: names.nonlocals.update(node.names),
    "Call": Names._call,
    "Compare": Names._comparison,
    "GeneratorExp": Names._generator,
    "Lambda": Names._lambda,
    "ClassDef": Names._class,
    "TypeAlias": Names._type_alias,
    **dict.fromkeys(["MatchAs", "MatchStar", "MatchMapping"], Names._capture_pattern),
    **dict.fromkeys(["Yield", "YieldFrom"], Names._yield),
    **dict.fromkeys(["BoolOp", "IfExp", "Assert"], _short_circuit),
    **dict.fromkeys(["ListComp", "SetComp", "DictComp"], Names._comprehension),
    **dict.fromkeys(["FunctionDef", "AsyncFunctionDef"], Names._function),
}

_as_written: WeakKeyDictionary[ast.AST, Names] = WeakKeyDictionary()


def names_in(node: ast.FunctionDef | ast.AsyncFunctionDef) -> Names:
    """The names in a function's body as the user wrote it. First asked before any pass runs."""
    if node not in _as_written:
        _as_written[node] = Names(node.body)
    return _as_written[node]


def local_names(node: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    names = names_in(node)
    return (names.binds - names.globals - names.nonlocals) | tree.parameter_names(node)


def free_names(node: ast.FunctionDef | ast.AsyncFunctionDef) -> set[str]:
    """The names that a function looks for in the scopes around it."""
    names = names_in(node)
    own_types = {parameter.name for parameter in tree.type_parameters(node)}
    return names.used - local_names(node) - names.globals - own_types


def targets(node: tree.Comprehension) -> set[str]:
    return Names(clause.target for clause in node.generators).binds


def repeated_parts(node: tree.Comprehension) -> list[ast.AST]:
    """All of a comprehension but its first iterable, which belongs to the scope around it."""
    first = node.generators[0]
    return [first.target, *first.ifs, *(child for child in tree.children(node) if child is not first)]
