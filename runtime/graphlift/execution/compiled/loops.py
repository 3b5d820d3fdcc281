"""Turns a lowered loop body into the cheapest loop that means the same, and makes it pay in fuel.

XLA cannot be interrupted, so each iteration spends fuel. A call that runs out goes to the plain tier.
"""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence

import tensorflow as tf

from graphlift.execution.compiled.arrays import as_index
from graphlift.execution.compiled.batching import batched
from graphlift.execution.compiled.costs import total_cost
from graphlift.execution.compiled.dataflow import (
    LARGEST_FOLD,
    Loop,
    Slot,
    Substitution,
    Tensor,
    close,
    ints,
    known,
    parameter,
    varies,
    varying,
)

# A loop that is known to take fewer nanoseconds than this pays nothing itself.
FREE_WORK = 50_000_000


def difference(a: Tensor, b: Tensor) -> int | None:
    """The integer `a - b`, if that is a constant."""
    terms: Counter[int] = Counter()
    pending, constant = [(a, 1), (b, -1)], 0
    for _ in range(64):
        if not pending:
            return None if any(terms.values()) else constant
        tensor, factor = pending.pop()
        kind, inputs = tensor.op.type, list(tensor.op.inputs)
        if (value := known(tensor)) is not None:
            constant += factor * int(value)
        elif kind in ("AddV2", "Sub"):
            pending += [(inputs[0], factor), (inputs[1], factor if kind == "AddV2" else -factor)]
        elif kind == "Mul" and any(known(operand) is not None for operand in inputs):
            scale, other = sorted(inputs, key=lambda operand: known(operand) is None)
            pending.append((other, factor * int(known(scale))))
        else:
            terms[id(tensor)] += factor
    return None


def _step(slot: Slot) -> int | None:
    """What each iteration adds to a variable, if that is a constant."""
    if slot.next is slot.parameter or slot.next is slot.first:
        return 0
    if slot.first.dtype in (tf.int32, tf.int64) and slot.first.shape.rank == 0:
        step = difference(slot.next, slot.parameter)
        return step if step is not None and abs(step) <= tf.int32.max else None
    return None


def _after(count: Tensor, first: Tensor, step: int) -> Tensor:
    return first + tf.cast(count, first.dtype) * step if step else first


def _conjuncts(test: Tensor) -> list[Tensor]:
    if test.op.type == "LogicalAnd":
        return [part for operand in test.op.inputs for part in _conjuncts(operand)]
    return [] if known(test) else [test]


def _limit_in(test: Tensor, counter: Tensor, loop: Loop) -> Tensor | None:
    """`n`, if the test is `counter < n`."""
    if test.op.type != "Less" or varies(test.op.inputs[1], loop):
        return None
    tested, limit = test.op.inputs
    if tested.op.type == "Cast" and tested.dtype == tf.int64:
        tested = tested.op.inputs[0]
    return tf.maximum(as_index(limit), 0) if tested is counter else None


def finish(loop: Loop, slots: Sequence[Slot], test: Tensor, lengths: Mapping[int, int], batching: bool) -> list[Tensor]:
    """The results of running `slots` while `test` holds.

    Slots 0 and 1 are the ok flag and the fuel. `lengths` gives the capacity for each slot that is a list's length.
    """
    counter = parameter(loop, tf.int32, [])
    carried = dict(enumerate(slots))
    # Counters, list lengths and invariants are all functions of one counter.
    steps: dict[int, int] = {}
    while found := {i: step for i, slot in carried.items() if i > 1 and (step := _step(slot)) is not None}:
        steps |= found
        replace = Substitution(
            loop, [(slots[i].parameter, _after(counter, slots[i].first, step)) for i, step in found.items()]
        )
        kept = [i for i in carried if i not in found]
        test, *nexts = replace([test, *(carried[i].next for i in kept)])
        carried = {i: slots[i]._replace(next=following) for i, following in zip(kept, nexts)}

    work = 1 + total_cost(varying([test, *(slot.next for slot in carried.values())], loop))
    limits = [_limit_in(part, counter, loop) for part in _conjuncts(test)]
    counting = Slot(counter, ints(0), counter + 1)
    if limits and all(limit is not None for limit in limits) and carried[1].next is carried[1].parameter:
        limit = functools.reduce(tf.minimum, limits)
        # A list that every iteration lengthens or shortens bounds their number.
        bounds = [capacity for i, capacity in lengths.items() if steps.get(i)]
        most = min(bounds, default=0) if known(limit) is None else int(known(limit))
        count, results = _counted(loop, counting, carried, limit, work, most if batching else 0)
    else:
        count, results = _tested(loop, counting, carried, test, work)
    return [_after(count, slot.first, steps[i]) if i in steps else results[i] for i, slot in enumerate(slots)]


def _counted(
    loop: Loop, counting: Slot, carried: dict[int, Slot], limit: Tensor, work: int, batch_size: int
) -> tuple[Tensor, dict[int, Tensor]]:
    """A loop whose number of iterations is known on entry, and is paid for in advance."""
    results = {i: slot.first for i, slot in carried.items() if slot.next is slot.parameter}
    changing = {i: slot for i, slot in carried.items() if i not in results}
    if known(limit) is not None and int(known(limit)) * work <= FREE_WORK:
        loop.work = int(known(limit)) * work
    else:
        results[1] -= tf.cast(limit, tf.int64) * min(work, 1 << 28)
        limit = tf.where(results[1] >= 0, limit, 0)
    found = batched(loop, counting, changing, limit, batch_size) if 1 < batch_size <= LARGEST_FOLD else None
    if found is None:
        found = dict(zip(changing, close(loop, [counting, *changing.values()], limit)[1:]))
    results |= found
    if batch_size:
        results[0] &= limit <= batch_size  # A batch checks only the iterations that it has rows for.
    return limit, results


def _tested(
    loop: Loop, counting: Slot, carried: dict[int, Slot], test: Tensor, work: int
) -> tuple[Tensor, dict[int, Tensor]]:
    """A loop that computes its next test at the end of the body, where it fuses with the rest."""
    carried[1] = carried[1]._replace(next=carried[1].next - work)
    slots = [counting, *carried.values()]
    # After a failed check the values are arbitrary, and might never end the loop.
    test = test & carried[0].parameter & (carried[1].parameter >= 0)
    (first,) = Substitution(loop, [(slot.parameter, slot.first) for slot in slots])([test])
    (following,) = Substitution(loop, [(slot.parameter, slot.next) for slot in slots])([test])
    going = Slot(parameter(loop, tf.bool, []), first, following)
    count, _, *results = close(loop, [counting, going, *carried.values()], None)
    return count, dict(zip(carried, results))
