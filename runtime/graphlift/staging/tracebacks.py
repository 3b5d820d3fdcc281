"""The user's frames while tracing, kept for operations and for exceptions that are raised after a call."""

import builtins
import functools
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any, NamedTuple, TypeVar

from graphlift_transpiler import is_converted

from graphlift.staging.context import is_users, user_frames

E = TypeVar("E", bound=BaseException)


class Frame(NamedTuple):
    filename: str
    number: int
    function: str


# An entry of CPython's location table, for one instruction. Columns would underline the wrong text.
_SAME_LINE_NO_COLUMNS = b"\xe8\x00"
_STAND_IN = (lambda: sys._getframe()).__code__
_CALLER = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


def is_block(code: CodeType) -> bool:
    """A block has its function's name, and a qualified name that ends in its role."""
    return is_converted(code) and not code.co_qualname.endswith(code.co_name)


def is_wrapper(code: CodeType) -> bool:
    """Whether `code` is a converted function that only hands its body, as a block, to `run`."""
    return is_converted(code) and not is_block(code) and code.co_names == ("run",)


def continues(code: CodeType, outer: CodeType) -> bool:
    """Whether `code` is a block of the function that `outer` is part of, and so no call of the user's."""
    return is_block(code) and (code.co_filename, code.co_name) == (outer.co_filename, outer.co_name)


def operation_prefix() -> str:
    """Such as `step_line12/`. TensorBoard groups operations by it, and its profiler shows it."""
    for frame in user_frames():
        return f"{_identifier(frame.f_code.co_name)}_line{frame.f_lineno}/"
    return ""


@functools.lru_cache(maxsize=256)
def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "function"


def user_traceback(error: BaseException | None = None) -> list[Frame]:
    """The user's frames from the decorated function down to `error`, one for each function call."""
    running = [(frame, frame.f_lineno) for frame in user_frames()][::-1]
    unwound = traceback.walk_tb(error.__traceback__ if error else None)
    calls: list[tuple[FrameType, int]] = []
    for frame, number in [*running, *unwound]:
        if (is_converted(frame.f_code) and is_users(frame)) or frame.f_code.co_consts is _STAND_IN.co_consts:
            if calls and (frame is calls[-1][0] or continues(frame.f_code, calls[-1][0].f_code)):
                calls.pop()
            calls.append((frame, number))
    return [Frame(frame.f_code.co_filename, number, frame.f_code.co_name) for frame, number in calls]


def _placed(code: CodeType, frame: Frame) -> FunctionType:
    moved = code.replace(
        co_filename=frame.filename,
        co_name=frame.function,
        co_firstlineno=frame.number,
        co_linetable=_SAME_LINE_NO_COLUMNS * (len(code.co_code) // 2),
    )
    return FunctionType(moved, {"sys": sys, "__builtins__": builtins})


def caller_at(frames: Sequence[Frame]) -> Callable[..., Any]:
    """Calls `function(*args, **kwargs)` from the user's line, which `logging` and `warnings` report."""
    return _placed(_CALLER, frames[-1]) if frames else FunctionType(_CALLER, {})


def with_traceback(error: E, frames: Sequence[Frame]) -> E:
    """Real frames would keep the trace and the call's arguments alive, so these are empty ones."""
    chain = None
    for frame in reversed(frames):
        chain = TracebackType(chain, _placed(_STAND_IN, frame)(), 0, frame.number)
    return error.with_traceback(chain)
