"""Taking containers and records apart, and putting new ones together."""

import argparse
import copy
import functools
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import tensorflow as tf
from graphlift_transpiler import is_converted

from graphlift.libraries import is_user_class, per_class
from graphlift.staging.context import local
from graphlift.staging.key_order import arrange, keep_order, ranks_of
from graphlift.staging.places import Attribute, Cell
from graphlift.staging.tracebacks import user_traceback, with_traceback
from graphlift.staging.values import MISSING, Array, Deferred, Host, Listing, Range, Rows
from graphlift.tf_private.tracing import array_with_flow


class Grown(list[Any]):
    """A list whose length the graph decides, inside a library. It converts to a tensor, and refuses to be walked."""

    def __init__(self, items: Rows) -> None:
        super().__init__([items])
        self.rows = items

    def _refuse(self, *args: Any) -> Any:
        self.rows.concrete()

    __iter__ = __len__ = __getitem__ = __reversed__ = _refuse


class Packed:
    """A base for lists and tuples that are on their way into TensorFlow."""

    @classmethod
    def of(cls, items: Iterable[Any]) -> Any:
        """What the user's code holds in place of such a sequence."""
        return list(items) if issubclass(cls, list) else tuple(items)


@dataclass(frozen=True)
class Parts:
    """Values with the same `key` differ only in their `children`. `rebuild` does not hold the original."""

    key: Any
    children: Sequence[Any]
    rebuild: Callable[[Sequence[Any]], Any]
    is_mutable: bool = True


def take_apart(value: Any) -> Parts | None:
    kind = type(value)
    if rule := _RULES.get(kind):
        return rule(value)
    if isinstance(value, Packed) and isinstance(value, list | tuple):
        return Parts((kind, len(value)), value, value.of, False)
    if isinstance(value, tuple) and not isinstance(value, tf.__internal__.CompositeTensor):
        return Parts((kind, len(value)), value, functools.partial(tuple.__new__, kind), False)
    if isinstance(value, BaseException):
        return _exception(value)
    if is_record(kind):
        return _record(value)
    return None


@per_class
def is_record(kind: type) -> bool:
    """Whether instances are no more than their attributes, and their items if they are lists or dicts."""
    plain = (object, list, dict, OrderedDict, types.SimpleNamespace, argparse.Namespace, Listing)
    if issubclass(kind, Enum | type) or kind is object:
        return False
    return all(base in plain or is_user_class(base) or _is_interface(base) for base in kind.__mro__)


def _is_interface(kind: type) -> bool:
    return kind.__module__ in ("abc", "typing", "collections.abc") or kind in argparse.Namespace.__mro__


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
    if isinstance(value, dict):
        keep_order(value, items[0])

    def rebuild(children: Sequence[Any]) -> Any:
        made = (base or (types.SimpleNamespace if issubclass(kind, types.SimpleNamespace) else object)).__new__(kind)
        _set_attributes(made, names, children)
        if base:
            base.__init__(made, children[-1])
        if isinstance(made, dict):
            keep_order(children[-1], made)
        return made

    return Parts((kind, names), [*(Attribute(value, name).get() for name in names), *items], rebuild)


def _set_attributes(made: Any, names: Sequence[str], children: Sequence[Any]) -> None:
    for name, child in zip(names, children):
        if child is not MISSING:
            Attribute(made, name).set(child)


def _exception(error: BaseException) -> Parts:
    kind, names, frames = type(error), tuple(vars(error)), user_traceback(error)
    builtin: Any = next(base for base in kind.__mro__ if base.__module__ == "builtins")
    hides_context = error.__suppress_context__

    def rebuild(children: Sequence[Any]) -> BaseException:
        args, (cause, context), *attributes = children
        made: BaseException = builtin.__new__(kind, *args)
        builtin.__init__(made, *args)
        made.__cause__, made.__context__, made.__suppress_context__ = cause, context, hides_context
        _set_attributes(made, names, attributes)
        return with_traceback(made, frames)

    # An OSError keeps its file name out of `args`, and a context from outside the function is not the program's.
    args = builtin.__reduce__(error)[1]
    is_callers = local.state is not None and error.__context__ is local.state.callers_error
    links = error.__cause__, error.__context__ if isinstance(error.__context__, Exception) and not is_callers else None
    return Parts((kind, names), [args, links, *vars(error).values()], rebuild, False)


def _key(key: Any) -> Any:
    """Hashing a changing value has tied the trace to it already."""
    return (
        map_leaves(lambda leaf: leaf.value if isinstance(leaf, Host) else leaf, key)
        if any(isinstance(leaf, Host) for leaf in leaves(key))
        else key
    )


