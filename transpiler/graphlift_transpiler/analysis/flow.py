"""What does a statement do to variables, over all the paths through it?

Each statement is summarised once, from the summaries of its parts, so there is no flow graph and no
fixed point to find. Liveness and definite assignment both follow from the summaries. Sets of variables
are bit masks, which keeps a function with a thousand of them linear in practice.
"""

import ast
from collections.abc import Collection, Iterable
from typing import NamedTuple

from graphlift_transpiler import tree
from graphlift_transpiler.analysis.names import Names

EVERYTHING = -1

# TensorFlow's context managers that never swallow an exception. After any other `with`, the body may have
# stopped half way, so what it assigns must be kept from one iteration of an enclosing loop to the next.
_TRANSPARENT_MANAGERS = {"GradientTape", "control_dependencies", "device", "init_scope", "name_scope"}


class Summary(NamedTuple):
    reads: int = 0  # May be read before this code has set them.
    sets: int = 0  # Certainly bound when it runs to its end; everything, if it never does.
    binds: int = 0  # May be bound or deleted.
    deletes: int = 0
    leaves_loop: bool = False  # Holds a `break` or `continue` of a loop around it.
    leaves_function: bool = False  # Holds a `return` or `yield`.

    def then(self, other: "Summary") -> "Summary":
        reads = self.reads | (other.reads & ~self.sets)
        return self._joined(other, reads, other.bound_after(self.sets))

    def otherwise(self, other: "Summary") -> "Summary":
        return self._joined(other, self.reads | other.reads, self.sets & other.sets)

    def perhaps(self) -> "Summary":
        """This code, if it may be skipped or abandoned at any point."""
        return self.otherwise(NOTHING)

    def bound_after(self, bound_before: int) -> int:
        return (bound_before & ~self.deletes) | self.sets

    def live_before(self, live_after: int) -> int:
        return self.reads | (live_after & ~self.sets)

    def _joined(self, other: "Summary", reads: int, sets: int) -> "Summary":
        return Summary(
            reads,
            sets,
            self.binds | other.binds,
            self.deletes | other.deletes,
            self.leaves_loop or other.leaves_loop,
            self.leaves_function or other.leaves_function,
        )


NOTHING = Summary()


class Flow:
    """The summaries of one function's statements, which hold no `match` and one item per `with`."""

    def __init__(self, variables: Collection[str], blocks: Collection[ast.AST]) -> None:
        self._variables = sorted(variables)
        self._bits = {name: 1 << index for index, name in enumerate(self._variables)}
        self._blocks = blocks
        self._summaries: dict[ast.AST, Summary] = {}

    def bit(self, name: str | None) -> int:
        return self._bits.get(name or "", 0)

    def mask(self, names: Iterable[str]) -> int:
        mask = 0
        for name in names:
            mask |= self._bits.get(name, 0)
        return mask

    def names(self, mask: int) -> set[str]:
        found = set()
        while mask:
            index = mask.bit_length() - 1
            found.add(self._variables[index])
            mask ^= 1 << index
        return found

    def of(self, node: ast.AST | None) -> Summary:
        if node is None:
            return NOTHING
        if node not in self._summaries:
            self._summaries[node] = self._summarise(node)
        return self._summaries[node]

    def of_all(self, nodes: Iterable[ast.AST | None]) -> Summary:
        total = NOTHING
        for node in nodes:
            total = self.of(node) if total is NOTHING else total.then(self.of(node))
        return total

    def of_handlers(self, handlers: Iterable[ast.ExceptHandler]) -> Summary:
        total = Summary(sets=EVERYTHING)  # An exception that none of them matches goes on.
        for handler in handlers:
            total = total.otherwise(self.of(handler))
        return total

    def of_turns(self, loop: ast.While | ast.For) -> Summary:
        """What remains of a loop at the start of any turn."""
        test, target = (loop.test, None) if isinstance(loop, ast.While) else (None, loop.target)
        body = self.of_all([target, *loop.body])._replace(leaves_loop=False)
        return self.of(test).then(body.perhaps()).then(self.of_all(loop.orelse).perhaps())

    def _summarise(self, node: ast.AST) -> Summary:
        match node:
            case ast.If():
                chain = tree.branches(node)
                rest = self.of_all(chain[-1].orelse)
                for branch in reversed(chain):
                    rest = self.of(branch.test).then(self.of_all(branch.body).otherwise(rest))
                return rest
            case ast.While():
                return self.of_turns(node)
            case ast.For():
                return self.of(node.iter).then(self.of_turns(node))
            case ast.With([item]):
                body = self.of_all(node.body)
                if not _is_transparent(item.context_expr):
                    body = body.perhaps()
                return self.of(item.context_expr).then(self.of(item.optional_vars)).then(body)
            case ast.Try() | ast.TryStar():
                handled = self.of_all(node.body + node.orelse).otherwise(self.of_handlers(node.handlers))
                final = self.of_all(node.finalbody)
                return handled.then(final)._replace(reads=handled.reads | final.reads)
            case ast.ExceptHandler():
                name = self.bit(node.name)
                caught = self.of(node.type).then(Summary(sets=name, binds=name))
                return caught.then(self.of_all(node.body)).then(Summary(deletes=name))
            case ast.Break() | ast.Continue():
                return Summary(sets=EVERYTHING, leaves_loop=True)
        names = Names([node], self._blocks)
        return Summary(
            self.mask(names.reads),
            EVERYTHING if isinstance(node, ast.Return | ast.Raise) else self.mask(names.always_binds),
            self.mask(names.binds),
            self.mask(names.deletes),
            leaves_function=names.yields or isinstance(node, ast.Return),
        )


def _is_transparent(manager: ast.expr) -> bool:
    match manager:
        case ast.Call(ast.Attribute(ast.Name("tf" | "tensorflow"), name)):
            return name in _TRANSPARENT_MANAGERS
    return False
