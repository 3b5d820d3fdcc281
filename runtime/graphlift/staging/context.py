"""The trace that this thread is building, and the user's line within it."""

from __future__ import annotations

import linecache
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

from graphlift_transpiler import is_converted

from graphlift.errors import GraphliftError, StagingError
from graphlift.libraries import EQUIVALENTS
from graphlift.tf_private.tracing import is_building

if TYPE_CHECKING:
    from graphlift.staging.state import State


class _Local(threading.local):
    state: State | None = None


local = _Local()


def tracing() -> State | None:
    """The trace in progress. There is none inside `tf.init_scope()`, where code runs as plain Python."""
    state = local.state
    return state if state is not None and is_building() else None


def current() -> State:
    if local.state is None:
        raise refusal(
            "a staged value was used after its trace ended",
            "Return the value from the function, or store it in an attribute, list or dict.",
        )
    return local.state


@contextmanager
def entered(state: State | None) -> Iterator[None]:
    previous, local.state = local.state, state
    try:
        yield
    finally:
        local.state = previous


class Line(NamedTuple):
    filename: str
    number: int

    def __str__(self) -> str:
        return f'File "{self.filename}", line {self.number}'

    def explain(self, problem: str, fix: str) -> str:
        text = linecache.getline(self.filename, self.number).strip()
        return f"{problem}\n  {self}\n    {text}\n{fix}"


def converted_frames() -> Iterator[FrameType]:
    """The frames of converted code on this thread's stack, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if is_converted(frame.f_code):
            yield frame
        frame = frame.f_back


def is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") != EQUIVALENTS


def user_frames() -> Iterator[FrameType]:
    return filter(is_users, converted_frames())


def user_line() -> Line:
    for frame in user_frames():
        return Line(frame.f_code.co_filename, frame.f_lineno)
    return local.state.definition if local.state else Line("<unknown>", 0)


def name_of(value: object, otherwise: str = "this value") -> str:
    """The name that the user's code has for `value`, for an error message."""
    names = (name for frame in user_frames() for name, held in frame.f_locals.items() if held is value)
    return next((f"`{name}`" for name in names), otherwise)


def refusal(problem: str, fix: str, kind: type[GraphliftError] = StagingError) -> GraphliftError:
    return kind(user_line().explain(problem, fix))
