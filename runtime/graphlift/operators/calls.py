"""Calling anything inside a trace: a row of the table, the user's code converted, or a library."""

import abc
import functools
import inspect
import operator
import types
import weakref
from collections import Counter
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from graphlift_transpiler import SourceUnavailable, is_converted

from graphlift.libraries import Staging, builds_graphs, is_user_class, is_user_function
from graphlift.operators.conversion import converted_code, with_code
from graphlift.operators.generators import generator_call
from graphlift.operators.host_functions import call_on_host
from graphlift.operators.library_calls import BOUND, call_library, receiver_of, takes_tensors
from graphlift.operators.protocols import special_method
from graphlift.operators.sourceless import call_sourceless
from graphlift.operators.table import Row, function_row, method_row
from graphlift.operators.tensors import merged
from graphlift.operators.unsettled_dicts import has_doubtful_keys, with_certain_keys
from graphlift.staging.branches import distribute
from graphlift.staging.context import current
from graphlift.staging.key_order import may_be_missing
from graphlift.staging.state import State
from graphlift.staging.structures import is_record, leaves, map_leaves
from graphlift.staging.values import MISSING, Choice, Deferred, Host, is_dynamic

# Each choice doubles the branches, and Python can also pick the options itself during the call.
_MAX_SPLIT = 3
_GETTERS = {operator.attrgetter: getattr, operator.itemgetter: operator.getitem}
_CACHED: Any = type(functools.cache(id))
_UNBOUND = types.MethodDescriptorType, types.WrapperDescriptorType


