"""Lowers the operations that read shapes, or make tensors whose shapes depend on the data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.arrays import as_index, elements, in_range, put, reshape, resize, take
from graphlift.execution.compiled.dataflow import Loop, Op, Slot, Tensor, close, dims, filled, ints, known, parameter
from graphlift.execution.compiled.lowering import Handler, Lowering
from graphlift.execution.compiled.values import (
    Padded,
    Progression,
    Value,
    data_of,
    masked,
    padded,
    padded_axes,
    sizes_of,
)
from graphlift.execution.operations import Uncompilable
from graphlift.tf_private import compiling


def shape_vector(sizes: Sequence[Tensor], dtype: tf.DType = tf.int32) -> Tensor:
    return tf.stack([tf.cast(size, dtype) for size in sizes]) if sizes else tf.zeros([0], dtype)


def _at_largest(lowering: Lowering, tensor: Tensor) -> Any:
    op, found = tensor.op, lowering.largest
    if id(tensor) not in found:
        found[id(tensor)] = known(tensor)
        if op.inputs and tensor.dtype.is_integer and tensor.shape.rank <= 1 and not op.type.startswith("Xla"):
            arrays = [_at_largest(lowering, operand) for operand in op.inputs]
            if all(array is not None for array in arrays):
                found[id(tensor)] = compiling.evaluate(op, arrays)[tensor.value_index]
    return found[id(tensor)]


def capacities(lowering: Lowering, op: Op, sizes: Sequence[Tensor]) -> list[int]:
    """Room for the result of `op`, from the rooms of the inputs or from what it produced on the plain tier."""
    shape = []
    for axis, size in enumerate(sizes):
        largest = _at_largest(lowering, size) if lowering.largest else known(size)
        shape.append(lowering.sizes.capacity(op, axis) if largest is None else int(largest))
        lowering.require(in_range(size, shape[-1] + 1))
    return shape


def _sizes(shape: Tensor) -> list[Tensor]:
    return [as_index(size) for size in elements(shape)]


def _shapes(lowering: Lowering, op: Op, *values: Value) -> list[Tensor]:
    if not all(isinstance(value, tf.Tensor | Padded | Progression) for value in values):
        return [tf.zeros([0], output.dtype) for output in op.outputs]
    return [shape_vector(sizes_of(value), output.dtype) for value, output in zip(values, op.outputs)]


def _size(lowering: Lowering, op: Op, value: Value) -> Tensor:
    return tf.cast(math.prod(sizes_of(value), start=ints(1)), op.outputs[0].dtype)


def _rank(lowering: Lowering, op: Op, value: Value) -> Tensor:
    return ints(len(sizes_of(value)))


def _ensure_shape(lowering: Lowering, op: Op, value: Value) -> Value:
    wanted = tf.TensorShape(op.get_attr("shape"))
    if wanted.rank is None:
        return value
    sizes = sizes_of(value)
    for size, n in zip(sizes, wanted, strict=True):
        lowering.require(tf.equal(size, size if n is None else n))
    return padded(data_of(value), [size if n is None else n for size, n in zip(sizes, wanted)])


def _broadcast(lowering: Lowering, op: Op, value: Value, shape: Tensor) -> Value:
    sizes, data = _sizes(shape), data_of(value)
    room = capacities(lowering, op, sizes)
    own: list[int] = []
    for have, size, capacity in zip(sizes_of(value)[::-1], sizes[::-1], room[::-1]):
        own.insert(0, 1 if known(have) == 1 else capacity)
        if known(have) != 1:
            lowering.require(tf.equal(have, size))
    return padded(tf.broadcast_to(resize(data, own), ints(room)), sizes)


def _fill(lowering: Lowering, op: Op, shape: Tensor, value: Tensor) -> Value:
    value.shape.assert_has_rank(0)
    return _broadcast(lowering, op, value, shape)


def _tile(lowering: Lowering, op: Op, value: Value, multiples: Tensor) -> Value:
    if isinstance(value, tf.Tensor) and known(multiples) is not None:
        return lowering.dense(op, value, multiples)
    pairs = list(zip(sizes_of(value), _sizes(multiples), strict=True))
    if any(known(size) != 1 and known(times) != 1 for size, times in pairs):
        raise Uncompilable("it repeats a whole axis of a tensor whose shape depends on the data")
    return _broadcast(lowering, op, value, shape_vector([size * times for size, times in pairs]))


def _range(lowering: Lowering, op: Op, start: Tensor, limit: Tensor, delta: Tensor) -> Value:
    if all(known(tensor) is not None for tensor in (start, limit, delta)):
        return lowering.dense(op, start, limit, delta)
    if not start.dtype.is_integer or not known(delta):
        raise Uncompilable("its length depends on the data")
    step = int(known(delta))
    low, high = (tf.cast(tensor, tf.int64) for tensor in ((start, limit) if step > 0 else (limit, start)))
    lowering.require(low <= high)
    size = as_index(high - low if abs(step) == 1 else (high - low + abs(step) - 1) // abs(step))
    if lowering.source.is_only_indexed(op.outputs[0]):
        return Progression(start, delta, size)
    (capacity,) = capacities(lowering, op, [size])
    return padded(start + tf.constant(np.arange(capacity) * step, start.dtype), [size])


def _reshape(lowering: Lowering, op: Op, value: Value, shape: Tensor) -> Value:
    if isinstance(value, tf.Tensor) and known(shape) is not None:
        return lowering.dense(op, value, shape)
    data, old, new = data_of(value), sizes_of(value), _sizes(shape)
    old_kept, new_kept = ([i for i, size in enumerate(sizes) if known(size) != 1] for sizes in (old, new))
    if [id(old[i]) for i in old_kept] == [id(new[i]) for i in new_kept]:
        kept = dict(zip(new_kept, (data.shape[i] for i in old_kept)))
        return padded(reshape(data, [kept.get(i, 1) for i in range(len(new))]), new)
    free = [axis for axis, size in enumerate(new) if known(size) is None or known(size) == -1]
    room = [-1 if axis in free else int(known(size)) for axis, size in enumerate(new)]
    if not free and padded_axes(value)[1:] == []:
        # Only one size fits.
        (axis,) = padded_axes(value)
        rest = math.prod(dims(data)[:axis] + dims(data)[axis + 1 :])
        lowering.require(tf.equal(old[axis] * rest, math.prod(room)))
        return reshape(padded(data, [*old[:axis], math.prod(room) // max(rest, 1), *old[axis + 1 :]]), room)
    if len(free) != 1 or len(padded_axes(value)) > 1:
        raise Uncompilable("more than one of its dimensions depends on the data")
    (axis,) = free
    before, after = math.prod(room[:axis]), math.prod(room[axis + 1 :])
    if isinstance(value, Padded):
        # Padding stays at the end of its axis only if the axes before it are untouched.
        (source,) = padded_axes(value)
        stride = math.prod(dims(data)[source + 1 :])
        if math.prod(dims(data)[:source]) != before or not after or stride % after:
            raise Uncompilable("it moves a dimension that depends on the data")
        data, size = reshape(data, room), old[source] * (stride // after)
    else:
        data = reshape(data, room)
        size = ints(data.shape[axis])
    if known(new[axis]) is None:
        lowering.require(tf.equal(new[axis], size))
    return padded(data, [*new[:axis], size, *new[axis + 1 :]])


def _where(lowering: Lowering, op: Op, condition: Value) -> Value:
    """Collects the true positions in one scalar loop, which is faster than a sum and a scatter."""
    data = data_of(condition)
    if 0 in data.shape or data.shape.rank == 0:
        raise Uncompilable("its input has no axes or no elements")
    is_vector = data.shape.rank == 1
    mask = reshape(tf.cast(data if is_vector else masked(condition, 0), tf.bool), [-1])
    loop = Loop(work=mask.shape[0])
    i, count, found = (parameter(loop, tf.int32, shape) for shape in ((), (), dims(mask)))
    slots = [
        Slot(i, ints(0), i + 1),
        Slot(count, ints(0), count + tf.cast(take(mask, i), tf.int32)),
        Slot(found, filled(dims(mask), 0, tf.int32), put(found, count, i)),
    ]
    limit = tf.minimum(sizes_of(condition)[0], mask.shape[0]) if is_vector else ints(mask.shape[0])
    _, count, found = close(loop, slots, limit)
    strides = [math.prod(dims(data)[axis + 1 :]) for axis in range(data.shape.rank)]
    columns = [found] if is_vector else [found // stride % n for stride, n in zip(strides, data.shape)]
    indices = reshape(found, [-1, 1]) if is_vector else tf.stack(columns, 1)
    return padded(tf.cast(indices, tf.int64), [count, data.shape.rank])


def _broadcast_axes(lowering: Lowering, op: Op, *shapes: Tensor) -> list[Tensor]:
    """The axes that a gradient sums over. A run-time size is taken not to broadcast."""
    a, b = (elements(shape) for shape in shapes)
    for m, n in zip(a[::-1], b[::-1]):
        if known(m) != 1 and known(n) != 1:
            lowering.require(tf.equal(m, n))
    patterns = (tf.constant([1 if known(n) == 1 else 2 for n in sizes], shapes[0].dtype) for sizes in (a, b))
    return list(tf.raw_ops.BroadcastGradientArgs(s0=next(patterns), s1=next(patterns)))


SHAPES: dict[str, Handler] = {
    "Shape": _shapes,
    "ShapeN": _shapes,
    "Size": _size,
    "Rank": _rank,
    "EnsureShape": _ensure_shape,
    "BroadcastTo": _broadcast,
    "Fill": _fill,
    "Tile": _tile,
    "Range": _range,
    "Reshape": _reshape,
    "Where": _where,
    "BroadcastGradientArgs": _broadcast_axes,
}
