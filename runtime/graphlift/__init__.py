"""graphlift: `tf.function` that means what eager Python means."""

import importlib
from typing import TYPE_CHECKING, Any

from graphlift.errors import (
    CompilationError,
    GraphliftError,
    LimitError,
    ReleasedError,
    SignatureError,
    SourceError,
    StagingError,
    VariableCreationError,
    WrongGraphError,
)

if TYPE_CHECKING:
    from graphlift.api.converting import convert, to_source
    from graphlift.api.function import Function, function

# These need TensorFlow, which takes seconds to import, so they load on first use.
_LAZY = {
    "Function": "api.function",
    "function": "api.function",
    "convert": "api.converting",
    "to_source": "api.converting",
}

__all__ = [
    "CompilationError",
    "Function",
    "GraphliftError",
    "LimitError",
    "ReleasedError",
    "SignatureError",
    "SourceError",
    "StagingError",
    "VariableCreationError",
    "WrongGraphError",
    "convert",
    "function",
    "to_source",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
