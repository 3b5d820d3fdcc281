"""Giving an exception that is raised after a call the frames it had while tracing."""

import sys
import traceback
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType, TracebackType
from typing import Any, NamedTuple, TypeVar

from graphlift_transpiler import is_converted

from graphlift.staging.context import user_frames

E = TypeVar("E", bound=BaseException)


class Frame(NamedTuple):
    filename: str
    number: int
    function: str


_STAND_IN = (lambda: sys._getframe()).__code__
_CALLER = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


def user_traceback(error: BaseException | None = None) -> list[Frame]:
    """The user's frames from the decorated function down to `error`, one for each function call."""
    running = [(frame, frame.f_lineno) for frame in user_frames()][::-1]
    unwound = traceback.walk_tb(error.__traceback__ if error else None)
    frames: list[Frame] = []
    for frame, number in [*running, *unwound]:
        code = frame.f_code
        if is_converted(code) or code.co_consts is _STAND_IN.co_consts:
            if frames and (frames[-1].filename, frames[-1].function) == (code.co_filename, code.co_name):
                frames.pop()
            frames.append(Frame(code.co_filename, number, code.co_name))
    return frames


def _placed(code: CodeType, frame: Frame) -> FunctionType:
    moved = code.replace(co_filename=frame.filename, co_name=frame.function, co_firstlineno=frame.number)
    return FunctionType(moved, {"sys": sys})


def caller_at(frames: Sequence[Frame]) -> Callable[..., Any]:
    """Calls `function(*args, **kwargs)` from the user's line, which `logging` and `warnings` report."""
    return _placed(_CALLER, frames[-1]) if frames else FunctionType(_CALLER, {})


def with_traceback(error: E, frames: Sequence[Frame]) -> E:
    """Real frames would keep the trace and the call's arguments alive, so these are empty ones."""
    chain = None
    for frame in reversed(frames):
        chain = TracebackType(chain, _placed(_STAND_IN, frame)(), -1, frame.number)
    return error.with_traceback(chain)
