"""Operators on single values: attributes, items, calls, operands and unpacking."""

import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from graphlift.operators.library_calls import tuple_now
from graphlift.operators.tensors import packed
from graphlift.operators.unsettled_dicts import as_operand
from graphlift.staging import rows
from graphlift.staging.branches import present
from graphlift.staging.context import current, tracing
from graphlift.staging.key_order import is_settled
from graphlift.staging.places import Cell
from graphlift.staging.structures import has_rows
from graphlift.staging.values import ARITHMETIC, MISSING, Choice, Range, Rows, Staged

IN_PLACE = {name: getattr(operator, f"__i{name}__") for name in ARITHMETIC if name != "divmod"}
_SYMBOLS = dict(zip("+= -= *= /= //= %= **= @= &= |= ^= <<= >>=".split(), IN_PLACE.values()))
_target = object.__getattribute__


class _Proxy:
    """Hands the attribute or item access that follows it to the table."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        object.__setattr__(self, "value", value)

    def __getattribute__(self, name: str) -> Any:
        return type(self).wrap(current().apply(getattr, _target(self, "value"), name))

    def __getitem__(self, key: Any) -> Any:
        return type(self).wrap(current().apply(operator.getitem, _target(self, "value"), key))

    def __setattr__(self, name: str, value: Any) -> None:
        current().apply(setattr, _target(self, "value"), name, value)

    def __setitem__(self, key: Any, value: Any) -> None:
        current().apply(operator.setitem, _target(self, "value"), key, value)

    def __delattr__(self, name: str) -> None:
        current().apply(delattr, _target(self, "value"), name)

    def __delitem__(self, key: Any) -> None:
        current().apply(operator.delitem, _target(self, "value"), key)

    @staticmethod
    def wrap(value: Any) -> Any:
        return value


class _Updated:
    """The old value of `obj.name += x`, which hands the `+=` to the table."""

    def __init__(self, value: Any) -> None:
        self.value = value


for _name, _function in IN_PLACE.items():
    setattr(_Updated, f"__i{_name}__", lambda self, other, op=_function: current().apply(op, self.value, other))


class _Updating(_Proxy):
    wrap = _Updated


class _Callee(_Proxy):
    @staticmethod
    def wrap(value: Any) -> Any:
        return _Callee(value)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        function = _target(self, "value")
        if Rows in map(type, args):
            return current().apply(with_grown_arguments, function, list(args), kwargs)
        return current().apply(function, *args, **kwargs)


def at(value: Any) -> Any:
    return _Proxy(value) if tracing() else value


def updating(value: Any) -> Any:
    return _Updating(value) if tracing() else value


def call(value: Any) -> Any:
    return _Callee(value) if tracing() else value


def update(value: Any, symbol: str, other: Any) -> Any:
    state = tracing()
    return state.apply(_SYMBOLS[symbol], value, other) if state else _SYMBOLS[symbol](value, other)


def mod(left: Any, right: Any) -> Any:
    state = tracing()
    return state.apply(operator.mod, left, right) if state else left % right


def format(template: str, *values: Any) -> Any:
    state = tracing()
    return state.apply(template.format, *values) if state else template.format(*values)


def use(value: Any) -> Any:
    """An operand, which a native operator is about to read in full."""
    state = tracing()
    if state is None or isinstance(value, tf.Tensor | int | float | Staged):
        return value
    state.opaques.check(value)
    state.outside.use(value)
    value = value.deferred() if isinstance(value, Range) else as_operand(value)
    return state.camera().rows(value) if isinstance(value, list) and has_rows(value) else packed(value, always=True)


def merge(entries: dict[Any, Any], more: Any) -> dict[Any, Any]:
    """One step of `{**a, key: value, **b}`."""
    state = tracing()
    if state and any(isinstance(x, Choice) or (isinstance(x, dict) and not is_settled(x)) for x in (entries, more)):
        state.apply(entries.update, more)
    else:
        entries.update({**use(more)})
    return entries


def bound(read: Callable[[], Any]) -> Any:
    """A local that may not have been assigned."""
    name, state = read.__code__.co_freevars[0], tracing()
    place = Cell(read.__closure__[0], name)  # type: ignore[index]
    value = state.outside.read(place) if state else place.get()
    if value is MISSING or isinstance(value, Choice):
        error = UnboundLocalError(f"cannot access local variable '{name}' where it is not associated with a value")
        if state is None:
            raise error
        return present(value, error)
    return value


def spread(iterable: Any) -> Any:
    state = tracing()
    if state is None:
        return iterable
    items = state.apply(list, iterable)
    is_grown = any(isinstance(part, Rows) and isinstance(rows.length(part), Staged) for part in items)
    # In a display, `Rows` simply take their place among the other items.
    return items if is_grown else state.apply(tuple_now, items)


def unpack(value: Any, count: int, star: int | None = None) -> Any:
    state = tracing()
    if state is None or (type(value) is tuple and not has_rows(value)):
        return value
    return state.apply(unpacked, value, count, star)


def with_grown_arguments(function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return function(*args, **kwargs)


def unpacked(value: Any, count: int, star: int | None) -> Any:
    """Something that unpacks into `count` targets as `value` does."""
    return value
