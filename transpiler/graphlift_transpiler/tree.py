"""Walking syntax trees, and building nodes that carry the user's positions."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar, cast

Node = TypeVar("Node", bound=ast.AST)
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp

LOAD, STORE = ast.Load(), ast.Store()

_LEAF_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "type_comment"}


# For each kind of node, the fields that can hold statements or expressions.
CHILD_FIELDS: dict[type[ast.AST], tuple[str, ...]] = {
    kind: () if kind is ast.Constant else tuple(field for field in kind._fields if field not in _LEAF_FIELDS)
    for kind in vars(ast).values()
    if isinstance(kind, type) and issubclass(kind, ast.AST)
}


def children(node: ast.AST) -> list[ast.AST]:
    found: list[ast.AST] = []
    for field in CHILD_FIELDS[type(node)]:
        value = getattr(node, field, None)
        if isinstance(value, ast.AST):
            found.append(value)
        elif isinstance(value, list):
            found += [item for item in value if isinstance(item, ast.AST)]
    return found


def walk(root: ast.AST) -> list[ast.AST]:
    """Every node under `root`, parents first, without the contexts and operators that slow `ast.walk`."""
    nodes = [root]
    for node in nodes:
        nodes += children(node)
    return nodes


def clone(root: Node) -> Node:
    """A deep copy, made without recursion."""
    copies: dict[ast.AST, Any] = {node: node.__class__.__new__(node.__class__) for node in walk(root)}
    for node, copy in copies.items():
        vars(copy).update(vars(node))
        for field in CHILD_FIELDS[type(node)]:
            value = getattr(node, field, None)
            if isinstance(value, ast.AST):
                setattr(copy, field, copies[value])
            elif isinstance(value, list):
                setattr(copy, field, [copies.get(item, item) for item in value])
    return cast(Node, copies[root])


def branches(node: ast.If) -> list[ast.If]:
    """An `if` and its `elif`s. Passes loop over these, as a long chain would overflow a recursion."""
    chain = [node]
    while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
        node = node.orelse[0]
        chain.append(node)
    return chain


def parameters(args: ast.arguments) -> list[ast.arg]:
    every = [*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg]
    return [parameter for parameter in every if parameter]


def parameter_names(node: Definition) -> set[str]:
    return {parameter.arg for parameter in parameters(node.args)}


def defaults(node: Definition) -> list[ast.expr]:
    return [default for default in (*node.args.defaults, *node.args.kw_defaults) if default]


def type_parameters(node: ast.AST) -> list[Any]:
    return getattr(node, "type_params", [])  # The field is new in Python 3.12.


def functions_defined_by(node: ast.AST) -> Iterator[ast.FunctionDef]:
    """The outermost `def`s at or under `node`: methods are among them, the insides of `async def` are not."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            yield node
        elif not isinstance(node, ast.expr | ast.AsyncFunctionDef):
            pending += reversed(children(node))


def split_docstring(body: list[ast.stmt]) -> tuple[list[ast.stmt], list[ast.stmt]]:
    match body:
        case [ast.Expr(ast.Constant(str())), *_]:
            return body[:1], body[1:]
    return [], body


def is_number(node: ast.AST) -> bool:
    """Whether `node` is a number literal, with or without a sign."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
        node = node.operand
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float | complex)


def place(node: Node, at: Any) -> Node:
    """Give `node` the position of `at`."""
    placed: Any = node
    placed.lineno, placed.col_offset = at.lineno, at.col_offset
    placed.end_lineno, placed.end_col_offset = at.end_lineno, at.end_col_offset
    return node


def start_of(at: Any) -> ast.AST:
    """An empty position where `at` begins, for generated code that stands for a whole statement."""
    line, column = at.lineno, at.col_offset
    return ast.Pass(lineno=line, col_offset=column, end_lineno=line, end_col_offset=column)


def load(name: str, at: ast.AST) -> ast.Name:
    return place(ast.Name(name, LOAD), at)


def store(name: str, at: ast.AST) -> ast.Name:
    return place(ast.Name(name, STORE), at)


def constant(value: Any, at: ast.AST) -> ast.Constant:
    return place(ast.Constant(value), at)


def pair(first: ast.expr, second: ast.expr) -> ast.Tuple:
    return place(ast.Tuple([first, second], LOAD), first)


def call(function: ast.expr, args: Iterable[ast.expr], at: ast.AST) -> ast.Call:
    return place(ast.Call(function, list(args), []), at)


def assign(target: ast.expr, value: ast.expr) -> ast.Assign:
    return place(ast.Assign([target], value), target)


def statement(value: ast.expr) -> ast.Expr:
    return place(ast.Expr(value), value)


def returning(value: ast.expr) -> ast.Return:
    return place(ast.Return(value), value)


def signature(names: Sequence[str], at: ast.AST) -> ast.arguments:
    return ast.arguments([], [place(ast.arg(name), at) for name in names], None, [], [], None, [])


def define(name: str, args: ast.arguments, body: list[ast.stmt], at: ast.AST) -> ast.FunctionDef:
    fields: dict[str, Any] = {"decorator_list": [], "returns": None, "type_params": []}
    known = {field: value for field, value in fields.items() if field in ast.FunctionDef._fields}
    return place(ast.FunctionDef(name=name, args=args, body=body, **known), at)
