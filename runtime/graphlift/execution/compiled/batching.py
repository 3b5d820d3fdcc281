"""Takes out of a counted loop all the work that is no part of a recurrence, and does it in batches.

    for i in range(n):                     us = xs @ w
        h = f(h, xs[i] @ w)        ->      for i in range(n):
        total += g(h @ v)                      hs[i] = h = f(h, us[i])
                                           total += sum(g(hs @ v), axis=0)

A loop with no recurrence disappears altogether.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.arrays import elements, overwrite, positions, put, reshape, resize, take
from graphlift.execution.compiled.costs import is_product
from graphlift.execution.compiled.dataflow import (
    Loop,
    Node,
    Op,
    Slot,
    Substitution,
    Tensor,
    close,
    dims,
    filled,
    in_order,
    ints,
    is_filled_with,
    known,
    operands,
    parameter,
    producer,
    size,
    varies,
    varying,
)
from graphlift.tf_private.compiling import Batcher

# Larger operations keep the processor busy alone, and their batches would leave its cache.
LARGEST_OPERAND = 1 << 17
LARGEST_BATCH = 1 << 22
# A product with fewer rows spends its time loading the other operand.
FEW_ROWS = 16
UPDATE = "XlaDynamicUpdateSlice"
# Operations that add to, or narrow, the inputs at these positions.
LINEAR = [("Sub", [0]), *((kind, [position]) for kind in ("AddV2", "LogicalAnd") for position in (0, 1))]


class _Iterations:
    """The values of a loop's tensors in all iterations, one row each."""

    def __init__(self, loop: Loop, counter: Tensor, limit: Tensor, count: int, is_backwards: bool) -> None:
        self.loop, self.count, self.limit = loop, count, limit
        self.row = count - 1 - counter if is_backwards else counter
        self.batched = {id(counter): ints(np.arange(count)[:: -1 if is_backwards else 1])}
        self._batcher = Batcher(counter.graph, count)

    def values(self, tensor: Tensor) -> Tensor:
        if (scalar := known(tensor)) is not None and scalar.ndim == 0:
            return tf.constant(np.full(self.count, scalar))
        if not varies(tensor, self.loop):
            return tf.broadcast_to(tensor, ints([self.count, *tensor.shape]))

        def pending(tensors: Iterable[Tensor]) -> list[Op]:
            return [t.op for t in tensors if varies(t, self.loop) and id(t) not in self.batched]

        for op in in_order(pending([tensor]), lambda op: pending(op.inputs)):
            if not Batcher.supports(op):
                raise ValueError(f"{op.type} has no batched form")
            inputs = [self.batched.get(id(t), t) for t in op.inputs]
            outputs = self._batcher.convert(op, inputs, [id(t) in self.batched for t in op.inputs])
            for old, new in zip(op.outputs, outputs):
                new.set_shape([self.count, *old.shape])
                self.batched[id(old)] = new
        return self.batched[id(tensor)]

    def masked(self, rows: Tensor, otherwise: Tensor) -> Tensor:
        """There may be more rows than the loop has iterations."""
        if known(self.limit) is not None:
            return rows
        return tf.where(positions(dims(rows), 0) < self.limit, rows, otherwise)

    def terms(self, tensor: Tensor) -> Tensor:
        return self.masked(self.values(tensor), filled([], tensor.dtype == tf.bool, tensor.dtype))

    def total(self, term: Tensor) -> Tensor:
        op = term.op
        if id(term) in self.batched or not _is_summed_by_parts(term, self.loop):
            return tf.reduce_sum(self.terms(term), 0)
        if op.type == "AddV2":
            return self.total(op.inputs[0]) + self.total(op.inputs[1])
        # A sum of products is one product with a longer inner axis.
        a, b = map(self.terms, op.inputs)
        a = a if op.get_attr("transpose_a") else tf.transpose(a, [0, 2, 1])
        b = tf.transpose(b, [0, 2, 1]) if op.get_attr("transpose_b") else b
        a, b = (reshape(x, [x.shape[0] * x.shape[1], x.shape[2]]) for x in (a, b))
        return tf.matmul(a, b, transpose_a=True)


