"""What `match` statements need at run time, once the transpiler has turned them into `if` chains."""

from typing import Any

from graphlift.operators.access import at, use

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


def captured(*values: object) -> bool:
    """Binding a pattern's names always succeeds."""
    return True


def is_sequence(subject: object) -> bool:
    match use(subject):
        case [*_]:
            return True
    return False


def starred_items(subject: Any, before: int, after: int) -> list[Any]:
    items = list(use(subject))
    return items[before : len(items) - after]


def is_mapping_with(subject: Any, *keys: object) -> bool:
    mapping = use(subject)
    match mapping:
        case {} if not keys or len(mapping) >= len(keys):
            for index, key in enumerate(keys):
                if key in keys[:index]:
                    raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
                if mapping.get(key, _MISSING) is _MISSING:
                    return False
            return True
    return False


def other_items(subject: Any, *keys: object) -> dict[Any, Any]:
    return {key: value for key, value in dict(use(subject)).items() if key not in keys}


def has_fields(subject: object, cls: type, *fields: int | str) -> bool:
    """Whether `subject` has what a class pattern asks for: positional patterns by index, others by name."""
    allowed = len(_positional_names(cls))
    given = sum(isinstance(field, int) for field in fields)
    if given > allowed:
        plural = "" if allowed == 1 else "s"
        raise TypeError(f"{cls.__name__}() accepts {allowed} positional sub-pattern{plural} ({given} given)")
    names = [_attribute_name(cls, field) for field in fields]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise TypeError(f"{cls.__name__}() got multiple sub-patterns for attribute {name!r}")
        if name is not None and not hasattr(at(subject), name):
            return False
    return True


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
