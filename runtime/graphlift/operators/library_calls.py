"""Calling a library inside a trace. What happens depends on what the library does with its arguments."""

import itertools
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.libraries import builds_graphs, is_graph_module, is_user_class
from graphlift.operators.actions import act, act_on
from graphlift.operators.graph_calls import call_graph_library
from graphlift.operators.host_functions import call_on_host, with_history
from graphlift.operators.purity import Nature, nature_of_function, nature_of_method
from graphlift.operators.streams import Stream
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves
from graphlift.staging.values import Staged, is_dynamic, is_tensor

_MAY_DRAW = "scipy", "sklearn", "pandas"
"""Some of their functions use NumPy's global generator."""
BOUND = types.MethodType, types.BuiltinMethodType, types.MethodWrapperType


def _owner(function: Any) -> Any:
    return function.__self__ if isinstance(function, BOUND) else None


def receiver_of(function: Any) -> Any:
    receiver = _owner(function)
    return None if isinstance(receiver, types.ModuleType | type) else receiver


def module_of(function: Any) -> str:
    """The module whose code runs. A wrapper's `__module__` names that of the function it wraps."""
    owner = _owner(function)
    if isinstance(owner, type) and is_user_class(owner) and hasattr(function, "__func__"):
        return module_of(function.__func__)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return (owner if isinstance(owner, type) else type(owner)).__module__
    if isinstance(function, types.FunctionType):
        return str(function.__globals__.get("__name__"))
    return getattr(function, "__module__", None) or type(function).__module__


def takes_tensors(function: Any) -> bool:
    owner = function if _owner(function) is None else _owner(function)
    kind = owner if isinstance(owner, type) else type(owner)
    return builds_graphs(kind) or (kind is types.FunctionType and is_graph_module(module_of(function)))


def call_library(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    receiver = receiver_of(function)
    used = [function if receiver is None else receiver, *args, *kwargs.values()]
    if takes_tensors(function):
        state.outside.use(used)
        return call_graph_library(state, function, module_of(function), args, kwargs)
    if receiver is None:
        nature = nature_of_function(function, module_of(function))
    else:
        nature = nature_of_method(receiver, function.__name__)
    if nature not in (Nature.PURE, Nature.ARRANGING):
        if receiver is None:
            return act(state, nature, function, args, kwargs)
        return act_on(state, receiver, function.__name__, args, kwargs, nature)
    if nature is Nature.PURE:
        args = [state.apply(list, arg) if isinstance(arg, Stream) else with_history(state, arg) for arg in args]
        used = [used[0], *args, *kwargs.values()]
    state.outside.use(used)
    for value in used:
        state.opaques.check(value)
    hashes_items = function in (set, frozenset) and any(isinstance(x, Staged) and is_dynamic(x) for x in leaves(args))
    if nature is Nature.ARRANGING and not hashes_items:
        return function(*(_spread(state, arg, function) for arg in args), **kwargs)
    if module_of(function).startswith(_MAY_DRAW):
        return _call_unless_it_draws(state, function, args, kwargs)
    return call_on_host(state, function, args, kwargs)


def _call_unless_it_draws(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    before: Any = np.random.get_state()
    result = call_on_host(state, function, args, kwargs)
    after: Any = np.random.get_state()
    if isinstance(result, Staged) or (after[2] == before[2] and np.array_equal(after[1], before[1])):
        return result
    np.random.set_state(before)
    return act(state, Nature.RANDOM, function, args, kwargs)


def _spread(state: State, value: Any, function: Any) -> Any:
    """The iterators of the standard library would yield a `Rows` as one item, and cannot walk a tensor."""
    is_iterated = module_of(function) == "itertools" or has_rows(value)
    is_staged = has_rows(value) or (is_tensor(value) and value.shape.rank)
    return state.apply(tuple_now, value) if is_iterated and is_staged and function is not itertools.repeat else value


def tuple_now(iterable: Any) -> tuple[Any, ...]:
    """The items of an iterable whose length is known while tracing."""
    return tuple(iterable)
