"""NumPy arrays that are changed in place, wherever they live: in the trace, on the host or in the graph."""

import copy
import operator
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.operators.actions import act_on
from graphlift.operators.host_functions import call_on_host, host_value
from graphlift.operators.tensors import packed, to_tensor
from graphlift.staging.context import name_of, refusal
from graphlift.staging.effects import is_result
from graphlift.staging.places import Attribute
from graphlift.staging.speculation import Retrace
from graphlift.staging.state import State
from graphlift.staging.structures import leaves
from graphlift.staging.values import ARITHMETIC, Array, Deferred, Host, Number, is_dynamic


def is_array(value: Any) -> bool:
    return value.tensor.shape.rank != 0 if isinstance(value, Array) else isinstance(host_value(value), np.ndarray)


def is_basic(key: Any) -> bool:
    """Whether NumPy and TensorFlow read this subscript alike."""
    return (
        not isinstance(key, list)
        and all(
            isinstance(host_value(part), int | Number | None | type(...))
            or (isinstance(part, tf.Tensor) and part.dtype.is_integer and part.shape.rank == 0)
            for part in leaves(key)
        )
        and not any(isinstance(part, list | tuple) for part in (key if isinstance(key, tuple) else ()))
    )


def part_of(state: State, array: Array, tensor: tf.Tensor) -> Array:
    part = Array.of(tensor)
    if is_array(part):
        part.is_view = True
        state.opaques.views.setdefault(id(array), []).append(part)
    return part


def change_array(state: State, array: Any, method: str, *args: Any) -> None:
    if isinstance(array, Deferred) and not is_result(array):
        return _change_in_graph(state, array, method, *args)
    is_own = not state.outside.owns(host_value(array))
    is_staged = state.journal.is_conditional or any(map(is_dynamic, leaves(args)))
    if isinstance(array, Host) and is_own and array.value.base is None and not is_staged:
        vars(array).update(vars(call_on_host(state, _changed_copy, (array, method, *args), {})))
    elif isinstance(array, np.ndarray) and is_own and (is_staged or any(isinstance(x, Host) for x in leaves(args))):
        if id(array) not in state.opaques.origins:
            raise _cannot_change(array)
        raise Retrace(state.opaques.origins[id(array)][1])
    else:
        act_on(state, array, method, args, {})


def _changed_copy(array: Any, method: str, *args: Any) -> Any:
    changed = copy.copy(array)
    getattr(changed, method)(*args)
    return changed


def _change_in_graph(state: State, array: Deferred, method: str, *args: Any) -> None:
    if not isinstance(array, Array) or array.is_view:
        raise _cannot_change(array)
    if method != "__setitem__":
        args = ..., state.apply(ARITHMETIC[method[3:-2]], array, *args)
    key, value = args
    tensor = array.tensor
    if is_basic(key):
        shape = tf.shape(tensor)
        positions = state.apply(operator.getitem, tf.reshape(tf.range(tf.size(tensor)), shape), key)
        is_python = not isinstance(value, tf.Tensor | Deferred | np.ndarray | np.generic)
        new = tf.cast(
            to_tensor(packed(value), tf.float64 if is_python and tensor.dtype.is_floating else None), tensor.dtype
        )
        updates = tf.reshape(tf.broadcast_to(tf.stop_gradient(new), tf.shape(positions)), [-1])
        changed = tf.tensor_scatter_nd_update(tf.reshape(tensor, [-1]), tf.reshape(positions, [-1, 1]), updates)
        changed = tf.reshape(changed, shape)
    else:
        changed = to_tensor(call_on_host(state, _changed_copy, (array, "__setitem__", key, value), {}))
    state.write(Attribute(array, "args"), (tf.ensure_shape(changed, tensor.shape),))
    for view in state.opaques.views.pop(id(array), ()):
        state.opaques.spoil(state, view)


def _cannot_change(array: Any) -> Exception:
    return refusal(
        f"{name_of(array, 'this array')} is a view or the result of a computation, and the graph cannot change it",
        "Make the array with `np.zeros`, `np.array` or `tensor.numpy()`, and assign to that: `a[i, j] = x`.",
    )
