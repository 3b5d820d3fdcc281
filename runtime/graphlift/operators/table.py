"""The table of functions and methods that mean something else, or something more, inside a trace.

A row takes the state and the call's arguments. It may return `NotImplemented`, and the call then goes to
the library as any other. A `Choice` argument is split into its options first, unless the row takes it whole.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Row:
    apply: Callable[..., Any]
    whole_from: int | None = None
    """Arguments from this position on, and keywords, are passed without splitting."""
    told_which: bool = False
    """Whether the function or bound method itself follows the state."""


FUNCTIONS: dict[int | str, Row] = {}
"""By identity, since not every callable can be hashed, or by `package.name` for Keras and tqdm."""
METHODS: dict[tuple[type | str, str], Row] = {}
"""By class, or by the name of a Keras class, since importing Keras takes a second."""


def overload(*functions: Any, whole_from: int | None = None, told_which: bool = False) -> Callable[[F], F]:
    """Add a row for each function. With `told_which`, the function itself follows the state."""

    def register(row: F) -> F:
        for function in functions:
            FUNCTIONS[function if isinstance(function, str) else id(function)] = Row(row, whole_from, told_which)
        return row

    return register


def method(kinds: type | str | tuple[type | str, ...], *names: str, whole_from: int | None = None) -> Callable[[F], F]:
    """Add a row for each method. The bound method follows the state."""

    def register(row: F) -> F:
        for kind in kinds if isinstance(kinds, tuple) else (kinds,):
            METHODS.update({(kind, name): Row(row, whole_from, told_which=True) for name in names})
        return row

    return register


def function_row(function: Any) -> Row | None:
    if row := FUNCTIONS.get(id(function)):
        return row
    if type(function) is not FunctionType and not isinstance(function, type):
        return None
    return FUNCTIONS.get(f"{(function.__module__ or '').partition('.')[0]}.{function.__name__}")


def method_row(receiver: Any, name: str) -> Row | None:
    kind = dict if isinstance(receiver, dict) else type(receiver)
    keys = (key for base in kind.__mro__ for key in (base, f"{base.__module__.partition('.')[0]}.{base.__name__}"))
    return next((METHODS[key, name] for key in keys if (key, name) in METHODS), None)
