"""Items of a grown list that the code changes in place. What it holds is a copy, which is written back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from graphlift.staging import rows
from graphlift.staging.forms import join
from graphlift.staging.places import Contents
from graphlift.staging.structures import take_apart
from graphlift.staging.values import Choice, Rows

if TYPE_CHECKING:
    from graphlift.staging.state import State


@dataclass(eq=False)
class Loan:
    sequence: Any
    index: Any
    item: Any
    is_writable: bool
    versions: list[Rows]
    """The states of the list in which `index` is known to mean this item."""

    def is_current(self) -> bool:
        return (
            self.is_writable
            and len(self.sequence) == 1
            and any(self.sequence[0] is version for version in self.versions)
        )

    def write_back(self, state: "State") -> None:
        (items,), snapshot = self.sequence, state.snapshot(self.item).detached()
        self.versions.append(rows.replaced(items, join(items.item, snapshot), self.index, snapshot))
        state.write(Contents(self.sequence), self.versions[-1:])


def mutable_parts(value: Any) -> Iterator[Any]:
    parts = None if callable(value) else take_apart(value)
    if parts and parts.is_mutable:
        yield value
    for child in value.options if isinstance(value, Choice) else parts.children if parts else ():
        yield from mutable_parts(child)


def borrow(state: "State", sequence: Any, index: Any, is_writable: bool = True) -> Any:
    """An item of a sequence that holds `Rows`."""
    items = state.camera().rows(sequence)
    item = rows.item_at(items, index)
    loan = Loan(sequence, index, item, is_writable and not isinstance(sequence, tuple), [items])
    for part in mutable_parts(item):
        if not state.outside.owns(part):
            state.copies.lend(part, loan)
    return item
