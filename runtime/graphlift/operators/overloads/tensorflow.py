"""The TensorFlow functions that do less in a graph than they do eagerly, or that meet staged lists."""

import functools
import operator
from typing import Any

import tensorflow as tf

from graphlift.operators.graph_calls import close_shapes
from graphlift.operators.protocols import insist
from graphlift.operators.shapes import Shape, shape_of
from graphlift.operators.table import method, overload
from graphlift.operators.tensors import packed, to_tensor
from graphlift.staging import numbers, rows
from graphlift.staging.forms import Dense
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves, map_leaves
from graphlift.staging.values import Host, Number, Staged, is_dynamic, is_tensor


def _is_staged(value: Any) -> bool:
    return any(isinstance(leaf, Staged) or is_dynamic(leaf) for leaf in leaves(value))


@overload(tf.constant, whole_from=0)
def constant(state: State, value: Any, dtype: Any = None, shape: Any = None, name: str = "Const") -> Any:
    state.outside.use(value)
    if not _is_staged(value):
        return NotImplemented
    tensor = to_tensor(packed(value), dtype and tf.as_dtype(dtype))
    if shape is None:
        return tensor
    return tf.fill(packed(shape), tensor) if tensor.shape.rank == 0 else tf.reshape(tensor, packed(shape))


@overload(tf.cast, whole_from=0)
def cast(state: State, x: Any, dtype: Any, name: Any = None) -> Any:
    """Eager code converts a large Python integer to int64 on the way, so it need not fit 32 bits."""
    if isinstance(x, Number | Host) and numbers.kind_of(x) is int:
        return tf.cast(x.tensor if isinstance(x, Number) else to_tensor(x, tf.int64), dtype)
    return NotImplemented


@overload(tf.print, whole_from=0)
def graph_print(state: State, *values: Any, **options: Any) -> Any:
    state.outside.use(values)
    options = {key: option.value if isinstance(option, Host) else option for key, option in options.items()}
    return tf.print(*map_leaves(lambda leaf: to_tensor(leaf) if isinstance(leaf, Staged) else leaf, values), **options)


_REDUCTIONS = (
    tf.reduce_sum,
    tf.reduce_mean,
    tf.reduce_max,
    tf.reduce_min,
    tf.reduce_prod,
    tf.reduce_any,
    tf.reduce_all,
)


@overload(*_REDUCTIONS, tf.convert_to_tensor, told_which=True, whole_from=0)
def on_stacked(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
    if not args or not has_rows(args[0]):
        return NotImplemented
    dtype = (args[1] if len(args) > 1 else kwargs.get("dtype")) if function is tf.convert_to_tensor else None
    return state.apply(function, to_tensor(packed(args[0]), dtype), *args[1:], **kwargs)


@overload(tf.stack)
def stack(state: State, values: Any, axis: int = 0, name: str = "stack") -> Any:
    if not has_rows(values):
        return NotImplemented
    stacked = to_tensor(packed(values))
    order = list(range(1, stacked.shape.rank))
    order.insert(operator.index(axis) % stacked.shape.rank, 0)
    result = tf.transpose(stacked, order) if order[0] else stacked
    if isinstance(count := state.apply(len, values), Number):
        state.stacks[id(result)] = result, count
    return result


@overload(tf.unstack)
def unstack(state: State, value: Any, num: Any = None, axis: int = 0, name: str = "unstack") -> Any:
    if not isinstance(value, tf.Tensor) or num is not None or not value.shape.rank or value.shape[axis] is not None:
        return NotImplemented
    return state.apply(list, tf.experimental.numpy.moveaxis(value, axis, 0))


@overload(tf.ragged.stack)
def ragged_stack(state: State, values: Any, axis: int = 0, name: Any = None) -> Any:
    if not has_rows(values) or axis != 0:
        return NotImplemented
    lengths = to_tensor(packed(state.apply(list, state.apply(map, len, values))), tf.int64)
    return tf.RaggedTensor.from_row_lengths(concat(state, values, 0), lengths)


@overload(tf.add_n)
def add_n(state: State, inputs: Any, name: Any = None) -> Any:
    if not has_rows(inputs):
        return NotImplemented
    insist(state, state.apply(len, inputs) > 0, ValueError("Inputs must be an iterable of at least one Tensor"))
    return tf.reduce_sum(to_tensor(packed(inputs)), axis=0)


@overload(tf.concat)
def concat(state: State, values: Any, axis: int, name: str = "concat") -> Any:
    if not has_rows(values):
        return NotImplemented
    items = state.camera().rows(values)
    insist(
        state,
        rows.length(items) > 0,
        tf.errors.InvalidArgumentError(None, None, "there is nothing to concatenate"),
    )
    if isinstance(items.item, Dense) and items.item.dimensions:
        sizes, axis = list(items.item.dimensions), operator.index(axis) % len(items.item.dimensions)
        if sizes[axis] is not None:
            stacked = stack(state, values, axis)
            shape = list(shape_of(stacked))
            return tf.reshape(stacked, packed([*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]]))
        if axis == 0 and type(items.start) is int and items.start == 0:
            (column,), (slot,) = items.columns, items.item.slots()
            joined, _ = tf.raw_ops.TensorListConcatV2(
                input_handle=column,
                element_shape=slot.shape_tensor(),
                leading_dims=tf.zeros([0], tf.int64),
                element_dtype=slot.dtype,
            )
            return tf.ensure_shape(joined, slot.shape)
    return state.apply(functools.reduce, lambda a, b: state.apply(tf.concat, [a, b], axis), values)


@overload(tf.TensorShape, tf.TensorSpec, told_which=True)
def with_static_shape(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
    """A static shape has None where eager code has a number."""
    state.outside.use([args, kwargs])
    if function is tf.TensorShape and isinstance(args[0], list | tuple):
        return Shape.of(args[0])
    if any(isinstance(leaf, Number) for leaf in leaves([args, kwargs])):
        close_shapes(state)
    args, kwargs = map_leaves(lambda leaf: None if isinstance(leaf, Number) else leaf, [args, kwargs])
    return function(*args, **kwargs)


@overload(tf.ensure_shape)
def ensure_shape(state: State, x: Any, shape: Any, name: Any = None) -> Any:
    if not isinstance(shape, list | tuple) or not is_tensor(x):
        return NotImplemented
    state.outside.use(shape)
    x = tf.ensure_shape(x, [None if isinstance(size, Number) else size for size in shape])
    for size, actual in zip(shape, shape_of(x)):
        if isinstance(size, Number):
            insist(state, size == actual, tf.errors.InvalidArgumentError(None, None, "the tensor has another shape"))
    return x


@method(tf.Tensor, "set_shape")
def set_shape(state: State, bound: Any, shape: Any) -> Any:
    state.outside.use(shape)
    return bound(
        [None if isinstance(size, Number) else size for size in shape] if isinstance(shape, list | tuple) else shape
    )


@overload(tf.strings.split)
def split_string(state: State, input: Any, sep: Any = None, maxsplit: int = -1, name: Any = None) -> Any:
    """For one string, TensorFlow builds a ragged tensor and takes its only row: 25 operations for these 2."""
    if not isinstance(input, tf.Tensor) or input.shape.rank != 0:
        return NotImplemented
    return tf.raw_ops.StringSplitV2(input=[input], sep="" if sep is None else sep, maxsplit=maxsplit).values
