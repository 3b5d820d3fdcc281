"""Computes the variables of a loop for all iterations at once, where no iteration needs the last.

    for i in range(n):                  total += sum(f(xs), axis=0)
        total += f(xs[i])        ->     ys = g(xs)
        ys[i] = g(xs[i])
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.arrays import elements, overwrite, reshape
from graphlift.execution.compiled.costs import elements_touched
from graphlift.execution.compiled.dataflow import (
    Loop,
    Op,
    in_order,
    producer,
    Slot,
    Substitution,
    Tensor,
    dims,
    filled,
    ints,
    is_filled_with,
    known,
    varies,
    varying,
)
from graphlift.tf_private.compiling import Batcher

# Larger operations keep the processor busy alone, and their batches would leave its cache.
LARGEST_OPERAND = 1 << 15
LARGEST_BATCH = 1 << 21
UPDATE = "XlaDynamicUpdateSlice"


class _Iterations:
    """All iterations of one loop."""

    def __init__(self, loop: Loop, counter: Tensor, slots: Sequence[Slot], count: int) -> None:
        self.loop, self.count = loop, count
        nodes = varying([slot.next for slot in slots], loop)
        largest = min(LARGEST_OPERAND, LARGEST_BATCH // count)
        # For each node, the variables other than the counter that it needs; or None, if it cannot be batched.
        self.needs: dict[object, set[int | None]] = {}
        for node in nodes:
            if isinstance(node, Loop):
                self.needs |= {result.op: {None} for result in node.results}
            elif node.type == "Placeholder":
                self.needs[node] = set() if node is counter.op else {id(node.outputs[0])}
            else:
                self.needs[node] = set().union(*map(self._needs_of, node.inputs))
                if elements_touched(node) > largest or not Batcher.supports(node) and node.type != UPDATE:
                    self.needs[node].add(None)
        free = [op for op, needs in self.needs.items() if not needs]
        # The loop of a gradient reads its lists backwards. Counting down makes those reads plain slices.
        backwards = sum(1 if _counts_down(op.inputs[1]) else -1 for op in free if op.type == "GatherV2") > 0
        self._batched = {id(counter): ints(np.arange(count)[:: -1 if backwards else 1])}
        self._batcher = Batcher(counter.graph, count)

    def _needs_of(self, tensor: Tensor) -> set[int | None]:
        return self.needs.get(tensor.op, set())

    def all_values(self, tensor: Tensor) -> Tensor:
        if not varies(tensor, self.loop):
            return tf.broadcast_to(tensor, ints([self.count, *tensor.shape]))

        def pending(tensors: Iterable[Tensor]) -> list[Op]:
            return [t.op for t in tensors if varies(t, self.loop) and id(t) not in self._batched]

        for op in in_order(pending([tensor]), lambda op: pending(op.inputs)):
            if isinstance(producer(op.outputs[0]), Loop) or not Batcher.supports(op):
                raise ValueError(f"{op.type} has no batched form")
            inputs = [self._batched.get(id(t), t) for t in op.inputs]
            outputs = self._batcher.convert(op, inputs, [id(t) in self._batched for t in op.inputs])
            for old, new in zip(op.outputs, outputs):
                new.set_shape([self.count, *old.shape])
                self._batched[id(old)] = new
        return self._batched[id(tensor)]

    def result(self, slot: Slot) -> Tensor | None:
        if self._needs_of(slot.next) != {id(slot.parameter)}:
            return None
        if self._accumulates(slot.next):
            is_flag = slot.first.dtype == tf.bool
            neutral = filled(dims(slot.first), is_flag, slot.first.dtype)
            (term,) = Substitution(self.loop, [(slot.parameter, neutral)])([slot.next])
            return slot.first & tf.reduce_all(self.all_values(term), 0) if is_flag else slot.first + self._sum(term)
        if slot.next.op.type == UPDATE and slot.next.op.inputs[0] is slot.parameter:
            return self._rows(slot)
        return None

    def _accumulates(self, tensor: Tensor) -> bool:
        """Whether `tensor` is the variable plus something, or the variable and something."""
        while (op := tensor.op).type != "Placeholder":
            carrying = [i for i, operand in enumerate(op.inputs) if self._needs_of(operand)]
            if op.type == "SelectV2" and carrying == [1, 2]:
                return self._accumulates(op.inputs[1]) and self._accumulates(op.inputs[2])
            if not ((op.type in ("AddV2", "LogicalAnd") and len(carrying) == 1) or (op.type, carrying) == ("Sub", [0])):
                return False
            tensor = op.inputs[carrying[0]]
        return True

    def _sum(self, term: Tensor) -> Tensor:
        op = term.op
        if op.type == "AddV2" and varies(term, self.loop) and op.inputs[0].shape == op.inputs[1].shape:
            return self._sum(op.inputs[0]) + self._sum(op.inputs[1])
        if op.type == "MatMul" and all(varies(operand, self.loop) for operand in op.inputs):
            # A sum of products is one product with a longer inner axis.
            a, b = map(self.all_values, op.inputs)
            a = a if op.get_attr("transpose_a") else tf.transpose(a, [0, 2, 1])
            b = tf.transpose(b, [0, 2, 1]) if op.get_attr("transpose_b") else b
            a, b = (reshape(x, [x.shape[0] * x.shape[1], x.shape[2]]) for x in (a, b))
            return tf.matmul(a, b, transpose_a=True)
        return tf.reduce_sum(self.all_values(term), 0)

    def _rows(self, slot: Slot) -> Tensor | None:
        """The result for a buffer that each iteration writes the next row of."""
        _, row, starts = slot.next.op.inputs
        index, *others = elements(starts)
        if self._needs_of(row) or self._needs_of(starts) or dims(row) != [1, *dims(slot.first)[1:]]:
            return None
        indices = known(self.all_values(index))
        if indices is None or not all(is_filled_with(other, 0) for other in others):
            return None
        order, first = np.argsort(indices), int(indices.min())
        if first < 0 or indices[order].tolist() != list(range(first, min(first + self.count, slot.first.shape[0]))):
            return None
        rows = tf.gather(reshape(self.all_values(row), [self.count, *dims(row)[1:]]), ints(order))
        if is_filled_with(slot.first, 0):
            after = slot.first.shape[0] - first - self.count
            return tf.pad(rows, [[first, after]] + [[0, 0]] * len(others))
        return overwrite(slot.first, rows, [ints(first), *others])


def _counts_down(index: Tensor) -> bool:
    """Whether the counter appears in `index` with a negative factor, as far as a glance can tell."""
    for _ in range(8):
        if index.op.type == "Mul" and (factor := known(index.op.inputs[1])) is not None:
            return bool(np.all(factor < 0))
        if not (operands := [operand for operand in index.op.inputs if known(operand) is None]):
            break
        index = operands[0]
    return False


def batch(loop: Loop, counter: Tensor, carried: Mapping[int, Slot], count: int) -> dict[int, Tensor]:
    """The results of those variables that need no loop."""
    changing = {i: slot for i, slot in carried.items() if slot.next is not slot.parameter}
    iterations = _Iterations(loop, counter, list(changing.values()), count)
    results = {}
    for i, slot in changing.items():
        try:
            if (result := iterations.result(slot)) is not None:
                results[i] = result
        except ValueError:
            continue  # An operation has no batched form.
    # A variable that the rest of the loop reads has to stay in it.
    while True:
        staying = (slot.next for i, slot in changing.items() if i not in results)
        read = {node for node in varying(staying, loop)}
        if not (needed := [i for i in results if changing[i].parameter.op in read]):
            return results
        for i in needed:
            del results[i]
