"""Tracebacks as the undecorated function would have given them."""

import os
from types import FrameType, TracebackType
from typing import TypeVar

from graphlift.staging.tracebacks import continues

E = TypeVar("E", bound=BaseException)

# `contextlib` is there only between two frames of ours, or to pass an exception on.
HIDDEN_PACKAGES = frozenset({"graphlift", "graphlift_transpiler", "contextlib"})


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in HIDDEN_PACKAGES


def hide_our_frames(error: E) -> E:
    """Change the traceback of `error`, and of its causes, unless GRAPHLIFT_TRACEBACK=full.

    A bare `raise` after this leaves out the frame that raises, too.
    """
    if os.environ.get("GRAPHLIFT_TRACEBACK") != "full":
        for linked in _chain(error):
            linked.__traceback__ = _users_part(linked.__traceback__)
    return error


def _chain(error: BaseException) -> list[BaseException]:
    found = [error]
    for each in found:
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        for linked in (each.__cause__, each.__context__, *members):
            if linked is not None and not any(linked is known for known in found):
                found.append(linked)
    return found


def _users_part(entry: TracebackType | None) -> TracebackType | None:
    kept: list[TracebackType] = []
    while entry:
        if not is_ours(entry.tb_frame):
            if kept and continues(entry.tb_frame.f_code, kept[-1].tb_frame.f_code):
                kept.pop()
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        entry = TracebackType(entry, outer.tb_frame, outer.tb_lasti, outer.tb_lineno)
    return entry
