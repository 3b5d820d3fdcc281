"""Converting functions when they are first called."""

import functools
import importlib
import time
from types import CellType, CodeType, FunctionType
from typing import Any

from graphlift_transpiler import SourceUnavailable, convert_code


class Spent:
    seconds = 0.0
    """All that this process has spent on converting."""


class _Code:
    """Code objects compare by value, and two with equal bytecode can come from different files."""

    def __init__(self, function: FunctionType) -> None:
        self.code, self.namespace = function.__code__, function.__globals__

    def __hash__(self) -> int:
        return id(self.code)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Code) and other.code is self.code


@functools.lru_cache(maxsize=8192)
def _convert(key: _Code, push: bool) -> CodeType | str:
    operators = importlib.import_module(__package__)
    namespace, key.namespace = key.namespace, {}
    started = time.perf_counter()
    try:
        return convert_code(key.code, operators, module_globals=namespace, push=push)
    except SourceUnavailable as error:
        return str(error)
    finally:
        Spent.seconds += time.perf_counter() - started


def converted_code(function: FunctionType, push: bool = False) -> CodeType:
    code = _convert(_Code(function), push)
    if isinstance(code, str):
        raise SourceUnavailable(code)
    return code


def converted_code_if_any(function: FunctionType) -> CodeType | None:
    code = _convert(_Code(function), False)
    return None if isinstance(code, str) else code


def with_code(function: FunctionType, code: CodeType, namespace: dict[str, Any] | None = None) -> FunctionType:
    """A function that shares everything with `function` but its code."""
    cells: dict[str, CellType] = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    closure = tuple(cells[name] for name in code.co_freevars)
    twin = FunctionType(code, namespace or function.__globals__, function.__name__, function.__defaults__, closure)
    twin.__kwdefaults__, twin.__qualname__ = function.__kwdefaults__, function.__qualname__
    return twin
