"""Turn comprehensions and generator expressions into operator calls, one for each `for` clause."""

import ast
from typing import Any

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.analysis.names import repeated_parts, targets
from graphlift_transpiler.passes.rewriter import Rewriter

_OPERATORS: dict[type[ast.AST], str] = {
    ast.ListComp: "list_comp",
    ast.SetComp: "set_comp",
    ast.DictComp: "dict_comp",
    ast.GeneratorExp: "generator",
}


def lower_comprehensions(function: Function) -> list[ast.stmt]:
    """
    [x * x for x in xs if x]        gl.list_comp(xs, lambda x: x * x, when=lambda x: x)
    {k: v for k, v in pairs}        gl.dict_comp(pairs, lambda k, v: (k, v), unpack=2)

    Closures must all see one variable, as they do in Python, so here the target becomes a shared cell:

    [lambda: i for i in xs]         def comprehension(items):
                                        def element(item):
                                            i = item
                                            return lambda: i
                                        return gl.list_comp(items, element)
                                    comprehension(xs)
    """
    return _Comprehensions(function).rewrite() if function.conversion.has(*_OPERATORS) else function.node.body


def _as_parameters(target: ast.expr) -> list[str] | None:
    """The names in a target, if a lambda's parameters can stand for it."""
    parts = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    names = [part.id for part in parts if isinstance(part, ast.Name)]
    return names if names and len(set(names)) == len(parts) else None


class _Comprehensions(Rewriter):
    def comprehension(self, node: tree.Comprehension) -> Any:
        if not self.needs_shared_targets(node):
            return self.visit(self.clauses(node, shared=False))
        first, items = node.generators[0], self.gl.name("items")
        iterable, first.iter = first.iter, tree.load(items, first.iter)
        scope = self.gl.thunk(self.clauses(node, shared=True), "comprehension", [items], targets(node))
        return self.visit(tree.call(scope, [iterable], node))

    def needs_shared_targets(self, node: tree.Comprehension) -> bool:
        if any(clause.ifs and not _as_parameters(clause.target) for clause in node.generators):
            return True  # The filter unpacks the item, which can be done only once.
        return not self.function.names_of(repeated_parts(node)).captures.isdisjoint(targets(node))

    def clauses(self, node: tree.Comprehension, shared: bool) -> ast.expr:
        value = tree.pair(node.key, node.value) if isinstance(node, ast.DictComp) else node.elt
        for clause in reversed(node.generators):
            operator = _OPERATORS[type(node)] if clause is node.generators[0] else "generator"
            names = None if shared else _as_parameters(clause.target)
            parameters = names or [self.gl.name("item")]
            owned = () if shared else self.function.names_of([clause.target]).binds
            element = self.gl.thunk(value, "element", parameters, owned)
            when = self.gl.thunk(clause.ifs[0], "when", parameters) if clause.ifs else None
            unpack = flatten = None
            if names is None:
                binding = tree.assign(clause.target, tree.load(parameters[0], clause.target))
                self.gl.blocks[when or element].prelude.append(binding)
            elif not isinstance(clause.target, ast.Name):
                unpack = tree.constant(len(names), node)
            if clause is not node.generators[-1]:
                flatten = tree.constant(True, node)
            value = self.gl.apply(operator, node, clause.iter, element, when=when, unpack=unpack, flatten=flatten)
        return value
