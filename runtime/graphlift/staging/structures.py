"""Taking containers and records apart, and putting new ones together."""

import copy
import functools
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import tensorflow as tf

from graphlift.libraries import is_user_class
from graphlift.staging.places import Attribute
from graphlift.staging.tracebacks import user_traceback, with_traceback
from graphlift.staging.values import MISSING, Deferred, Rows
from graphlift.tf_private.tracing import array_with_flow


class Packed:
    """A base for lists and tuples that are on their way into TensorFlow."""


@dataclass(frozen=True)
class Parts:
    """Values with the same `key` differ only in their `children`. `rebuild` does not hold the original."""

    key: Hashable
    children: Sequence[Any]
    rebuild: Callable[[Sequence[Any]], Any]
    is_mutable: bool = True


def take_apart(value: Any) -> Parts | None:
    kind = type(value)
    if rule := _RULES.get(kind):
        return rule(value)
    if isinstance(value, tuple) and not isinstance(value, tf.__internal__.CompositeTensor):
        return Parts((kind, len(value)), value, functools.partial(tuple.__new__, kind), False)
    if isinstance(value, BaseException):
        return _exception(value)
    if is_record(kind):
        return _record(value)
    return None


@functools.lru_cache(maxsize=1024)
def is_record(kind: type) -> bool:
    """Whether instances are no more than their attributes, and their items if they are lists or dicts."""
    plain = (object, list, dict, OrderedDict, types.SimpleNamespace)
    if issubclass(kind, Enum | type) or kind is object:
        return False
    return all(base in plain or is_user_class(base) or _is_interface(base) for base in kind.__mro__)


def _is_interface(kind: type) -> bool:
    return kind.__module__ in ("abc", "typing", "collections.abc")


def attribute_names(value: Any) -> list[str]:
    slots = (
        name
        for base in type(value).__mro__
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and "__slots__" in vars(base)
    )
    return [*getattr(value, "__dict__", ()), *slots]


def _record(value: Any) -> Parts:
    kind, names = type(value), tuple(attribute_names(value))
    base: Any = next((base for base in (OrderedDict, dict, list) if isinstance(value, base)), None)
    items = [base(value)] if base else []

    def rebuild(children: Sequence[Any]) -> Any:
        made = (base or (types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object)).__new__(kind)
        _set_attributes(made, names, children)
        if base:
            base.__init__(made, children[-1])
        return made

    return Parts((kind, names), [*(Attribute(value, name).get() for name in names), *items], rebuild)


def _set_attributes(made: Any, names: Sequence[str], children: Sequence[Any]) -> None:
    for name, child in zip(names, children):
        if child is not MISSING:
            Attribute(made, name).set(child)


def _exception(error: BaseException) -> Parts:
    kind, names, frames = type(error), tuple(vars(error)), user_traceback(error)
    builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")

    def rebuild(children: Sequence[Any]) -> BaseException:
        args, cause, *attributes = children
        made: BaseException = builtin.__new__(kind, *args)
        builtin.__init__(made, *args)
        if cause is not None:
            made.__cause__ = cause
        _set_attributes(made, names, attributes)
        return with_traceback(made, frames)

    return Parts((kind, names), [error.args, error.__cause__, *vars(error).values()], rebuild, False)


def _mapping(value: dict[Any, Any]) -> Parts:
    keys, empty = tuple(value), copy.copy(value)
    empty.clear()

    def rebuild(children: Sequence[Any]) -> Any:
        made = empty.copy()
        for key, child in zip(keys, children):
            if child is not MISSING:
                made[key] = child
        return made

    return Parts((type(value), keys), list(value.values()), rebuild)


def _deque(value: deque[Any]) -> Parts:
    return Parts((deque, value.maxlen), list(value), functools.partial(deque, maxlen=value.maxlen))


def _deferred(value: Deferred) -> Parts:
    function, kind = value.function, value.kind
    return Parts(
        (Deferred, function),
        [value.args, value.kwargs],
        lambda children: Deferred(function, children[0], children[1], kind),
        False,
    )


def _tensor_array(value: tf.TensorArray) -> Parts:
    return Parts((tf.TensorArray, value.dtype), [value.flow], lambda flows: array_with_flow(value, flows[0]))


_RULES: dict[type, Callable[[Any], Parts]] = {
    list: lambda value: Parts((list, None), list(value), list),
    deque: _deque,
    dict: _mapping,
    OrderedDict: _mapping,
    defaultdict: _mapping,
    Counter: _mapping,
    slice: lambda value: Parts(slice, [value.start, value.stop, value.step], lambda parts: slice(*parts), False),
    Deferred: _deferred,
    tf.TensorArray: _tensor_array,
}

_NESTS = tuple, list, deque, dict, slice


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested builtin containers."""
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, slice):
        value = value.start, value.stop, value.step
    if isinstance(value, _NESTS):
        for child in value:
            yield from leaves(child)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested builtin containers, with `function` applied to what they hold."""
    parts = take_apart(value) if isinstance(value, _NESTS) else None
    if parts is None:
        return type(value)(map_leaves(function, x) for x in value) if isinstance(value, Packed) else function(value)
    return parts.rebuild([map_leaves(function, child) for child in parts.children])


def has_rows(value: Any) -> bool:
    """Whether `value` is a sequence whose length the graph decides."""
    return isinstance(value, list | deque | tuple) and Rows in map(type, value)
