"""Objects whose changes cannot be undone or merged: iterators, arrays, generators of random numbers.

The journal holds a version number in their stead. When it no longer matches the object, the object was
changed on another path, or under a tensor condition.
"""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from graphlift.staging.context import name_of, refusal
from graphlift.staging.places import Place

if TYPE_CHECKING:
    from graphlift.staging.state import State


class Version(Place):
    def __init__(self, owner: Any) -> None:
        super().__init__(owner)
        self.actual = 0
        self._seen: Any = 0

    def get(self) -> Any:
        return self._seen

    def set(self, value: Any) -> None:
        self._seen = value


class Opaques:
    def __init__(self) -> None:
        self._versions: dict[int, Version] = {}
        self.origins: dict[int, tuple[Any, Hashable]] = {}
        """The arrays that the trace made, each with the liberty that keeps it a constant."""

    def _version(self, value: Any) -> Version:
        return self._versions.setdefault(id(value), Version(value))

    def check(self, value: Any) -> None:
        version = self._versions.get(id(value))
        if version and not (type(version.get()) is int and version.get() == version.actual):
            raise refusal(
                f"{name_of(value, f'this {type(value).__name__}')} is changed in a way that a graph cannot "
                "follow, and is used again here",
                "Keep the data in a tensor, a `tf.Variable`, a list or a `tf.data` iterator.",
            )

    def change(self, state: "State", value: Any) -> None:
        """`value` is about to be changed for real."""
        self.check(value)
        version = self._version(value)
        version.actual += 1
        state.journal.write(version, version.actual)

    def spoil(self, state: "State", value: Any) -> None:
        """`value` will be changed while the graph runs, so what it holds now says nothing."""
        state.journal.write(self._version(value), None)