def _is_summed_by_parts(term: Tensor, loop: Loop) -> bool:
    op = term.op
    return varies(term, loop) and (
        op.type == "MatMul" or (op.type == "AddV2" and op.inputs[0].shape == op.inputs[1].shape)
    )


def _never_batched(term: Tensor, loop: Loop) -> list[Op]:
    """The operations at the top of a sum, of which only the total is computed."""
    if not _is_summed_by_parts(term, loop):
        return []
    below = term.op.inputs if term.op.type == "AddV2" else ()
    return [term.op, *(op for part in below for op in _never_batched(part, loop))]


class _Split:
    """Sorts the variables of a loop into those that recur, and those that only collect something."""

    def __init__(self, loop: Loop, counter: Tensor, carried: Mapping[int, Slot], limit: Tensor, count: int) -> None:
        self.loop, self.counter, self.carried, self.limit, self.count = loop, counter, carried, limit, count
        # The variables other than the counter that each node needs.
        self.needs: dict[Node, frozenset[Op]] = {}
        self._survey()
        # The loop of a gradient reads its lists backwards. Counting down makes those reads plain slices.
        reads = [op for op, needs in self.needs.items() if not needs and getattr(op, "type", "") == "GatherV2"]
        is_backwards = known(limit) is not None and 2 * sum(_counts_down(op.inputs[1]) for op in reads) > len(reads)
        self.iterations = _Iterations(loop, counter, limit, count, is_backwards)

    def _survey(self) -> None:
        for node in varying([slot.next for slot in self.carried.values()], self.loop):
            is_variable = not isinstance(node, Loop) and node.type == "Placeholder" and node is not self.counter.op
            self.needs[node] = frozenset([node] if is_variable else ()).union(*map(self._needs_of, operands(node)))

    def _is_batchable(self, tensor: Tensor) -> bool:
        return not self._needs_of(tensor) and all(map(self._fits, varying([tensor], self.loop)))

    def _latch(self, slot: Slot) -> tuple[Tensor, Tensor] | None:
        """For a variable that keeps its first value until it is set to one other: when, and to what.

        A total that starts as the Python number 0 brings such a flag with it, and so does its gradient.
        """
        op = slot.next.op
        if not varies(slot.next, self.loop):
            return tf.constant(True), slot.next
        if op.type == "SelectV2" and op.inputs[0].shape.rank == 0 and self._is_batchable(test := op.inputs[0]):
            for when, value, kept in ((test, *op.inputs[1:]), (~test, *op.inputs[:0:-1])):
                if kept is slot.parameter and not varies(value, self.loop):
                    return when, value
        return None

    def _open_latches(self) -> dict[int, Tensor]:
        """Make each latch a function of the counter, and return its result."""
        iterations, results, pairs = self.iterations, {}, []
        for i, slot in self.carried.items():
            if (latch := self._latch(slot)) is not None:
                is_set = tf.cast(iterations.values(latch[0]), tf.int32)
                was_set = tf.cumsum(is_set, exclusive=True, reverse=iterations.row is not self.counter) > 0
                pairs.append((slot.parameter, tf.where(take(was_set, iterations.row), latch[1], slot.first)))
                results[i] = tf.where(tf.reduce_sum(iterations.masked(is_set, ints(0))) > 0, latch[1], slot.first)
        if results:
            left = {i: slot for i, slot in self.carried.items() if i not in results}
            nexts = Substitution(self.loop, pairs)([slot.next for slot in left.values()])
            self.carried = {i: slot._replace(next=following) for (i, slot), following in zip(left.items(), nexts)}
            self._survey()
        return results

    def _only_at_first(self, test: Tensor, outcome: bool) -> bool:
        if not self._is_batchable(test) or (outcomes := known(self.iterations.values(test))) is None:
            return False
        return not np.any((outcomes == outcome) & (known(self.iterations.values(self.counter)) > 0))

    def _needs_of(self, tensor: Tensor) -> frozenset[Op]:
        return self.needs.get(producer(tensor), frozenset())

    def _fits(self, node: Node) -> bool:
        largest = min(LARGEST_OPERAND, LARGEST_BATCH // self.count)
        if isinstance(node, Loop) or not (Batcher.supports(node) or node is self.counter.op):
            return False
        return max(size(t) for t in (*node.inputs, *node.outputs) if varies(t, self.loop)) <= largest

    def _accumulates(self, tensor: Tensor, slot: Slot) -> bool:
        """Whether `tensor` is the variable plus something, or the variable and something."""
        while tensor is not slot.parameter:
            op = tensor.op
            carrying = [i for i, operand in enumerate(op.inputs) if slot.parameter.op in self._needs_of(operand)]
            if op.type == "SelectV2" and carrying == [1, 2]:
                return self._accumulates(op.inputs[1], slot) and self._accumulates(op.inputs[2], slot)
            if op.type == "SelectV2" and carrying in ([1], [2]) and op.inputs[0].shape.rank == 0:
                # Dropping the variable while it is still zero is the same as adding to it.
                is_sum = slot.first.dtype != tf.bool and is_filled_with(slot.first, 0)
                is_linear = is_sum and self._only_at_first(op.inputs[0], carrying == [2])
            else:
                is_linear = (op.type, carrying) in LINEAR
            if not is_linear:
                return False
            tensor = op.inputs[carrying[0]]
        return True

    def _term(self, slot: Slot) -> Tensor | None:
        """What each iteration adds to a variable, or adds to one of its rows, or writes to its next row."""
        op = slot.next.op
        if self._accumulates(slot.next, slot):
            neutral = filled(dims(slot.first), slot.first.dtype == tf.bool, slot.first.dtype)
            return Substitution(self.loop, [(slot.parameter, neutral)])([slot.next])[0]
        if op.type != UPDATE or op.inputs[0] is not slot.parameter:
            return None
        _, row, starts = op.inputs
        is_row = dims(row) == [1, *dims(slot.first)[1:]] and all(is_filled_with(at, 0) for at in elements(starts)[1:])
        if not is_row or not self._is_batchable(starts):
            return None
        if is_added := _adds_to_row(slot):
            row = row.op.inputs[1]
        is_collected = slot.parameter.op not in self._needs_of(row) and (is_added or self._first_row(slot) is not None)
        return row if is_collected else None

    def _first_row(self, slot: Slot) -> int | None:
        index = elements(slot.next.op.inputs[2])[0]
        indices, counters = known(self.iterations.values(index)), known(self.iterations.values(self.counter))
        if indices is None or np.ptp(indices - counters) or not 0 <= indices.min() < slot.first.shape[0]:
            return None
        return int(indices.min())

    def _result(self, slot: Slot, term: Tensor) -> Tensor:
        iterations = self.iterations
        if slot.next.op.type != UPDATE:
            if term.dtype == tf.bool:
                return slot.first & tf.reduce_all(iterations.terms(term), 0)
            return slot.first + iterations.total(term)
        if _adds_to_row(slot):
            rows = reshape(iterations.terms(term), [self.count, *dims(term)[1:]])
            indices = iterations.values(elements(slot.next.op.inputs[2])[0])
            return slot.first + tf.math.unsorted_segment_sum(rows, indices, slot.first.shape[0])
        first, shape = self._first_row(slot) or 0, dims(slot.first)
        rows = reshape(iterations.values(term), [self.count, *shape[1:]])
        rows = rows if iterations.row is self.counter else tf.reverse(rows, [0])
        count = min(self.count, shape[0] - first)
        rows = iterations.masked(resize(rows, [count, *shape[1:]]), slot.first[first : first + count])
        if is_filled_with(slot.first, 0):
            return tf.pad(rows, [[first, shape[0] - first - count]] + [[0, 0]] * len(shape[1:]))
        return overwrite(slot.first, rows, [ints(first), *[ints(0)] * len(shape[1:])])

    def collectors(self) -> tuple[dict[int, Tensor], list[Tensor]]:
        """The terms of the variables that can leave the loop, and the recurring tensors that those need."""
        read = frozenset().union(*(self._needs_of(slot.next) - {slot.parameter.op} for slot in self.carried.values()))
        terms = {i: self._term(slot) for i, slot in self.carried.items() if slot.parameter.op not in read}
        recurring = [slot for i, slot in self.carried.items() if terms.get(i) is None]
        core = {node for node in varying([slot.next for slot in recurring], self.loop) if self.needs[node]}
        core |= {slot.parameter.op for slot in recurring}

        def outside_core(tensors: Iterable[Tensor]) -> list[Node]:
            return [producer(t) for t in tensors if varies(t, self.loop) and producer(t) not in core]

        options = {}
        for i, term in terms.items():
            nodes = [] if term is None else in_order(outside_core([term]), lambda node: outside_core(operands(node)))
            if term is None:
                continue
            summed = [] if self.carried[i].next.op.type == UPDATE else _never_batched(term, self.loop)
            if all(node in summed or self._fits(node) for node in nodes):
                stored = {id(t): t for t in (term, *(t for node in nodes for t in node.inputs)) if producer(t) in core}
                options[i] = stored, any(map(is_product, nodes))
        # Storing a tensor pays only if it takes a product out of the loop.
        kept = {key: t for stored, has_product in options.values() if has_product for key, t in stored.items()}
        return {i: terms[i] for i, (stored, _) in options.items() if stored.keys() <= kept.keys()}, list(kept.values())

    def _precomputed(self, nexts: list[Tensor]) -> list[Tensor]:
        """Read thin products that depend only on the counter from batches."""
        products: list[Op] = []
        unfit: set[Node] = set()
        for node in varying(nexts, self.loop):
            if self.needs.get(node) or not self._fits(node) or not unfit.isdisjoint(map(producer, node.inputs)):
                unfit.add(node)
            elif is_product(node) and math.prod(node.outputs[0].shape[:-1]) < FEW_ROWS:
                products.append(node)
        results = [op.outputs[0] for op in products]
        rows = [take(self.iterations.values(result), self.iterations.row) for result in results]
        return Substitution(self.loop, zip(results, rows))(nexts) if products else nexts

    def run(self, counting: Slot) -> dict[int, Tensor]:
        latched = self._open_latches()
        terms, stored = self.collectors()
        staying = {i: slot for i, slot in self.carried.items() if i not in terms}
        slots = list(staying.values())
        for tensor in stored:
            rows = parameter(self.loop, tensor.dtype, [self.count, *tensor.shape])
            slots.append(Slot(rows, filled(dims(rows), 0, rows.dtype), put(rows, self.iterations.row, tensor)))
        nexts = self._precomputed([slot.next for slot in slots])
        _, *results = close(self.loop, [counting, *(s._replace(next=n) for s, n in zip(slots, nexts))], self.limit)
        self.iterations.batched.update(zip(map(id, stored), results[len(staying) :]))
        collected = {i: self._result(self.carried[i], term) for i, term in terms.items()}
        return latched | dict(zip(staying, results)) | collected


def _adds_to_row(slot: Slot) -> bool:
    """Whether the slot is the gradient of `xs` in a loop that reads `xs[i]`."""
    _, row, starts = slot.next.op.inputs
    if row.op.type != "AddV2" or (old := row.op.inputs[0].op).type != "XlaDynamicSlice":
        return False
    return old.inputs[0] is slot.parameter and old.inputs[1] is starts and row.op.inputs[1].shape == row.shape


def _counts_down(index: Tensor) -> bool:
    """Whether the counter appears in `index` with a negative factor, as far as a glance can tell."""
    for _ in range(8):
        if index.op.type == "Mul" and (factor := known(index.op.inputs[1])) is not None:
            return bool(np.all(factor < 0))
        if not (unknown := [operand for operand in index.op.inputs if known(operand) is None]):
            break
        index = unknown[0]
    return False


def batched(
    loop: Loop, counting: Slot, carried: Mapping[int, Slot], limit: Tensor, count: int
) -> dict[int, Tensor] | None:
    """The results of a loop that runs `limit` times, which is at most `count`. None if it cannot be batched."""
    try:
        return _Split(loop, counting.parameter, carried, limit, count).run(counting)
    except ValueError:
        return None  # The converter of an operation declined.