def apply(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return invoke(current(), function, args, kwargs)


def invoke(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if row := function_row(function):
        return _call_row(state, row, function, args, kwargs)
    if is_user_function(function):
        return _call_converted(state, function, args, kwargs)
    if isinstance(function, Choice):
        return distribute(state, function, lambda option: invoke(state, option, args, kwargs))
    if isinstance(function, Host):
        return invoke(state, state.outside.hosts.pin(function), args, kwargs)
    if isinstance(function, Deferred):
        return call_on_host(state, operator.call, (function, *args), kwargs)
    if isinstance(function, Staging):
        return function.inline(*args, **kwargs)
    if type(function) is functools.partial:
        state.outside.read_all(function.keywords)
        return invoke(state, function.func, (*function.args, *args), function.keywords | kwargs)
    if isinstance(function, types.FunctionType) and hasattr(function, "dispatch") and args:
        # `functools.singledispatch` would call the implementation unconverted.
        return invoke(state, function.dispatch(state.apply(type, args[0])), args, kwargs)
    if type(function) in _GETTERS and len(names := function.__reduce__()[1]) == 1 and "." not in str(names[0]):
        return invoke(state, _GETTERS[type(function)], (*args, *names), kwargs)
    if isinstance(function, _CACHED):
        return _call_cached(state, function, args, kwargs)
    if type(function) is weakref.ref and state.outside.owns(function):
        return state.outside.admit(state.outside.source_of(function).part("()"), function())
    if isinstance(function, _UNBOUND) and args and isinstance(args[0], function.__objclass__):
        return invoke(state, function.__get__(args[0]), args[1:], kwargs)
    if isinstance(function, BOUND):
        inner = getattr(function, "__func__", None)
        if is_user_function(inner) or isinstance(inner, Staging | _CACHED):
            return invoke(state, inner, (function.__self__, *args), kwargs)
        if row := method_row(function.__self__, function.__name__):
            return _call_row(state, row, function, args, kwargs)
    elif isinstance(function, type):
        if _is_plain_class(function):
            return _construct(state, function, args, kwargs)
    elif own := special_method(state, function, "__call__"):
        return invoke(state, own, args, kwargs)
    return _call_library(state, function, args, kwargs)


def _call_library(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(mapping := receiver_of(function), Counter) and has_doubtful_keys(mapping):
        name = function.__name__
        return with_certain_keys(state, mapping, lambda own: _call_library(state, getattr(own, name), args, kwargs))
    # Other library functions run in Python, on a copy with the keys that the call has set.
    if (takes_tensors(function) or isinstance(function, type)) and has_doubtful_keys([args, kwargs]):
        return with_certain_keys(state, [args, kwargs], lambda both: _call_library(state, function, *both))
    if takes_tensors(function):
        args, kwargs = (
            [merged(state, arg) for arg in args],
            {key: merged(state, arg) for key, arg in kwargs.items()},
        )
    elif sum(isinstance(arg, Choice) for arg in args) > _MAX_SPLIT:
        return call_library(state, function, args, kwargs)
    return _split_choices(state, None, functools.partial(call_library, state, function), args, kwargs)


def _call_row(state: State, row: Row, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    def call(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        changed, earlier = state.copies.changed, len(state.copies.changed)
        result = row.apply(state, *[function] * row.told_which, *args, **kwargs)
        while len(changed) > earlier:
            changed.pop().write_back(state)
        return _call_library(state, function, args, kwargs) if result is NotImplemented else result

    return _split_choices(state, row.whole_from, call, args, kwargs)


def _split_choices(state: State, until: int | None, call: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """`call(args, kwargs)` for each option of the arguments before position `until`."""
    values = [*args, *kwargs.values()]
    index = next((index for index, value in enumerate(values[:until]) if isinstance(value, Choice)), None)
    if index is None:
        return call(args, kwargs)

    def with_option(option: Any) -> Any:
        chosen = [option if value is values[index] else value for value in values]
        return _split_choices(state, until, call, chosen[: len(args)], dict(zip(kwargs, chosen[len(args) :])))

    return distribute(state, values[index], with_option)


def _call_converted(state: State, function: types.FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if doubtful := {key: value for key, value in kwargs.items() if may_be_missing(value)}:
        others = {key: value for key, value in kwargs.items() if key not in doubtful}
        return with_certain_keys(
            state, doubtful, lambda certain: _call_converted(state, function, args, others | certain)
        )
    if not is_converted(function.__code__):
        state.outside.hold(function, function.__name__)
    if getattr(function, "autograph_info__", MISSING) is not MISSING:
        return call_sourceless(state, function, args, kwargs, "it is marked `do_not_convert`")
    try:
        converted = with_code(function, converted_code(function))
    except SourceUnavailable as error:
        return call_sourceless(state, function, args, kwargs, str(error))
    if function.__code__.co_flags & inspect.CO_GENERATOR:
        return generator_call(state, converted, args, kwargs)
    result = converted(*args, **kwargs)
    if isinstance(result, list | dict):
        # Operators on the result of a call are not intercepted.
        state.outside.read_all(result)
    return result


def _call_cached(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A cache that outlives the trace is filled in plain Python, so that it never holds a graph's tensors."""
    if any(map(is_dynamic, leaves([args, kwargs]))):
        return state.apply(function.__wrapped__, *args, **kwargs)
    if not state.outside.owns(function):
        return _call_own_cache(state, function, args, kwargs)
    if state.is_portable:
        with tf.init_scope():
            return function(*args, **kwargs)
    result = state.outside.hosts.compute(function, args, kwargs)
    if any(isinstance(leaf, Host) for leaf in leaves([args, kwargs])):
        return result
    return map_leaves(lambda leaf: leaf.concrete() if isinstance(leaf, Host) else leaf, result)


def _call_own_cache(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A result that one path has left in the cache serves the others too, unless computing it had effects."""
    state.opaques.check(function)
    before = state.journal.object_writes, state.failures.effects
    result = function(*args, **kwargs)
    if before != (state.journal.object_writes, state.failures.effects):
        state.opaques.change(state, function)
    return result


def _is_plain_class(kind: type) -> bool:
    is_plain = is_record(kind) or (issubclass(kind, BaseException | tuple) and not builds_graphs(kind))
    return is_user_class(kind) and is_plain and type(kind) in (type, abc.ABCMeta)


def _construct(state: State, kind: type, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    create: Any = kind.__new__
    if create is object.__new__:
        made = create(kind) if kind.__init__ is not object.__init__ else kind(*args, **kwargs)  # type: ignore[misc]
    else:
        made = (
            invoke(state, create, (kind, *args), kwargs) if is_user_function(create) else create(kind, *args, **kwargs)
        )
    if isinstance(made, kind):
        state.outside.library.use(made)
        if initialise := special_method(state, made, "__init__"):
            invoke(state, initialise, args, kwargs)
        elif kind.__init__ is not object.__init__:  # type: ignore[misc]
            state.outside.use([args, kwargs])
            made.__init__(*args, **kwargs)  # type: ignore[misc]
    return made
