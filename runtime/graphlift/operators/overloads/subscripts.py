"""`len`, `in` and subscripts, for each kind of container."""

import operator
from collections import deque
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.equivalents import containers
from graphlift.guards.admission import is_table
from graphlift.operators.actions import act_on
from graphlift.operators.host_functions import as_array, call_on_host, host_value, look_up
from graphlift.operators.logic import both, either
from graphlift.operators.overloads import mappings, sequences
from graphlift.operators.protocols import insist, special_method, truth
from graphlift.operators.shapes import shape_of
from graphlift.operators.streams import Stream, length_of, stream_of
from graphlift.operators.table import overload
from graphlift.operators.tensors import merged, packed, to_tensor
from graphlift.staging import numbers, rows
from graphlift.staging.context import user_line
from graphlift.staging.effects import ask
from graphlift.staging.slots import INDEX
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves, map_leaves
from graphlift.staging.values import (
    SMALL,
    Array,
    Choice,
    Deferred,
    Host,
    Number,
    Range,
    Rows,
    Staged,
    is_dynamic,
    is_tensor,
)

_SEQUENCES = list, tuple, deque


@overload(len)
def length(state: State, value: Any) -> Any:
    if own := special_method(state, value, "__len__"):
        return state.apply(own)
    if isinstance(value, Array) and value.tensor.shape.rank:
        value = value.tensor
    if is_tensor(value):
        insist(state, tf.TensorShape(value.shape).rank != 0, TypeError("Scalar tensor has no `len()`"))
        size = value.shape[0] if tf.TensorShape(value.shape).rank else None
        return Number(tf.shape(value)[0], SMALL) if size is None else size
    if isinstance(value, tf.RaggedTensor):
        return shape_of(value)[0]
    if isinstance(value, _SEQUENCES):
        return sequences.length(state, value)
    if isinstance(value, dict):
        return mappings.length(state, value)
    if isinstance(value, Rows | Range):
        return rows.length(value) if isinstance(value, Rows) else length_of(value)
    if isinstance(value, Deferred):
        return Number(ask(state, Deferred(len, (value,)), INDEX), SMALL)
    if isinstance(value, Host) and isinstance(value.value, np.ndarray) and value.value.ndim:
        return shape_of(value)[0]
    if isinstance(value, tf.data.Dataset):
        return Number(value.cardinality())
    return len(value.kind(0)) if isinstance(value, Number) else NotImplemented


def _index_part(state: State, part: Any, dtype: tf.DType) -> Any:
    part = merged(state, part)
    is_integer = numbers.kind_of(part) is int and isinstance(part, Staged)
    return to_tensor(part, dtype if is_integer else None) if isinstance(part, Staged) else part


def _is_sliced_by_graph(state: State, array: Any, key: Any) -> bool:
    """Whether this takes a batch of a NumPy array, which a graph can do unless the batch is then changed."""
    is_numeric = isinstance(host_value(array), np.ndarray) and host_value(array).dtype.kind in "biuf"
    is_fixed = ("array", user_line()) not in state.speculation.withdrawn
    return is_numeric and is_fixed and isinstance(key, slice) and any(map(is_dynamic, leaves(key)))


@overload(operator.getitem, whole_from=1)
def get_item(state: State, container: Any, key: Any) -> Any:
    if own := special_method(state, container, "__getitem__"):
        return state.apply(own, key)
    if is_tensor(container) or isinstance(container, tf.RaggedTensor):
        state.outside.use(key)
        dtype = tf.int64 if any(is_tensor(part) and part.dtype == tf.int64 for part in leaves(key)) else tf.int32
        return container[map_leaves(lambda part: _index_part(state, part, dtype), key)]
    if isinstance(container, Array) and container.tensor.shape.rank == 1 and numbers.kind_of(key) is int:
        index = sequences.checked_index(state, key, length(state, container), "index is out of bounds")
        return Array.of(get_item(state, container.tensor, index))
    if _is_sliced_by_graph(state, container, key):
        return as_array(state, get_item(state, tf.convert_to_tensor(container), key))
    if isinstance(key, Choice):
        return state.apply(_get_option, container, key)
    if isinstance(container, _SEQUENCES):
        return sequences.get_item(state, container, key)
    if isinstance(container, dict):
        return mappings.get_item(state, container, key)
    if isinstance(container, range | Range) and (
        is_dynamic(key) or (isinstance(container, Range) and type(key) is int)
    ):
        index = sequences.checked_index(state, key, state.apply(len, container), "range object index out of range")
        return container.start + index * container.step
    if isinstance(container, tf.TensorShape | str) and is_dynamic(key):
        return sequences.get_item(state, list(container), key)
    state.outside.use([container, key])
    return call_on_host(state, operator.getitem, (container, key), {})


