"""The Python that runs before each call: it checks the guards and gathers the graph's inputs.

The steps are written as one straight function, since an interpreter of guard objects would cost more than
a small graph takes to run. The user's values and text reach it as constants, never as source.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from graphlift.guards.draws import Draws
from graphlift.staging.readers import Kept


@dataclass(frozen=True)
class Guard:
    name: str
    """The user's name for the value."""
    was: str


class Miss:
    """A failed guard, and what it found."""

    __slots__ = "guard", "found"

    def __init__(self, guard: Guard | None, found: Any) -> None:
        self.guard, self.found = guard, found


Entry = Callable[[Sequence[Any], Draws], tuple[list[Any], Kept] | Miss]


_ENTRY = """\
def enter(arguments, draws):
    try:
{}
    except Exception as error:
        return Miss(None, error)
"""


class Program:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._namespace: dict[str, Any] = {"Miss": Miss}
        self._constants: dict[int, str] = {}
        self.draws = 0
        self.inputs: list[str] = []
        self.watched: list[weakref.ref[Any]] = []
        """The objects without which the guards can never pass again."""

    def constant(self, value: Any) -> str:
        name = self._constants.setdefault(id(value), f"c{len(self._constants)}")
        self._namespace[name] = value
        return name

    def is_constant(self, expression: str) -> bool:
        return expression in self._namespace

    def weak(self, value: Any) -> str:
        """An expression for `value` that does not keep it alive, if it can be weakly referenced."""
        if not type(value).__weakrefoffset__:
            return self.constant(value)
        self.watched.append(weakref.ref(value))
        return f"{self.constant(self.watched[-1])}()"

    def bind(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        name = f"v{len(self._lines)}"
        self._lines.append(f"{name} = {expression}")
        return name

    def guard(self, condition: str, found: str, guard: Guard) -> None:
        self.check(condition, f"Miss({self.constant(guard)}, {found})")

    def check(self, condition: str, miss: str) -> None:
        self._lines.append(f"if not ({condition}): return {miss}")

    def source(self, kept: Sequence[str]) -> str:
        result = f"return [{', '.join(self.inputs)}], {{{', '.join(f'{key!r}: {key}' for key in kept)}}}"
        body = "\n".join(f"        {line}" for line in (*self._lines, result))
        return _ENTRY.format(body)

    def compile(self, kept: Sequence[str]) -> Entry:
        exec(compile(self.source(kept), "<graphlift guards>", "exec"), self._namespace)
        return self._namespace.pop("enter")  # type: ignore[no-any-return]
