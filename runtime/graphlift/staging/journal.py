"""The journal: what each place held before it was written, so that any stretch of a trace can be undone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from graphlift.staging.places import Cell, Global, Place

Writes = dict[Place, Any]


class Journal:
    def __init__(self) -> None:
        self._pages: list[Writes] = [{}]
        self.log: list[Place] = []
        """Every announced write, in order."""
        self.object_writes = 0

    @property
    def is_conditional(self) -> bool:
        """Whether the code now running is inside a staged branch or loop."""
        return len(self._pages) > 1

    def note(self, place: Place) -> None:
        """Announce that `place` may be written."""
        page = self._pages[-1]
        if place not in page:
            page[place] = place.get()
        self.log.append(place)
        self.object_writes += not isinstance(place, Cell | Global)

    def write(self, place: Place, value: Any) -> None:
        self.note(place)
        place.set(value)

    def apply(self, writes: Mapping[Place, Any]) -> None:
        for place, value in writes.items():
            self.write(place, value)

    def begin(self) -> None:
        self._pages.append({})

    def undo(self) -> Writes:
        """Undo everything since `begin`, and return what the changed places held."""
        changed = {place: old for place, old in self._pages.pop().items() if not place.holds(old)}
        writes = {place: place.get() for place in changed}
        for place, old in changed.items():
            place.set(old)
        return writes

    @contextmanager
    def supposing(self, writes: Mapping[Place, Any]) -> Iterator[None]:
        before = {place: place.get() for place in writes}
        for place, value in writes.items():
            place.set(value)
        try:
            yield
        finally:
            for place, value in before.items():
                place.set(value)

    def original(self, place: Place) -> Any:
        """What `place` held before the trace."""
        return next((page[place] for page in self._pages if place in page), place.get())

    def commit(self, place: Place) -> None:
        """Make what `place` now holds survive every undo."""
        for page in self._pages:
            if place in page:
                page[place] = place.get()
