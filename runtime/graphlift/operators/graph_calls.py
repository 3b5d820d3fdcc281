"""Calling TensorFlow or Keras, which take tensors and know nothing of staged values."""

import functools
import inspect
import random
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.libraries import library_of
from graphlift.operators.host_functions import call_on_host, host_value
from graphlift.operators.protocols import truth, when
from graphlift.operators.tensors import packed, tensor_dtype, to_tensor
from graphlift.staging import numbers, rows
from graphlift.staging.context import entered
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.structures import Grown, has_rows, leaves, map_leaves
from graphlift.staging.values import Deferred, Host, Number, Rows, Staged, is_dynamic, is_tensor

_LIST_PARAMETERS = frozenset(
    "values inputs tensors t_list structure nested sequence sources xs ys data args arys arrays tup operands".split()
)
_MISUSE = TypeError, AttributeError, ValueError


def call_graph_library(state: State, function: Any, module: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if flag := next((key for key, value in kwargs.items() if _is_staged_flag(key, value)), None):
        call = functools.partial(call_graph_library, state, function, module, args)
        return when(
            state, truth(state, kwargs[flag]), lambda: call(kwargs | {flag: True}), lambda: call(kwargs | {flag: False})
        )
    library = library_of(module)
    state.libraries.add(library)
    if module.startswith("keras.src.utils") and not any(map(is_tensor, leaves([args, kwargs]))):
        return call_on_host(state, function, args, kwargs)  # These have a NumPy path with results of its own.
    is_tf_function = isinstance(function, tf.types.experimental.Callable) and hasattr(function, "get_concrete_function")
    if is_tf_function and function.input_signature is None:
        if any(isinstance(leaf, Number | Rows) for leaf in leaves([args, kwargs])):
            # Eagerly it is traced anew for each Python value, which comes to running its Python.
            return state.apply(function.python_function, *args, **kwargs)
    # The first argument is usually data. Any other string names an option.
    args = [_lowered(state, arg, is_option=index > 0) for index, arg in enumerate(args)]
    kwargs = {key: _lowered(state, arg, is_option=True) for key, arg in kwargs.items()}
    if is_tf_function:
        return _call_tf_function(state, function, args, kwargs)
    if isinstance(function, type):
        return _construct(state, function, args, kwargs)
    if library == "tensorflow":
        args, kwargs = _grown_as_tensors(function, args, kwargs)
    else:
        args, kwargs = _for_keras(
            [args, kwargs], tensor_dtype([args, kwargs]) if isinstance(function, types.FunctionType) else None
        )
    try:
        result = function(*args, **kwargs)
    except _MISUSE as error:
        for value in (*args, *kwargs.values()):
            if isinstance(value, Grown):
                value.rows.concrete()
        if library != "tensorflow" and not isinstance(function, types.FunctionType):
            raise
        result = _call_again(function, args, kwargs, error)
    if _reveals_open_shape(function, result):
        close_shapes(state)
    return result


def _lowered(state: State, value: Any, is_option: bool) -> Any:
    if isinstance(value, range):
        return list(value)  # Only eager operations convert a range.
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


def _is_staged_flag(key: str, value: Any) -> bool:
    """Libraries test their flags in Python."""
    return is_dynamic(value) and (key == "training" or numbers.kind_of(value) is bool)


def _grown_as_tensors(function: Any, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """Where TensorFlow expects one tensor, a grown list is stacked before its dispatcher can look inside."""
    if not any(isinstance(value, Grown) for value in (*args, *kwargs.values())):
        return args, kwargs
    bound = inspect.signature(function).bind(*args, **kwargs)
    for name, value in bound.arguments.items():
        if isinstance(value, Grown) and name not in _LIST_PARAMETERS:
            bound.arguments[name] = to_tensor(value)
    return bound.args, bound.kwargs


def _is_array(value: Any) -> bool:
    example = value.examples[0] if isinstance(value, Deferred) and value.examples else host_value(value)
    return isinstance(example, np.ndarray)


def _for_keras(values: Any, dtype: tf.DType | None) -> Any:
    """Keras knows an array by its class, and gives a Python float the dtype of the tensors beside it."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Staged) and _is_array(leaf):
            return to_tensor(leaf)
        is_weak = isinstance(leaf, Staged) and numbers.kind_of(leaf) is float and dtype and dtype.is_floating
        return to_tensor(leaf, dtype) if is_weak else leaf

    return map_leaves(convert, values) if any(isinstance(leaf, Staged) for leaf in leaves(values)) else values


def _call_again(function: Any, args: Sequence[Any], kwargs: dict[str, Any], error: Exception) -> Any:
    """Try with tensors for the staged values, and with the one dtype that an eager operation would choose."""
    is_mismatch = "does not match type" in str(error) or "don't all match" in str(error)
    if not is_mismatch and not any(isinstance(leaf, Staged) for leaf in leaves([args, kwargs])):
        raise error
    dtype = tensor_dtype([*kwargs.values(), *args][::-1]) if is_mismatch else None

    def convert(leaf: Any) -> Any:
        if dtype and (_is_array(leaf) or (type(leaf) is not bool and numbers.fits(numbers.kind_of(leaf), dtype))):
            return to_tensor(leaf, dtype)
        return to_tensor(leaf) if isinstance(leaf, Staged) else leaf

    try:
        args, kwargs = map_leaves(convert, [args, kwargs])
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
