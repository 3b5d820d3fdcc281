"""Host calls with effects or fresh results. Each is made once per call, however many traces are tried."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple


class Draw(NamedTuple):
    kind: Hashable
    """Calls of one kind come in the same order in every trace, whether it makes them before its graph or from it."""
    result: Any
    error: Exception | None

    def replay(self) -> Any:
        if self.error:
            raise self.error
        return self.result


Draws = list[Draw]


class Drawer:
    """Makes one trace's draws, starting with those that another trace made before its guards failed."""

    def __init__(self, draws: Draws) -> None:
        self._made, self._unused = draws, draws.copy()

    def _take(self, kind: Hashable) -> Draw | None:
        for index, draw in enumerate(self._unused):
            if draw.kind == kind:
                return self._unused.pop(index)
        return None

    def before_run(
        self, kind: Hashable, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        if not (draw := self._take(kind)):
            try:
                draw = Draw(kind, function(*args, **kwargs), None)
            except Exception as error:
                draw = Draw(kind, None, error)
            self._made.append(draw)
        return draw.replay()

    def during_run(self, kind: Hashable, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        draw = self._take(kind)
        return draw.replay() if draw else function(*args, **kwargs)
