"""Lowers tensor lists to buffers of fixed capacity, and optionals to their contents."""

import dataclasses
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled.arrays import in_range, positions, put, reshape, take
from graphlift.execution.compiled.dataflow import Op, Tensor, dims, filled, ints, known
from graphlift.execution.compiled.lowering import Handler, Lowering
from graphlift.execution.compiled.values import (
    ArrayForm,
    Filler,
    Listed,
    ListForm,
    Padded,
    Value,
    assemble,
    data_of,
    form_of,
    join,
    leaves_of,
    masked,
    padded,
    padded_axes,
    sizes_of,
)
from graphlift.execution.operations import Uncompilable


def _listed(value: Value) -> Listed:
    value = value.value if isinstance(value, Filler) else value
    if not isinstance(value, Listed):
        raise Uncompilable("its list comes from outside")
    return value


def _widened(items: Listed, form: ListForm) -> Listed:
    wider = join(items.form, form)
    return assemble(wider, iter(leaves_of(items, wider)))  # type: ignore[no-any-return]


def _with_length(lowering: Lowering, op: Op, items: Listed, length: Tensor) -> Listed:
    """Make room for `length` items."""
    capacity = lowering.sizes.capacity(op, 0) if known(length) is None else int(known(length))
    items = _widened(items, ListForm(capacity))
    lowering.require(in_range(length, items.form.capacity + 1))
    return dataclasses.replace(items, length=length)


def _stored(items: Listed, op: Op, item_shape: Tensor | None = None) -> Listed:
    """The same list with rows. If it has held nothing so far, the operation says what shape they have."""
    item = items.form.item
    if item is None:
        shape = None if item_shape is None else known(item_shape)
        if shape is None or shape.ndim == 0 or (shape < 0).any():
            raise ValueError("it reads an empty list")
        item = ArrayForm(op.get_attr("element_dtype"), tuple(shape.tolist()))
    return _widened(items, ListForm(item=item))


def _read(lowering: Lowering, op: Op, items: Listed, index: Tensor, item_shape: Tensor) -> Value:
    lowering.require(in_range(index, items.length))
    if items.form.only is not None:
        return items.form.only.deref()
    items = _widened(_stored(items, op, item_shape), ListForm(1))
    return assemble(items.form.item, (take(rows, index) for rows in items.rows))


def _write(items: Listed, index: Tensor, item: Value) -> Listed:
    is_invariant = isinstance(item, tf.Tensor) and not item.graph.depends[item.op]
    items = _widened(items, ListForm(1, form_of(item), item.ref() if is_invariant else None))
    if items.form.only is not None:
        return items
    leaves = leaves_of(item, items.form.item)
    return dataclasses.replace(items, rows=tuple(put(rows, index, leaf) for rows, leaf in zip(items.rows, leaves)))


def _stacked(lowering: Lowering, op: Op, items: Listed, item_shape: Tensor | None) -> Value:
    items = _stored(items, op, item_shape)
    form = items.form.item
    if not isinstance(form, ArrayForm):
        raise Uncompilable("it stacks lists")
    data, *sizes = items.rows
    item_sizes: list[Any] = list(form.shape)
    for axis, of_each in zip(sorted(form.padded), sizes):
        item_sizes[axis] = of_each[0]
        agreeing = masked(padded(tf.equal(of_each, item_sizes[axis]), [items.length]), True)
        lowering.require(tf.reduce_all(agreeing))
    if known(items.length) != 0 and not op.outputs[0].shape[1:].is_fully_defined():
        lowering.require(items.length > 0)  # An empty list does not know the shape of its items.
    return padded(data, [items.length, *item_sizes])


def _reserve(lowering: Lowering, op: Op, item_shape: Tensor, length: Tensor) -> Listed:
    return _with_length(lowering, op, Listed(ListForm(reserved=True), length), length)


def _from_tensor(lowering: Lowering, op: Op, value: Value, item_shape: Tensor) -> Listed:
    data, (length, *sizes) = data_of(value), sizes_of(value)
    axes = [axis - 1 for axis in padded_axes(value) if axis]
    item = ArrayForm(data.dtype, tuple(data.shape[1:]), frozenset(axes))
    rows = data, *(tf.broadcast_to(sizes[axis], data.shape[:1]) for axis in axes)
    return Listed(ListForm(data.shape[0], item), length, rows)


def _push(lowering: Lowering, op: Op, items: Value, item: Value) -> Listed:
    items = _listed(items)
    return _write(_with_length(lowering, op, items, items.length + 1), items.length, item)


def _pop(lowering: Lowering, op: Op, items: Value, item_shape: Tensor) -> list[Value]:
    items = _listed(items)
    last = items.length - 1
    return [dataclasses.replace(items, length=last), _read(lowering, op, items, last, item_shape)]


