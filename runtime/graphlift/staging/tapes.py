"""Keeping tapes connected across the operations that staging adds.

Eager code that picks a tensor from a list or a branch has that very tensor, which a tape still knows after
its `with` has ended. The graph has a new tensor, so the tape must record how it came about.
"""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from graphlift.staging.context import current
from graphlift.tf_private.gradients import recording_again

P = ParamSpec("P")
T = TypeVar("T")


def on_idle_tapes(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def recorded(*args: Any, **kwargs: Any) -> T:
        if not current().tapes:
            return function(*args, **kwargs)
        with recording_again(current().tapes):
            return function(*args, **kwargs)

    return recorded
