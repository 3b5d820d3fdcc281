"""The ways a block can end. `break`, `continue`, `return` and `raise` are all exits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from graphlift.staging.journal import Writes


class Jump(BaseException):
    """Raised by a converted block, and caught by the operator that the statement belongs to."""

    value: Any = None


class Break(Jump):
    pass


class Continue(Jump):
    pass


class Return(Jump):
    def __init__(self, value: Any = None) -> None:
        self.value = value


@dataclass(frozen=True, eq=False)
class Exit:
    """One way out: None for falling off the end, or the class of a jump or of an exception.

    `writes` holds what the places contain on this way out. `when` says whether it was taken.
    """

    kind: Any = None
    value: Any = None
    writes: Writes = field(default_factory=dict)
    when: Any = True

    @property
    def is_error(self) -> bool:
        return isinstance(self.kind, type) and not issubclass(self.kind, Jump)


Ending = list[Exit]
"""The exits of which exactly one is taken. It is empty when the call always aborts."""

Relabel = Callable[[Exit], Exit]


def as_pending(exit: Exit) -> Any:
    """An exit as a value that can be stored and merged, to be taken later. Exits of one kind share a form."""
    return None if exit.kind is None else {exit.kind: exit.value}


def pending_exit(pending: Any) -> Exit:
    return Exit(*pending.copy().popitem()) if pending else Exit()


def turning(old: Any, new: Any) -> Relabel:
    return lambda exit: replace(exit, kind=new) if exit.kind is old else exit


def landing(kind: Any) -> Relabel:
    """Turn exits of this kind into falling off the end."""
    return turning(kind, None)


class Leave(BaseException):
    """Unwinds to the nearest scope when no exit of an ending carries on."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending
