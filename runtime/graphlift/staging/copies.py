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
from graphlift.staging.structures import has_rows
from graphlift.staging.values import Rows

if TYPE_CHECKING:
    from graphlift.staging.loans import Loan
    from graphlift.staging.state import State


class Copies:
    def __init__(self) -> None:
        self._twins: dict[int, list[Any]] = defaultdict(list)
        self._made: dict[Original, list[Any]] = defaultdict(list)
        self._loans: dict[int, Loan] = {}
        self.changed: list[Loan] = []
        """The loans whose items the running operators have changed, and not yet written back."""
        self._frozen: dict[int, Any] = {}

    def record(self, copy: Any, originals: Sequence[Original]) -> None:
        for original in originals:
            for twin in (original.value, *self._made[original]):
                self._twins[id(copy)].append(twin)
                self._twins[id(twin)].append(copy)
            self._made[original].append(copy)
            if original.identity in self._frozen:
                self.freeze(copy)

    def check_apart(self, a: Any, b: Any) -> None:
        if any(twin is b for twin in self._twins.get(id(a), ())):
            raise refusal(
                f"whether {name_of(a)} is the same object as {name_of(b, 'the other')} depends on a tensor",
                "Keep a flag that says which object it is.",
            )

    def freeze(self, value: Any) -> None:
        """`value` is also an item of a list that the graph holds by value."""
        self._frozen[id(value)] = value

    def lend(self, value: Any, loan: "Loan") -> None:
        self._loans[id(value)] = loan
        self.freeze(value)

    def _is_sole_copy(self, state: "State", value: Any, loan: "Loan") -> bool:
        reachable = Reachable(state)
        others = (other for other in self._frozen.values() if self._loans.get(id(other)) is not loan)
        # A slice, a sorted copy or a filtered one holds the same items, and would not see the change.
        lists = (other for other in reachable.everything() if other is not loan.sequence and has_rows(other))
        is_shared = any(
            part.item == loan.versions[-1].item for other in lists for part in other if isinstance(part, Rows)
        )
        return (
            loan.is_current()
            and not is_shared
            and not any(type(other) is type(value) and other in reachable for other in others)
        )

    def check_change(self, state: "State", value: Any) -> None:
        kind = type(value).__name__
        if (loan := self._loans.get(id(value))) and self._is_sole_copy(state, value, loan):
            self.changed.append(loan)
        elif id(value) in self._frozen:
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
