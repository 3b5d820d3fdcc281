"""The compiler's own graph: pure, statically shaped, and flat.

Loop bodies and branches live in the same graph as the code around them. A loop's variables are
placeholders, and a branch is a group of selects. Nothing is placed until `schedule` runs, so dead
code, common subexpressions and loop invariants need no passes of their own.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from graphlift.tf_private import compiling
from graphlift.tf_private.compiling import Attrs

Tensor = Any
Op = Any
# An operation, or the loop whose results a placeholder stands for.
Node = Any
# Gives the outputs of a cheaper equivalent, or None to decline.
Rewrite = Callable[[Sequence[Tensor], Attrs], Any]

LARGEST_FOLD = 4096
# Larger ones fuse into their consumers, which a constant does not.
LARGEST_FILL = 16


class Forwarded(NamedTuple):
    """Stands in for an operation that was never added."""

    outputs: list[Tensor]
    inputs: Sequence[Tensor] = ()

    def get_attr(self, name: str) -> None:
        """TensorFlow reads inputs and attributes back for the sake of a tape, and none is recording."""


class Slot(NamedTuple):
    """A loop variable."""

    parameter: Tensor
    first: Tensor
    next: Tensor


@dataclasses.dataclass(eq=False)
class Loop:
    """Runs while slot 0, the counter, is below `limit`; or, with no limit, while slot 1 is true."""

    slots: list[Slot] = dataclasses.field(default_factory=list)
    limit: Tensor | None = None
    results: list[Tensor] = dataclasses.field(default_factory=list)
    # Estimated nanoseconds for all iterations, unless the loop pays for them in fuel.
    work: int = 0


class Dataflow(compiling.InterceptingGraph):
    """Shares, folds and rewrites operations as TensorFlow's own API adds them."""

    def __init__(self, rewrites: Mapping[str, Rewrite]) -> None:
        super().__init__("dataflow")
        self.rewrites = rewrites
        self.attrs: dict[Op, Attrs] = {}
        # The loops whose variables a node's value depends on.
        self.depends: dict[Node, frozenset[Loop]] = {}
        self.loop_of_result: dict[Op, Loop] = {}
        # Selects that came from one branch, and may be evaluated lazily together.
        self.branch_of: dict[Op, Hashable] = {}
        self.constants: dict[Op, Any] = {}
        self._seen: dict[Hashable, Any] = {}

    def intercept(self, kind: str, inputs: Sequence[Tensor], attrs: Attrs, dtypes: Any = None) -> Any:
        if kind == "Placeholder":
            return self.add(kind, inputs, attrs)
        key = kind, *map(id, inputs), *((name, attrs[name].SerializeToString()) for name in sorted(attrs))
        if key not in self._seen:
            self._seen[key] = self.rewritten(kind, inputs, attrs) or self._folded(self.add(kind, inputs, attrs))
        return self._seen[key]

    def add(self, kind: str, inputs: Sequence[Tensor], attrs: Attrs) -> Op:
        if any(value.HasField("func") for value in attrs.values()):
            raise ValueError(f"{kind} calls a function, which a dataflow graph cannot")
        op = self.create(kind, inputs, attrs)
        self.attrs[op] = attrs
        self.depends[op] = frozenset().union(*(self.depends[tensor.op] for tensor in inputs))
        return op

    def rewritten(self, kind: str, inputs: Sequence[Tensor], attrs: Attrs) -> Forwarded | None:
        if kind not in self.rewrites or (result := self.rewrites[kind](inputs, attrs)) is None:
            return None
        return Forwarded(list(result) if isinstance(result, list | tuple) else [result])

    def _folded(self, op: Op) -> Any:
        arrays = [known(tensor) for tensor in op.inputs]
        largest = LARGEST_FILL if op.type == "BroadcastTo" else LARGEST_FOLD
        if not arrays or any(array is None for array in arrays) or op.type.startswith("Xla"):
            return op
        if any((tensor.shape.num_elements() or 0) > largest for tensor in op.outputs):
            return op
        try:
            results = compiling.evaluate(op, arrays)
        except (*compiling.ExecutionFailure, TypeError, ValueError):
            return op  # Its row has a check that fails at run time.
        return Forwarded([tf.constant(array, tensor.dtype) for array, tensor in zip(results, op.outputs)])


def known(tensor: Tensor) -> Any:
    """The value of a constant as a NumPy array, or None."""
    op = tensor.op
    if op.type != "Const":
        return None
    constants = op.graph.constants
    if op not in constants:
        constants[op] = np.asarray(tf.make_ndarray(op.graph.attrs[op]["value"].tensor))
    return constants[op]


def dims(tensor: Tensor) -> list[int]:
    return list(tensor.shape)


def size(tensor: Tensor) -> int:
    return math.prod(tensor.shape)


def ints(values: Any) -> Tensor:
    return tf.constant(values, tf.int32)


def filled(shape: Sequence[int], value: Any, dtype: Any) -> Tensor:
    return tf.broadcast_to(tf.constant(np.array(value).astype(dtype.as_numpy_dtype)), ints(list(shape)))


def is_filled_with(tensor: Tensor, value: Any) -> bool:
    while tensor.op.type in ("BroadcastTo", "Reshape"):
        tensor = tensor.op.inputs[0]
    return (array := known(tensor)) is not None and bool(np.all(array == value))


