"""Rewrites of single operations, applied as each is added to the graph.

They reduce many kinds of operation to a few, expose constants, and keep updates in place.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled.arrays import elements, reshape, window
from graphlift.execution.compiled.dataflow import Rewrite, Tensor, dims, filled, is_filled_with, known
from graphlift.tf_private import compiling
from graphlift.tf_private.compiling import Attrs

Inputs = Sequence[Tensor]
UPDATE = "XlaDynamicUpdateSlice"


def _shapes(inputs: Inputs, attrs: Attrs) -> Any:
    dtype = attrs["out_type"].type if "out_type" in attrs else tf.int32
    if all(tensor.shape.is_fully_defined() for tensor in inputs):
        return [tf.constant(dims(tensor), dtype) for tensor in inputs]


def _size(inputs: Inputs, attrs: Attrs) -> Any:
    if (shape := _shapes(inputs, attrs)) is not None:
        return tf.reduce_prod(shape[0])


def _reshape(inputs: Inputs, attrs: Attrs) -> Any:
    tensor, shape = inputs
    if (wanted := known(shape)) is not None and wanted.tolist() == tensor.shape.as_list():
        return tensor
    if tensor.op.type == "Reshape":
        return tf.raw_ops.Reshape(tensor=tensor.op.inputs[0], shape=shape)


def _broadcast(inputs: Inputs, attrs: Attrs) -> Any:
    if (wanted := known(inputs[1])) is not None and wanted.tolist() == inputs[0].shape.as_list():
        return inputs[0]


def _expand_dims(inputs: Inputs, attrs: Attrs) -> Any:
    shape, axis = dims(inputs[0]), known(inputs[1])
    if axis is not None and -len(shape) - 1 <= axis.item() <= len(shape):
        shape.insert(axis.item() % (len(shape) + 1), 1)
        return reshape(inputs[0], shape)


def _cast(inputs: Inputs, attrs: Attrs) -> Any:
    (tensor,), dtype = inputs, tf.as_dtype(attrs["DstT"].type)
    if tensor.dtype == dtype:
        return tensor
    if tensor.op.type == "Cast" and (tensor.op.inputs[0].dtype, tensor.dtype) == (tf.int32, tf.int64):
        return tf.cast(tensor.op.inputs[0], dtype)


def _slice(inputs: Inputs, attrs: Attrs) -> Any:
    tensor, begin, shape = inputs[0], known(inputs[1]), known(inputs[2])
    if begin is None or shape is None:
        return None
    if not begin.any() and shape.tolist() == dims(tensor):
        return tensor
    if tensor.op.type == "Pad" and not known(tensor.op.inputs[1])[:, 0].any():
        unpadded = tensor.op.inputs[0]
        if (shape >= 0).all() and (begin + shape <= dims(unpadded)).all():
            return tf.slice(unpadded, begin, shape)
    if tensor.op.type in ("Pack", "ConcatV2") and tensor.dtype.is_integer and tensor.shape.rank == 1:
        if 0 < shape[0] <= tensor.shape[0] - begin[0] and begin[0] >= 0 and tensor.shape[0] <= 8:
            return tf.stack(elements(tensor)[begin[0] : begin[0] + shape[0]])


def _gather(inputs: Inputs, attrs: Attrs) -> Any:
    """Neighbouring rows at constant positions are a slice."""
    tensor, indices, axis = inputs[0], known(inputs[1]), known(inputs[2])
    if indices is None or axis is None or not indices.size or ("batch_dims" in attrs and attrs["batch_dims"].i):
        return None
    shape, rows = dims(tensor), indices.ravel().tolist()
    axis = int(axis) % len(shape)
    if rows == list(range(rows[0], rows[0] + len(rows))) and 0 <= rows[0] and rows[-1] < shape[axis]:
        before, after = shape[:axis], shape[axis + 1 :]
        part = tf.slice(tensor, [0] * axis + [rows[0]] + [0] * len(after), [*before, len(rows), *after])
        return reshape(part, [*before, *indices.shape, *after])


def _is_neutral(operand: Tensor, value: Any, other: Tensor) -> bool:
    fits = operand.shape.rank <= other.shape.rank and all(
        mine in (1, theirs) for mine, theirs in zip(dims(operand)[::-1], dims(other)[::-1])
    )
    return fits and is_filled_with(operand, value)


def _add(inputs: Inputs, attrs: Attrs) -> Any:
    for total, term in (inputs, inputs[::-1]):
        if _is_neutral(term, 0, total):
            return total
    for total, term in (inputs, inputs[::-1]):
        # The gradient of x[i] is zero but for one slice, so only that slice needs adding.
        if term.op.type == UPDATE and is_filled_with(term.op.inputs[0], 0) and term.shape == total.shape:
            _, part, starts = term.op.inputs
            return compiling.dynamic_update_slice(total, window(total, elements(starts), dims(part)) + part, starts)


def _add_many(inputs: Inputs, attrs: Attrs) -> Any:
    return sum(inputs[1:], inputs[0])


def _multiply(inputs: Inputs, attrs: Attrs) -> Any:
    return next((a for a, b in (inputs, inputs[::-1]) if _is_neutral(b, 1, a)), None)


def _logical(neutral: bool, kind: str) -> Rewrite:
    def rewrite(inputs: Inputs, attrs: Attrs) -> Any:
        for a, b in (inputs, inputs[::-1]):
            if a is b or _is_neutral(b, neutral, a) or (a.op.type == kind and a.op.inputs[1] is b):
                return a
            if a.shape == b.shape and is_filled_with(b, not neutral):
                return b

    return rewrite


def _select(inputs: Inputs, attrs: Attrs) -> Any:
    test, then, orelse = inputs
    if test.shape.rank != 0 or then.shape != orelse.shape:
        return None
    if (decided := known(test)) is not None:
        return then if decided else orelse
    if then is orelse:
        return then
    if then.dtype == tf.bool and then.shape.rank == 0 and is_filled_with(then, 1) and is_filled_with(orelse, 0):
        return test


def _window(inputs: Inputs, attrs: Attrs) -> Any:
    tensor, starts, shape = inputs[0], known(inputs[1]), known(inputs[2])
    if is_filled_with(tensor, 0):
        return filled(shape.tolist(), 0, tensor.dtype)
    if starts is not None:
        return tf.slice(tensor, starts.clip(0, dims(tensor) - shape), shape)


def _update(inputs: Inputs, attrs: Attrs) -> Any:
    return inputs[1] if inputs[0].shape == inputs[1].shape else None


SIMPLIFICATIONS: dict[str, Rewrite] = {
    "Identity": lambda inputs, attrs: inputs,
    "Shape": _shapes,
    "ShapeN": _shapes,
    "Size": _size,
    "Rank": lambda inputs, attrs: tf.constant(inputs[0].shape.rank),
    "ZerosLike": lambda inputs, attrs: filled(dims(inputs[0]), 0, inputs[0].dtype),
    "OnesLike": lambda inputs, attrs: filled(dims(inputs[0]), 1, inputs[0].dtype),
    "Fill": lambda inputs, attrs: tf.broadcast_to(inputs[1], inputs[0]),
    "BroadcastTo": _broadcast,
    "Reshape": _reshape,
    "ExpandDims": _expand_dims,
    "Cast": _cast,
    "Slice": _slice,
    "GatherV2": _gather,
    "AddV2": _add,
    "AddN": _add_many,
    "Mul": _multiply,
    "LogicalAnd": _logical(True, "LogicalAnd"),
    "LogicalOr": _logical(False, "LogicalOr"),
    "SelectV2": _select,
    "XlaDynamicSlice": _window,
    UPDATE: _update,
}