def _set(value: set[Any]) -> Parts:
    items = frozenset(map(_key, value))
    return Parts((set, items), [], lambda children: set(items))


def _mapping(value: dict[Any, Any]) -> Parts:
    keys, empty = tuple(map(_key, value)), copy.copy(value)
    empty.clear()

    def rebuild(children: Sequence[Any]) -> Any:
        made = empty.copy()
        for key, child in zip(keys, children):
            if child is not MISSING:
                made[key] = child
        if ranks := children[len(keys) :]:
            arrange(made, keys, ranks)
        return made

    ranks = ranks_of(value)
    return Parts((type(value), keys, len(ranks)), [*value.values(), *ranks], rebuild)


def _view(view: Any) -> Parts:
    name = type(view).__name__.removeprefix("dict_")
    return Parts(
        (name, tuple(map(_key, view.mapping))),
        [dict(view.mapping)],
        lambda children: getattr(children[0], name)(),
        False,
    )


def _deque(value: deque[Any]) -> Parts:
    return Parts((deque, value.maxlen), list(value), functools.partial(deque, maxlen=value.maxlen))


def _deferred(value: Deferred) -> Parts:
    function, examples = value.function, value.examples
    return Parts(
        (Deferred, function),
        [value.args, value.kwargs],
        lambda children: Deferred(function, children[0], children[1], examples),
        False,
    )


def _cell(cell: types.CellType) -> Parts:
    def rebuild(children: Sequence[Any]) -> types.CellType:
        return types.CellType(*(child for child in children if child is not MISSING))

    return Parts(types.CellType, [Cell(cell).get()], rebuild)


def _function(function: types.FunctionType) -> Parts | None:
    """A function that converted code defined is its code and the values that it closes over."""
    code, namespace = function.__code__, function.__globals__

    def rebuild(children: Sequence[Any]) -> types.FunctionType:
        closure, defaults, keywords, attributes = children
        made = types.FunctionType(code, namespace, None, defaults, closure)
        made.__kwdefaults__, made.__dict__ = keywords, dict(attributes)
        return made

    children = [function.__closure__, function.__defaults__, function.__kwdefaults__, tuple(vars(function).items())]
    return Parts(id(code), children, rebuild) if is_converted(code) else None


def _method(method: types.MethodType) -> Parts | None:
    function = method.__func__
    if not is_record(type(method.__self__)):
        return None
    return Parts(id(function), [method.__self__], lambda parts: types.MethodType(function, *parts), False)


def _partial(partial: functools.partial[Any]) -> Parts:
    key = functools.partial, id(getattr(partial.func, "__code__", partial.func)), len(partial.args), *partial.keywords
    children = [partial.func, partial.args, tuple(partial.keywords.items())]
    return Parts(key, children, lambda parts: functools.partial(parts[0], *parts[1], **dict(parts[2])))


def _tensor_array(value: tf.TensorArray) -> Parts:
    return Parts((tf.TensorArray, value.dtype), [value.flow], lambda flows: array_with_flow(value, flows[0]))


_RULES: dict[type, Callable[[Any], Parts | None]] = {
    list: lambda value: Parts((list, None), list(value), list),
    deque: _deque,
    **dict.fromkeys([type({}.keys()), type({}.values()), type({}.items())], _view),
    set: _set,
    dict: _mapping,
    OrderedDict: _mapping,
    defaultdict: _mapping,
    Counter: _mapping,
    slice: lambda value: Parts(slice, [value.start, value.stop, value.step], lambda parts: slice(*parts), False),
    Range: lambda value: Parts(Range, [value.start, value.stop, value.step], Range.of, False),
    Deferred: _deferred,
    Array: lambda value: Parts(Array, value.args, lambda parts: Array.of(*parts), False),
    types.CellType: _cell,
    types.FunctionType: _function,
    types.MethodType: _method,
    functools.partial: _partial,
    tf.TensorArray: _tensor_array,
}

_NESTS = tuple, list, deque, dict, slice


def leaves(value: Any) -> Iterator[Any]:
    """Everything inside nested builtin containers."""
    if isinstance(value, Grown):
        value = value.rows
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, slice):
        value = value.start, value.stop, value.step
    if isinstance(value, tuple | list | deque):
        for child in value:
            yield from leaves(child)
    else:
        yield value


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested builtin containers, with `function` applied to what they hold."""
    parts = take_apart(value) if isinstance(value, _NESTS) else None
    if parts is None:
        return function(value)
    return parts.rebuild([map_leaves(function, child) for child in parts.children])


def has_rows(value: Any) -> bool:
    """Whether `value` is a sequence whose length the graph decides."""
    return isinstance(value, list | deque | tuple) and Rows in map(type, value)
