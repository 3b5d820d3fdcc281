"""Converting a function without tracing it."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

from graphlift_transpiler import SourceUnavailable, function_source

from graphlift.errors import SourceError
from graphlift.libraries import Staging
from graphlift.operators.conversion import converted_code, with_code

F = TypeVar("F", bound=Callable[..., Any])


def _defined_function(fn: Any) -> types.FunctionType:
    if isinstance(fn, Staging):
        return _defined_function(fn.python_function)
    if isinstance(fn, types.MethodType | functools.partial):
        return _defined_function(fn.__func__ if isinstance(fn, types.MethodType) else fn.func)
    if not isinstance(fn, types.FunctionType):
        raise SourceError(f"{fn!r} is not a function written in Python, so there is nothing to convert")
    return fn


def _unavailable(function: types.FunctionType, error: SourceUnavailable) -> SourceError:
    return SourceError(f"`{function.__qualname__}` cannot be converted: {error}")


def convert(fn: F) -> F:
    """`fn` with its control flow turned into operator calls. It runs as `fn` does, eagerly or in a graph."""
    converted: Any
    if isinstance(fn, Staging):
        converted = convert(fn.python_function)
    elif isinstance(fn, types.MethodType):
        converted = types.MethodType(convert(fn.__func__), fn.__self__)
    elif isinstance(fn, functools.partial):
        converted = functools.partial(convert(fn.func), *fn.args, **fn.keywords)
    else:
        function = _defined_function(fn)
        try:
            converted = with_code(function, converted_code(function))
        except SourceUnavailable as error:
            raise _unavailable(function, error) from None
        for name in functools.WRAPPER_ASSIGNMENTS:
            setattr(converted, name, getattr(function, name))
        vars(converted).update(vars(function))
    return converted  # type: ignore[no-any-return]


def to_source(fn: Callable[..., Any]) -> str:
    """The source of `convert(fn)`."""
    function = _defined_function(fn)
    try:
        return function_source(function.__code__, function.__globals__)
    except SourceUnavailable as error:
        raise _unavailable(function, error) from None
