"""What `match` statements need at run time, once the transpiler has turned them into `if` chains."""

import functools
from collections.abc import Callable
from typing import Any

from graphlift.operators.access import at, call
from graphlift.operators.logic import both, is_not
from graphlift.staging.branches import distribute
from graphlift.staging.context import current
from graphlift.staging.values import Choice

__all__ = [
    "builtin_isinstance",
    "builtin_len",
    "captured",
    "field_of",
    "has_fields",
    "is_mapping_with",
    "is_sequence",
    "other_items",
    "starred_items",
]

# Generated code reaches these through the operators, where no name of the user's can hide them.
builtin_isinstance = isinstance
builtin_len = len

# In `case int(n)` and its like, the one positional pattern matches the subject itself.
_MATCH_THEMSELVES = (bool, bytearray, bytes, dict, float, frozenset, int, list, set, str, tuple)
_MISSING = object()
# How Python marks the classes that sequence and mapping patterns match.
_SEQUENCE_FLAG, _MAPPING_FLAG = 1 << 5, 1 << 6


def captured(*values: object) -> bool:
    """Binding a pattern's names always succeeds."""
    return True


def _for_each_option(function: Callable[..., Any]) -> Callable[..., Any]:
    """A subject that a tensor chose is matched in a branch for each thing that it may be."""

    def matching(subject: Any, *args: Any) -> Any:
        if isinstance(subject, Choice):
            return distribute(current(), subject, lambda option: function(option, *args))
        return function(subject, *args)

    return matching


@_for_each_option
def is_sequence(subject: object) -> bool:
    return bool(call(type)(subject).__flags__ & _SEQUENCE_FLAG)


def starred_items(subject: Any, before: int, after: int) -> Any:
    return at(call(list)(subject))[before : -after or None]


@_for_each_option
def is_mapping_with(subject: Any, *keys: object) -> Any:
    if not call(type)(subject).__flags__ & _MAPPING_FLAG:
        return False

    def has(index: int, key: object) -> Any:
        if key in keys[:index]:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        return is_not(call(subject).get(key, _MISSING), _MISSING)

    has_enough = not keys or call(len)(subject) >= len(keys)
    return both(has_enough, *(functools.partial(has, *each) for each in enumerate(keys)))


def other_items(subject: Any, *keys: object) -> Any:
    others = call(dict)(subject)
    for key in keys:
        call(others).pop(key, None)
    return others


def has_fields(subject: object, cls: type, *fields: int | str) -> Any:
    """Whether `subject` has what a class pattern asks for: positional patterns by index, others by name."""
    allowed = len(_positional_names(cls))
    given = sum(isinstance(field, int) for field in fields)
    if given > allowed:
        plural = "" if allowed == 1 else "s"
        raise TypeError(f"{cls.__name__}() accepts {allowed} positional sub-pattern{plural} ({given} given)")
    names = [_attribute_name(cls, field) for field in fields]

    def has(index: int, name: str | None) -> Any:
        if name in names[:index]:
            raise TypeError(f"{cls.__name__}() got multiple sub-patterns for attribute {name!r}")
        return name is None or call(hasattr)(subject, name)

    return both(True, *(functools.partial(has, *field) for field in enumerate(names)))


def field_of(subject: object, cls: type, field: int | str) -> Any:
    name = _attribute_name(cls, field)
    return subject if name is None else getattr(at(subject), name)


def _attribute_name(cls: type, field: int | str) -> str | None:
    return field if isinstance(field, str) else _positional_names(cls)[field]


def _positional_names(cls: type) -> tuple[str | None, ...]:
    """The attributes that positional patterns match. None stands for the subject itself."""
    if not hasattr(cls, "__match_args__"):
        return (None,) if issubclass(cls, _MATCH_THEMSELVES) else ()
    names = cls.__match_args__
    if type(names) is not tuple:
        raise TypeError(f"{cls.__name__}.__match_args__ must be a tuple (got {type(names).__name__})")
    for name in names:
        if type(name) is not str:
            raise TypeError(f"__match_args__ elements must be strings (got {type(name).__name__})")
    return names
