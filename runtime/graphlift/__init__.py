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
    from graphlift import testing
    from graphlift.api.concrete import ConcreteFunction
    from graphlift.api.converting import convert, to_source
    from graphlift.api.environments import Environment, environment
    from graphlift.api.function import Function, function
    from graphlift.api.scopes import Scope, scope
    from graphlift.export.saved_models import load, save
    from graphlift.inspection.report import Explanation

# These need TensorFlow, which takes seconds to import, so they load on first use.
_LAZY = {
    "ConcreteFunction": "api.concrete",
    "Environment": "api.environments",
    "Explanation": "inspection.report",
    "Function": "api.function",
    "Scope": "api.scopes",
    "convert": "api.converting",
    "environment": "api.environments",
    "function": "api.function",
    "load": "export.saved_models",
    "save": "export.saved_models",
    "scope": "api.scopes",
    "to_source": "api.converting",
}

__all__ = [
    "CompilationError",
    "ConcreteFunction",
    "Environment",
    "Explanation",
    "Function",
    "GraphliftError",
    "LimitError",
    "ReleasedError",
    "Scope",
    "SignatureError",
    "SourceError",
    "StagingError",
    "VariableCreationError",
    "WrongGraphError",
    "convert",
    "environment",
    "function",
    "load",
    "save",
    "scope",
    "testing",
    "to_source",
]


def __getattr__(name: str) -> Any:
    if name == "testing":
        return importlib.import_module(f"{__name__}.testing")
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