def _get_option(container: Any, key: Any) -> Any:
    return container[key]


overload(_get_option)(get_item)


@overload(operator.setitem, whole_from=2)
def set_item(state: State, container: Any, key: Any, value: Any) -> Any:
    if isinstance(container, Host) and isinstance(container.value, list | dict):
        container = container.concrete()
    if own := special_method(state, container, "__setitem__"):
        state.apply(own, key, value)
    elif isinstance(container, list | deque):
        sequences.set_item(state, container, key, value)
    elif isinstance(container, dict):
        mappings.set_item(state, container, key, value)
    elif isinstance(container, np.ndarray | Host | Deferred) or state.outside.hosts.is_hosted(container):
        act_on(state, container, "__setitem__", (key, value), {})
    elif is_tensor(container):
        insist(
            state,
            False,
            TypeError(
                f"'{type(container).__name__}' object does not support item assignment".replace("Symbolic", "Eager")
            ),
        )
    else:
        state.opaques.change(state, container)
        container[key] = value


@overload(operator.delitem)
def delete_item(state: State, container: Any, key: Any) -> Any:
    if isinstance(container, Host) and isinstance(container.value, list | dict):
        container = container.concrete()
    if own := special_method(state, container, "__delitem__"):
        state.apply(own, key)
    elif isinstance(container, list | deque) and isinstance(key, slice):
        if has_rows(container) or any(map(is_dynamic, leaves(key))):
            state.apply(containers.delete_slice, container, key)
        else:
            sequences.change(state, container.__delitem__, key)
    elif isinstance(container, list | deque | dict):
        sequences.pop(state, container.pop, key) if isinstance(container, list) else state.apply(
            container.__delitem__, key
        )
    elif isinstance(container, Host | Deferred) or state.outside.hosts.is_hosted(container):
        act_on(state, container, "__delitem__", (key,), {})
    else:
        state.opaques.change(state, container)
        del container[key]


@overload(operator.contains, whole_from=1)
def contains(state: State, container: Any, item: Any) -> Any:
    if own := special_method(state, container, "__contains__"):
        return truth(state, state.apply(own, item))
    is_staged = is_dynamic(item) or any(map(is_dynamic, leaves(item)))
    if isinstance(container, dict) and (not is_staged or isinstance(item, Number | Deferred)):
        return mappings.contains(state, container, item)
    if is_tensor(container) and container.shape.rank == 1:
        return Number(tf.reduce_any(state.apply(operator.eq, tf.convert_to_tensor(container), packed(item))))
    if isinstance(container, range | Range) and (is_staged or isinstance(container, Range)):
        steps, count = divmod(item - container.start, container.step), state.apply(len, container)
        return both(steps[1] == 0, lambda: steps[0] >= 0, lambda: steps[0] < count)
    state.outside.use([container, item])
    if (
        isinstance(item, Number | Deferred)
        and isinstance(container, (*_SEQUENCES, set, frozenset))
        and is_table(container)
    ):
        return look_up(state, operator.contains, container, item, examples=[True])
    if (
        isinstance(item, tf.Tensor)
        and item.shape.rank == 0
        and isinstance(container, _SEQUENCES)
        and is_table(container)
    ):
        return Number(tf.reduce_any(item == list(container)))
    if isinstance(container, Stream) or is_tensor(container) or has_rows(container):
        return state.apply(
            any, state.apply(map, lambda x: state.apply(operator.eq, x, item), stream_of(state, container))
        )
    if isinstance(container, (*_SEQUENCES, set, frozenset, dict, type({}.keys()), type({}.values()))):
        if is_staged or any(isinstance(x, Staged) or is_tensor(x) for x in container):
            if is_tensor(item) and isinstance(container, set | frozenset | dict):
                return item in container
            return either(False, *(lambda x=x: x is item or state.apply(operator.eq, x, item) for x in container))
    return call_on_host(state, operator.contains, (container, item), {})
