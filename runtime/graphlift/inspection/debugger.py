"""A pdb that steps through a traced function as it was written.

Plain pdb would take each block for a call: `next` would pass over a whole `if`, and `step` would enter graphlift.
"""

import bdb
import contextlib
import dis
import itertools
import os
import pdb
import sys
import traceback
from collections.abc import Iterator
from types import CodeType, FrameType, TracebackType
from typing import Any

from graphlift_transpiler import is_converted

from graphlift.inspection.tracebacks import is_ours
from graphlift.staging.tracebacks import is_block, is_wrapper


def _stack(frame: FrameType) -> Iterator[FrameType]:
    return (outer for outer, _ in traceback.walk_stack(frame))


def _is_users(frame: FrameType) -> bool:
    """Whether `frame` runs converted code, or has nothing to do with graphlift."""
    return is_converted(frame.f_code) or not any(map(is_ours, _stack(frame)))


def _calls(frame: FrameType) -> Iterator[FrameType]:
    """One frame for each of the user's calls that `frame` lies in, innermost first."""
    return (outer for outer in _stack(frame) if _is_users(outer) and not is_block(outer.f_code))


def _only_defines_blocks(frame: FrameType) -> bool:
    """Whether the instructions that `frame` is about to run on this line make closures and call nothing."""
    ahead = (step for step in dis.get_instructions(frame.f_code) if step.offset >= frame.f_lasti)
    line = list(itertools.takewhile(lambda step: step.positions and step.positions.lineno == frame.f_lineno, ahead))
    has_block = any(isinstance(step.argval, CodeType) and is_block(step.argval) for step in line)
    return has_block and not any(step.opname.startswith("CALL") for step in line)


class Debugger(pdb.Pdb):
    _last_stop: tuple[FrameType | None, int] | None = None
    _within: list[FrameType] = []
    """The calls in which `next` or `return` is to stop."""

    def stop_here(self, frame: FrameType) -> bool:
        if self.stoplineno == -1 or not _is_users(frame):
            return False
        if self.stopframe is None:
            return True
        call = next(_calls(frame), None)
        is_due = call is not self._within[0] or frame.f_lineno >= self.stoplineno
        return call in self._within and is_due

    def set_next(self, frame: FrameType) -> None:
        self._within = list(_calls(frame)) or [frame]
        super().set_next(self._within[0])

    def set_until(self, frame: FrameType, lineno: int | None = None) -> None:
        self._within = list(_calls(frame)) or [frame]
        super().set_until(self._within[0], lineno or frame.f_lineno + 1)

    def set_return(self, frame: FrameType) -> None:
        self.set_until(frame, sys.maxsize)

    def user_line(self, frame: FrameType) -> None:
        # One line of the user's can be spread over a block and the code around it.
        stop = next(_calls(frame), None), frame.f_lineno
        if stop != self._last_stop and not is_wrapper(frame.f_code) and not _only_defines_blocks(frame):
            self._last_stop = stop if is_converted(frame.f_code) else None
            super().user_line(frame)

    def user_call(self, frame: FrameType, argument_list: None) -> None:
        if not is_block(frame.f_code):
            super().user_call(frame, argument_list)

    def user_return(self, frame: FrameType, return_value: Any) -> None:
        if not is_block(frame.f_code):
            super().user_return(frame, return_value)

    def user_exception(self, frame: FrameType, exc_info: Any) -> None:
        if isinstance(exc_info[1], Exception):  # `break` and `return` travel as other exceptions.
            super().user_exception(frame, exc_info)

    def get_stack(self, f: FrameType | None, t: TracebackType | None) -> tuple[list[tuple[FrameType, int]], int]:
        stack: list[tuple[FrameType, int]] = []
        for frame, number in bdb.Bdb.get_stack(self, f, t)[0]:
            if not is_ours(frame):
                stack[len(stack) - is_block(frame.f_code) :] = [(frame, number)]
        return stack, len(stack) - 1


def _start(*, header: str | None = None) -> None:
    debugger = Debugger()
    if header is not None:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1))


@contextlib.contextmanager
def stepping_through_blocks() -> Iterator[None]:
    """Meanwhile `breakpoint()` starts this debugger, unless the user or their tools chose another."""
    hook = sys.breakpointhook
    if hook is sys.__breakpointhook__ and pdb.set_trace.__module__ == "pdb" and not os.environ.get("PYTHONBREAKPOINT"):
        sys.breakpointhook = _start
    try:
        yield
    finally:
        if sys.breakpointhook is _start:
            sys.breakpointhook = hook
