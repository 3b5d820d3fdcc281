"""Calling a library inside a trace. What happens depends on what the library does with its arguments."""

import itertools
import types
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from graphlift.libraries import GRAPH_LIBRARIES, builds_graphs, library_of
from graphlift.operators.actions import act, act_on
from graphlift.operators.host_functions import call_on_host
from graphlift.operators.purity import Nature, nature_of_function, nature_of_method
from graphlift.operators.tensors import packed, tensor_dtype, to_tensor
from graphlift.staging import numbers, rows
from graphlift.staging.context import entered
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves, map_leaves
from graphlift.staging.values import Host, Rows, Staged, is_dynamic, is_tensor


def _owner(function: Any) -> Any:
    return None if isinstance(function, type) else getattr(function, "__self__", None)


def receiver_of(function: Any) -> Any:
    receiver = _owner(function)
    return None if isinstance(receiver, types.ModuleType | type) else receiver


def module_of(function: Any) -> str:
    """The module whose code runs. A wrapper's `__module__` names that of the function it wraps."""
    owner = _owner(function)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return (owner if isinstance(owner, type) else type(owner)).__module__
    if isinstance(function, types.FunctionType):
        return str(function.__globals__.get("__name__"))
    return getattr(function, "__module__", None) or type(function).__module__


def takes_tensors(function: Any) -> bool:
    owner = function if _owner(function) is None else _owner(function)
    kind = owner if isinstance(owner, type) else type(owner)
    return library_of(module_of(function)) in GRAPH_LIBRARIES or builds_graphs(kind)


def call_library(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    receiver = receiver_of(function)
    used = [function if receiver is None else receiver, *args, *kwargs.values()]
    if takes_tensors(function):
        state.outside.use(used)
        return _call_graph_library(state, function, args, kwargs)
    if receiver is None:
        nature = nature_of_function(function, module_of(function))
    else:
        nature = nature_of_method(receiver, function.__name__)
    if nature not in (Nature.PURE, Nature.ARRANGING):
        if receiver is None:
            return act(state, nature, function, args, kwargs)
        return act_on(state, receiver, function.__name__, args, kwargs, nature)
    state.outside.use(used)
    for value in used:
        state.opaques.check(value)
    hashes_items = function in (set, frozenset) and any(isinstance(x, Staged) and is_dynamic(x) for x in leaves(args))
    if nature is Nature.ARRANGING and not hashes_items:
        return function(*(_spread(state, arg, function) for arg in args), **kwargs)
    return call_on_host(state, function, args, kwargs)


def _spread(state: State, value: Any, function: Any) -> Any:
    """The iterators of the standard library would yield a `Rows` as one item, and cannot walk a tensor."""
    is_iterated = module_of(function) == "itertools" or has_rows(value)
    is_staged = has_rows(value) or (is_tensor(value) and value.shape.rank)
    return state.apply(tuple_now, value) if is_iterated and is_staged and function is not itertools.repeat else value


def tuple_now(iterable: Any) -> tuple[Any, ...]:
    """The items of an iterable whose length is known while tracing."""
    return tuple(iterable)


def _for_graph(state: State, value: Any) -> Any:
    if isinstance(value, Host) and isinstance(value.value, str):
        return value.concrete()
    if not isinstance(value, Host) and state.outside.hosts.is_hosted(value) and hasattr(value, "__array__"):
        return Host(state.outside.hosts.express(value), state.outside.source_of(value).name, value)
    if has_rows(value) and all(not isinstance(part, Rows) or type(rows.length(part)) is int for part in value):
        return packed(type(value)(state.apply(tuple_now, value)))
    state.opaques.check(value)
    return packed(value)


def _call_graph_library(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    args, kwargs = (
        [_for_graph(state, arg) for arg in args],
        {key: _for_graph(state, arg) for key, arg in kwargs.items()},
    )
    if isinstance(function, tf.types.experimental.Callable) and hasattr(function, "get_concrete_function"):
        # A `tf.function` keeps its graphs, so nothing of this trace may get into them.
        args, kwargs = map_leaves(_settled, [args, kwargs])
        with entered(None):
            return function(*args, **kwargs)
    if isinstance(function, type) and library_of(function.__module__) != "tensorflow":
        args, kwargs = map_leaves(lambda leaf: leaf.concrete() if isinstance(leaf, Host) else leaf, [args, kwargs])
    try:
        return function(*args, **kwargs)
    except (TypeError, AttributeError, ValueError) as error:
        # Eager operations give Python numbers the dtype of their tensors, in whatever order they come.
        is_mismatch = "does not match type" in str(error)
        if not is_mismatch and not any(isinstance(leaf, Staged) for leaf in leaves([args, kwargs])):
            raise
        if library_of(module_of(function)) != "tensorflow" and not isinstance(function, types.FunctionType):
            raise
        dtype = tensor_dtype([*kwargs.values(), *args][::-1]) if is_mismatch else None

        def convert(value: Any) -> Any:
            is_number = type(value) in (int, float) and dtype and numbers.fits(numbers.kind_of(value), dtype)
            return to_tensor(value, dtype) if is_number or isinstance(value, Staged) else value

        try:
            return function(*map_leaves(convert, args), **map_leaves(convert, kwargs))
        except (TypeError, AttributeError, ValueError):
            raise error from None


def _settled(leaf: Any) -> Any:
    if isinstance(leaf, Host) and numbers.kind_of(leaf):
        return leaf.concrete()
    return to_tensor(leaf) if isinstance(leaf, Staged) else leaf
