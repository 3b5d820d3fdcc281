"""Operations on `Rows`. Each gives a new `Rows`, and trusts that its index is in range."""

from dataclasses import replace
from typing import Any

import tensorflow as tf

from graphlift.staging import slots
from graphlift.staging.forms import Form, leaf_of, number_of, widened
from graphlift.staging.slots import INDEX, Leaf, Slot
from graphlift.staging.tapes import on_idle_tapes
from graphlift.staging.values import SMALL, Number, Rows
from graphlift.tf_private.gradients import set_gradient


def _plus(a: int | Number, b: int | Number, sign: int = 1) -> Any:
    """Positions stay 32 bits wide, which general arithmetic could not prove."""
    if isinstance(b, int):
        return number_of(leaf_of(a) + sign * b, SMALL) if b else a
    return Number((tf.add if sign > 0 else tf.subtract)(INDEX.tensor(leaf_of(a)), INDEX.tensor(b.tensor)), SMALL)


def _position(rows: Rows, index: int | Number) -> Leaf:
    return INDEX.tensor(
        leaf_of(_plus(index if isinstance(index, int) else Number(INDEX.tensor(index.tensor)), rows.start))
    )


def length(rows: Rows) -> Any:
    return _plus(rows.stop, rows.start, -1)


@on_idle_tapes
def item_at(rows: Rows, index: int | Number) -> Any:
    position = _position(rows, index)
    leaves = [slots.get_item(column, slot, position) for column, slot in zip(rows.columns, rows.item.slots())]
    # The gradient of a branch or loop can reach only the tensors of its own graph.
    stop = tf.identity(rows.stop.tensor) if isinstance(rows.stop, Number) else rows.stop

    def gradient(op: tf.Operation, upstream: tf.Tensor) -> tuple[Any, ...]:
        # TensorFlow's own asks the list for its length, and so saves the whole list on each iteration.
        size = INDEX.tensor(stop)
        zeros = tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=size, element_dtype=upstream.dtype)
        return tf.raw_ops.TensorListSetItem(input_handle=zeros, index=op.inputs[1], item=upstream), None, None

    for leaf in leaves:
        set_gradient(leaf.op, gradient)
    return rows.item.build(iter(leaves), {})


@on_idle_tapes
def appended(rows: Rows, item: Form, snapshot: Form) -> Rows:
    """`item` covers both the items of `rows` and `snapshot`."""
    columns = map(slots.push, widened(rows, item).columns, item.slots(), item.fill(snapshot))
    return Rows(item, tuple(columns), rows.start, _plus(rows.stop, 1))


def replaced(rows: Rows, item: Form, index: int | Number, snapshot: Form) -> Rows:
    position = _position(rows, index)
    columns = (
        tf.raw_ops.TensorListSetItem(input_handle=column, index=position, item=slot.tensor(leaf))
        for column, slot, leaf in zip(widened(rows, item).columns, item.slots(), item.fill(snapshot))
    )
    return replace(rows, item=item, columns=tuple(columns))


def extended(rows: Rows, item: Form, more: Rows) -> Rows:
    more, count = widened(more, item), length(more)

    def copy_item(index: tf.Tensor, columns: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        position = _position(more, Number(index))
        leaves = (slots.get_item(column, slot, position) for column, slot in zip(more.columns, item.slots()))
        return index + 1, list(map(slots.push, columns, item.slots(), leaves))

    limit = INDEX.tensor(leaf_of(count))
    start = 0, list(widened(rows, item).columns)
    _, columns = tf.while_loop(lambda index, _: index < limit, copy_item, start, maximum_iterations=limit)
    return Rows(item, tuple(columns), rows.start, _plus(rows.stop, count))


def without_last(rows: Rows) -> Rows:
    columns = (
        tf.raw_ops.TensorListPopBack(input_handle=column, element_shape=slot.shape_tensor(), element_dtype=slot.dtype)[
            0
        ]
        for column, slot in zip(rows.columns, rows.item.slots())
    )
    return replace(rows, columns=tuple(columns), stop=_plus(rows.stop, -1))


def without_first(rows: Rows, count: int | Number = 1) -> Rows:
    return replace(rows, start=_plus(rows.start, count))


def stacked(rows: Rows, column: tf.Tensor, slot: Slot) -> tf.Tensor:
    """One leaf of every item, along a new first axis."""
    if rows.start.__class__ is int and rows.start == 0:
        value = slots.stacked(column, slot)
    else:
        indices = tf.range(INDEX.tensor(leaf_of(rows.start)), INDEX.tensor(leaf_of(rows.stop)))
        value = tf.raw_ops.TensorListGather(
            input_handle=column, indices=indices, element_shape=slot.shape_tensor(), element_dtype=slot.dtype
        )
    count = length(rows)
    value.set_shape(tf.TensorShape([count if isinstance(count, int) else None]).concatenate(slot.shape))
    return value
