"""Calling TensorFlow or Keras, which take tensors and know nothing of staged values."""

import functools
import random
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.libraries import library_of
from graphlift.operators.host_functions import call_on_host
from graphlift.operators.protocols import truth, when
from graphlift.operators.tensors import packed, tensor_dtype, to_tensor
from graphlift.staging import numbers, rows
from graphlift.staging.context import entered
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.structures import Grown, has_rows, leaves, map_leaves
from graphlift.staging.values import Host, Staged, is_dynamic, is_tensor

_MISUSE = TypeError, AttributeError, ValueError


def call_graph_library(state: State, function: Any, module: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if is_dynamic(training := kwargs.get("training")):
        # Keras tests this flag in Python.
        calls = (
            functools.partial(call_graph_library, state, function, module, args, kwargs | {"training": flag})
            for flag in (True, False)
        )
        return when(state, truth(state, training), *calls)
    library = library_of(module)
    state.libraries.add(library)
    # The first argument is usually data. Any other string names an option.
    args = [_lowered(state, arg, is_option=index > 0) for index, arg in enumerate(args)]
    kwargs = {key: _lowered(state, arg, is_option=True) for key, arg in kwargs.items()}
    if isinstance(function, tf.types.experimental.Callable) and hasattr(function, "get_concrete_function"):
        return _call_tf_function(state, function, args, kwargs)
    if module.startswith("keras.src.utils") and not any(map(is_tensor, leaves([args, kwargs]))):
        return call_on_host(state, function, args, kwargs)  # These have a NumPy path with results of its own.
    if isinstance(function, type):
        return _construct(state, function, args, kwargs)
    if library != "tensorflow" and isinstance(function, types.FunctionType):
        # Keras types a Python number weakly, and cannot know a staged one for that.
        args, kwargs = _numbers_as_tensors([args, kwargs], tensor_dtype([args, kwargs]), staged_only=True)
    try:
        result = function(*args, **kwargs)
    except _MISUSE as error:
        if library != "tensorflow" and not isinstance(function, types.FunctionType):
            raise
        result = _call_again(function, args, kwargs, error)
    if _reveals_open_shape(function, result):
        close_shapes(state)
    return result


def _lowered(state: State, value: Any, is_option: bool) -> Any:
    if isinstance(value, Host):
        return value.concrete() if is_option and isinstance(value.value, str) else value
    if state.outside.hosts.is_hosted(value) and hasattr(value, "__array__"):
        return Host(state.outside.hosts.express(value), state.outside.source_of(value).name, value)
    if has_rows(value):
        items = state.camera().rows(value)
        if type(count := rows.length(items)) is not int:
            return Grown(items)
        value = [rows.item_at(items, index) for index in range(count)]
    state.opaques.check(value)
    return packed(value)


def _settled(values: Any) -> Any:
    def settle(leaf: Any) -> Any:
        if isinstance(leaf, Host) and not isinstance(leaf.value, np.ndarray):
            return leaf.concrete()
        return to_tensor(leaf) if isinstance(leaf, Staged) else leaf

    return map_leaves(settle, values) if any(isinstance(leaf, Staged) for leaf in leaves(values)) else values


def _call_tf_function(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A `tf.function` keeps its graphs, so nothing of this trace may get into them."""
    close_shapes(state)
    args, kwargs = _settled([args, kwargs])
    with entered(None):
        return function(*args, **kwargs)


def _construct(state: State, kind: type, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The object may keep its arguments, so none of them stays staged."""
    args, kwargs = _settled([args, kwargs])
    before = random.getstate()
    made = kind(*args, **kwargs)
    # An initializer without a seed takes one from Python, which the graph would keep for ever.
    state.is_reusable &= random.getstate() == before
    return made


def _numbers_as_tensors(values: Any, dtype: tf.DType | None, staged_only: bool) -> Any:
    def convert(value: Any) -> Any:
        is_number = isinstance(value, Staged) or (not staged_only and type(value) in (int, float))
        kind = numbers.kind_of(value) if is_number else None
        return (
            to_tensor(value, dtype)
            if dtype and numbers.fits(kind, dtype) and (kind is float or not staged_only)
            else value
        )

    return map_leaves(convert, values) if any(convert(leaf) is not leaf for leaf in leaves(values)) else values


def _call_again(function: Any, args: Sequence[Any], kwargs: dict[str, Any], error: Exception) -> Any:
    """Try with tensors for the staged values, and with the one dtype that an eager operation would choose."""
    if "does not match type" in str(error):
        dtype = tensor_dtype([*kwargs.values(), *args][::-1])
        args, kwargs = _numbers_as_tensors([args, kwargs], dtype, staged_only=False)
    elif not any(isinstance(leaf, Staged) for leaf in leaves([args, kwargs])):
        raise error
    try:
        args, kwargs = map_leaves(lambda leaf: to_tensor(leaf) if isinstance(leaf, Staged) else leaf, [args, kwargs])
        return function(*args, **kwargs)
    except _MISUSE:
        raise error from None


def _reveals_open_shape(function: Any, result: Any) -> bool:
    shape = result.shape if isinstance(result, tf.TensorSpec) else result
    if isinstance(shape, tf.TensorShape):
        return not shape.is_fully_defined()
    return function is tf.get_static_value and result is None


def close_shapes(state: State) -> None:
    """Code that we cannot see is about to learn that a dimension is open, which in eager code none is."""
    if Liberty.OPEN_SHAPES in state.speculation.taken:
        raise Retrace(Liberty.OPEN_SHAPES)