def _set(lowering: Lowering, op: Op, items: Value, index: Tensor, item: Value) -> Listed:
    items = _listed(items)
    if op.get_attr("resize_if_index_out_of_bounds"):
        lowering.require(index <= items.length)  # Otherwise there would be a gap to clear.
        items = _with_length(lowering, op, items, tf.maximum(items.length, index + 1))
    lowering.require(in_range(index, items.length))
    return _write(items, index, item)


def _resize(lowering: Lowering, op: Op, items: Value, length: Tensor) -> Listed:
    old = _listed(items)
    new = _widened(_with_length(lowering, op, old, length), ListForm(reserved=True))
    cleared = (tf.where(positions(dims(rows), 0) < old.length, rows, tf.zeros_like(rows)) for rows in new.rows)
    return dataclasses.replace(new, rows=tuple(cleared))


def _stack(lowering: Lowering, op: Op, items: Value, item_shape: Tensor) -> Value:
    items = _listed(items)
    if (expected := op.get_attr("num_elements")) >= 0:
        lowering.require(tf.equal(items.length, expected))
        items = dataclasses.replace(items, length=ints(expected))
    return _stacked(lowering, op, items, item_shape)


def _gather(lowering: Lowering, op: Op, items: Value, indices: Value, item_shape: Tensor) -> Value:
    return lowering.expand(tf.gather, _stacked(lowering, op, _listed(items), item_shape), indices)


def _concat(lowering: Lowering, op: Op, items: Value, item_shape: Tensor, leading: Tensor) -> list[Value]:
    stacked = _stacked(lowering, op, _listed(items), item_shape)
    data, (length, each, *sizes) = data_of(stacked), sizes_of(stacked)
    if known(each) is None:
        raise Uncompilable("the lengths of its items depend on the data")
    joined = reshape(data, [data.shape[0] * data.shape[1], *data.shape[2:]])
    lengths = filled(data.shape[:1], data.shape[1], tf.int64)
    return [padded(joined, [length * each, *sizes]), padded(lengths, [length])]


def _item_shape(lowering: Lowering, op: Op, items: Value) -> Tensor:
    """Gradients pass this to lists of their own, which learn their shapes from their items anyway."""
    item, dtype = _listed(items).form.item, op.outputs[0].dtype
    return tf.constant(item.shape if isinstance(item, ArrayForm) and not item.padded else -1, dtype)


def _zeros_like(lowering: Lowering, op: Op, value: Value) -> Value:
    if isinstance(value, Listed):
        item = value.form.item
        dense = item if isinstance(item, ArrayForm) and not item.padded else None
        if item is not dense:
            raise Uncompilable("the shapes of its items depend on the data")
        return _widened(Listed(ListForm(value.form.capacity, reserved=True), value.length), ListForm(item=dense))
    if isinstance(value, Padded):
        return Padded(tf.zeros_like(value.data), value.sizes)
    return value if isinstance(value, Filler) else tf.zeros_like(value)


def _add_many(lowering: Lowering, op: Op, *terms: Value) -> Value:
    present = [term for term in terms if not isinstance(term, Filler)] or [terms[0]]
    total = present[0]
    for term in present[1:]:
        total = _add_lists(lowering, total, term) if isinstance(term, Listed) else lowering.expand(tf.add, total, term)
    return total


def _add_lists(lowering: Lowering, a: Listed, b: Listed) -> Listed:
    lowering.require(tf.equal(a.length, b.length))
    item = join(a.form.item, b.form.item)
    if item is not None and (not isinstance(item, ArrayForm) or item.padded):
        raise Uncompilable("the shapes of its items depend on the data")
    form = ListForm(max(a.form.capacity, b.form.capacity), item, None, True)
    return Listed(form, a.length, tuple(map(tf.add, leaves_of(a, form)[1:], leaves_of(b, form)[1:])))


def _optional_contents(lowering: Lowering, op: Op, *contents: Value) -> Value:
    if len(contents) != len(op.outputs):
        raise Uncompilable("it holds several tensors")
    return contents[0]


LISTS: dict[str, Handler] = {
    "EmptyTensorList": lambda lowering, op, item_shape, most: Listed(ListForm(), ints(0)),
    "TensorListReserve": _reserve,
    "TensorListFromTensor": _from_tensor,
    "TensorListLength": lambda lowering, op, items: _listed(items).length,
    "TensorListElementShape": _item_shape,
    "TensorListPushBack": _push,
    "TensorListPopBack": _pop,
    "TensorListGetItem": lambda lowering, op, items, *rest: _read(lowering, op, _listed(items), *rest),
    "TensorListSetItem": _set,
    "TensorListResize": _resize,
    "TensorListStack": _stack,
    "TensorListGather": _gather,
    "TensorListConcatV2": _concat,
    "ZerosLike": _zeros_like,
    "AddN": _add_many,
    "OptionalFromValue": _optional_contents,
    "OptionalGetValue": _optional_contents,
    "OptionalNone": lambda lowering, op: Filler(),
    "FakeParam": lambda lowering, op: Filler(),
}
