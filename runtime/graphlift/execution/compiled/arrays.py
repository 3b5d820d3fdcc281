"""Small pieces of array code that several parts of the compiler emit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.dataflow import Tensor, dims, filled, ints, is_filled_with, known
from graphlift.tf_private import compiling


def reshape(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    return tf.raw_ops.Reshape(tensor=tensor, shape=ints(list(shape)))


def resize(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """Cut or pad the end of each axis."""
    if dims(tensor) == list(shape):
        return tensor
    if 0 in tensor.shape or is_filled_with(tensor, 0):
        return filled(shape, 0, tensor.dtype)
    kept = [min(old, new) for old, new in zip(tensor.shape, shape)]
    tensor = tf.slice(tensor, [0] * len(kept), kept)
    return tensor if kept == list(shape) else tf.pad(tensor, [[0, new - old] for old, new in zip(kept, shape)])


def take(rows: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    return tf.raw_ops.GatherV2(params=rows, indices=index, axis=axis)


def window(tensor: Tensor, starts: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    result = compiling.dynamic_slice(tensor, tf.stack(starts), ints(list(shape)))
    result.set_shape(shape)
    return result


def overwrite(tensor: Tensor, part: Tensor, starts: Sequence[Tensor]) -> Tensor:
    return compiling.dynamic_update_slice(tensor, part, tf.stack(starts))


def put(rows: Tensor, index: Tensor, row: Tensor) -> Tensor:
    return overwrite(rows, reshape(row, [1, *row.shape]), [index, *[ints(0)] * row.shape.rank])


def positions(shape: Sequence[int], axis: int) -> Tensor:
    """0, 1, 2, ... along `axis`, ready to broadcast against `shape`."""
    return ints(np.arange(shape[axis]).reshape([-1] + [1] * (len(shape) - axis - 1)))


def in_range(index: Tensor, count: Any) -> Tensor:
    return tf.logical_and(index >= 0, index < count)


def elements(vector: Tensor) -> list[Tensor]:
    """The scalars of a short vector. Those that are constant stay so, though others are not."""
    op = vector.op
    if (array := known(vector)) is not None:
        return [tf.constant(item, vector.dtype) for item in array]
    if op.type == "Pack":
        return list(op.inputs)
    if op.type == "ConcatV2":
        return [item for part in op.inputs[:-1] for item in elements(part)]
    if op.type == "Cast":
        return [tf.cast(item, vector.dtype) for item in elements(op.inputs[0])]
    if op.type == "Reshape" and op.inputs[0].shape.rank == 0:
        return [op.inputs[0]]
    return [reshape(tf.slice(vector, [i], [1]), []) for i in range(vector.shape[0])]


def as_index(tensor: Tensor) -> Tensor:
    """An int32 that is out of range for every axis if `tensor` does not fit in one."""
    if tensor.dtype == tf.int32 or (tensor.op.type == "Cast" and tensor.op.inputs[0].dtype == tf.int32):
        return tf.cast(tensor, tf.int32)
    wide = tf.cast(tensor, tf.int64)
    return tf.cast(tf.maximum(tf.minimum(wide, tf.int32.max), tf.int32.min), tf.int32)
