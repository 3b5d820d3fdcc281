"""Which objects the running program can still reach.

After a branch is undone, the objects it made are unreachable. That tells them from the objects that
were there before, with no hook on allocation.
"""

import functools
import gc
import types
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from graphlift.libraries import builds_graphs, is_user_class, library_of
from graphlift.staging.context import converted_frames
from graphlift.staging.values import Choice, Deferred, Holder

if TYPE_CHECKING:
    from graphlift.staging.state import State


_OPEN = (
    *(list, tuple, dict, set, deque, BaseException, Choice, Deferred, Holder, functools.partial),
    *(types.CellType, types.MethodType, types.BuiltinMethodType, types.SimpleNamespace),
)


class Reachable:
    """A set of objects that is explored only as far as the questions asked of it need."""

    def __init__(self, state: "State", extra: Iterable[Any] = ()) -> None:
        self._outside = state.outside
        self._seen: dict[int, Any] = {}
        self._walk = self._explore(state, extra)

    def __contains__(self, value: object) -> bool:
        if id(value) in self._seen or self._outside.owns(value) or self._outside.is_tail(value):
            return True
        return any(found is value for found in self._walk)

    def everything(self) -> list[Any]:
        deque(self._walk, maxlen=0)
        return list(self._seen.values())

    def _explore(self, state: "State", extra: Iterable[Any]) -> Iterator[Any]:
        pending = deque([*extra, *reversed(state.blocks), *state.roots, *state.consumers])
        pending.extend(value for frame in converted_frames() for value in frame.f_locals.values())
        pending.extend(state.outside.stored())
        while pending:
            value = pending.popleft()
            if id(value) not in self._seen:
                self._seen[id(value)] = value
                pending.extend(self._children(value))
                yield value

    def _children(self, value: Any) -> Iterable[Any]:
        if isinstance(value, types.FunctionType):
            return *(value.__closure__ or ()), *(value.__defaults__ or ())
        if isinstance(value, type | types.ModuleType) or self._outside.owns(value):
            return ()
        kind = type(value)
        is_iterator = hasattr(kind, "__next__") and not builds_graphs(kind)
        if (
            isinstance(value, _OPEN)
            or is_user_class(kind)
            or is_iterator
            or library_of(kind.__module__) == "contextlib"
        ):
            return gc.get_referents(value)
        return ()