def varies(tensor: Tensor, loop: Loop) -> bool:
    return loop in tensor.graph.depends[tensor.op]


def parameter(loop: Loop | None, dtype: Any, shape: Sequence[int]) -> Tensor:
    """A new variable of `loop`, or an input of the program."""
    tensor = tf.raw_ops.Placeholder(dtype=dtype, shape=shape)
    tensor.graph.depends[tensor.op] = frozenset([loop] if loop else [])
    return tensor


def close(loop: Loop, slots: Sequence[Slot], limit: Tensor | None) -> list[Tensor]:
    """Give a loop its body, and return its results."""
    graph = slots[0].parameter.graph
    loop.slots, loop.limit = list(slots), limit
    graph.depends[loop] = frozenset().union(*(graph.depends[t.op] for t in operands(loop))) - {loop}
    loop.results = [parameter(None, slot.first.dtype, slot.first.shape) for slot in slots]
    for result in loop.results:
        graph.depends[result.op] = graph.depends[loop]
        graph.loop_of_result[result.op] = loop
    return loop.results


def choose(branch: Hashable, test: Tensor, then: Tensor, orelse: Tensor) -> Tensor:
    """One result of a branch."""
    graph = test.graph
    inputs, attrs = [test, then, orelse], {"T": compiling.AttrValue(type=then.dtype.as_datatype_enum)}
    if simpler := graph.rewritten("SelectV2", inputs, attrs):
        return simpler.outputs[0]
    op = graph.add("SelectV2", inputs, attrs)
    graph.branch_of[op] = branch, graph.depends[op]
    return op.outputs[0]


def producer(tensor: Tensor) -> Node:
    return tensor.graph.loop_of_result.get(tensor.op, tensor.op)


def operands(node: Node) -> Sequence[Tensor]:
    if not isinstance(node, Loop):
        return node.inputs  # type: ignore[no-any-return]
    limit = [] if node.limit is None else [node.limit]
    return [*limit, *(slot.first for slot in node.slots), *(slot.next for slot in node.slots)]


def in_order(roots: Iterable[Node], earlier: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """Everything that `roots` need, each node after those it needs. Graphs are too deep for recursion."""
    ordered: list[Node] = []
    seen = set()
    stack = [(None, iter(roots))]
    while stack:
        for node in stack[-1][1]:
            if node not in seen:
                seen.add(node)
                stack.append((node, iter(earlier(node))))
                break
        else:
            ordered.append(stack.pop()[0])
    return ordered[:-1]


def varying(tensors: Iterable[Tensor], loop: Loop) -> list[Node]:
    """The nodes that compute `tensors` from the variables of `loop`, variables included."""

    def among(tensors: Iterable[Tensor]) -> list[Node]:
        return [producer(t) for t in tensors if varies(t, loop)]

    return in_order(among(tensors), lambda node: among(operands(node)))


class Substitution:
    """Rebuilds expressions with other values in place of some variables of a loop."""

    def __init__(self, loop: Loop, pairs: Iterable[tuple[Tensor, Tensor]]) -> None:
        self._loops = [loop]
        self._new = {id(old): new for old, new in pairs}

    def __call__(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        def pending(tensors: Iterable[Tensor]) -> list[Node]:
            fresh = (t for t in tensors if id(t) not in self._new)
            return [producer(t) for t in fresh if not t.graph.depends[t.op].isdisjoint(self._loops)]

        for node in in_order(pending(tensors), lambda n: [] if isinstance(n, Loop) else pending(n.inputs)):
            old = node.results if isinstance(node, Loop) else node.outputs
            if id(old[0]) not in self._new or len(old) > 1:
                new = self._rebuild_loop(node) if isinstance(node, Loop) else self._rebuild(node)
                self._new.update(zip(map(id, old), new))
        return [self._new.get(id(tensor), tensor) for tensor in tensors]

    def _rebuild(self, op: Op) -> Sequence[Tensor]:
        graph = op.graph
        inputs = [self._new.get(id(tensor), tensor) for tensor in op.inputs]
        if all(new is old for new, old in zip(inputs, op.inputs)):
            return op.outputs  # type: ignore[no-any-return]
        if op in graph.branch_of:
            return [choose((self, graph.branch_of[op][0]), *inputs)]
        outputs = graph.intercept(op.type, inputs, graph.attrs[op]).outputs
        for new, old in zip(outputs, op.outputs):
            new.set_shape(old.shape)
        return outputs  # type: ignore[no-any-return]

    def _rebuild_loop(self, old: Loop) -> list[Tensor]:
        if id(old.results[0]) in self._new:
            return [self._new[id(result)] for result in old.results]
        loop = Loop(work=old.work)
        self._loops.append(old)
        parameters = [parameter(loop, slot.first.dtype, slot.first.shape) for slot in old.slots]
        self._new.update(zip((id(slot.parameter) for slot in old.slots), parameters))
        firsts, nexts = self([slot.first for slot in old.slots]), self([slot.next for slot in old.slots])
        limit = None if old.limit is None else self([old.limit])[0]
        return close(loop, list(map(Slot, parameters, firsts, nexts)), limit)
