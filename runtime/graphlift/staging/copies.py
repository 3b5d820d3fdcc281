"""Watching the mutable objects that a merge had to copy.

A list that is one object on one path and another on the other leaves the merge as a copy. That is only
right while nobody changes one of them and looks at the other.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphlift.staging.context import name_of, refusal
from graphlift.staging.forms import Original
from graphlift.staging.reachability import Reachable

if TYPE_CHECKING:
    from graphlift.staging.state import State


class Copies:
    def __init__(self) -> None:
        self._twins: dict[int, list[Any]] = defaultdict(list)
        self._made: dict[Original, list[Any]] = defaultdict(list)
        self._frozen: dict[int, Any] = {}

    def record(self, copy: Any, originals: Sequence[Original]) -> None:
        for original in originals:
            for twin in (original.value, *self._made[original]):
                self._twins[id(copy)].append(twin)
                self._twins[id(twin)].append(copy)
            self._made[original].append(copy)
            if original.identity in self._frozen:
                self.freeze(copy)

    def freeze(self, value: Any) -> None:
        """`value` is also an item of a list that the graph holds by value."""
        self._frozen[id(value)] = value

    def check_change(self, state: "State", value: Any) -> None:
        kind = type(value).__name__
        if id(value) in self._frozen:
            raise refusal(
                f"{name_of(value, f'this {kind}')} is an item of a list that grows under tensor control flow, "
                "and cannot be changed in place",
                f"Finish the {kind} before you append it, or assign a new one to its index.",
            )
        if twins := self._twins.get(id(value)):
            reachable = Reachable(state)
            if any(twin is not value and twin in reachable for twin in twins):
                raise refusal(
                    f"whether {name_of(value, f'this {kind}')} is the same object as another {kind} depends on "
                    "a tensor, so it cannot be changed in place",
                    f"Start from a copy of the {kind}, or build a new one here.",
                )
