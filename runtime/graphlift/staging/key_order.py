"""The order of a dict's keys, where branches and loops add or remove them.

One Python dict stands for every path, and mostly its order is right for all. Where it may not be, the trace starts
again and gives each key a rank, which the graph carries like any other number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from graphlift.staging.context import current, local
from graphlift.staging.places import Item, Place
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.values import MISSING, Choice, Number

_NEXT = object()
"""The key whose rank the next new key gets. Keys that were there from the start have negative ranks."""


def may_be_missing(value: Any) -> bool:
    return isinstance(value, Choice) and any(option is MISSING for option in value.options)


@dataclass
class _Changes:
    mapping: dict[Any, Any]
    ranks: dict[Any, Any]
    first: list[Any]
    follows: dict[Any, set[Any]] = field(default_factory=dict)
    """For each added key, those that may have been there before it."""
    needs: dict[Any, set[Any]] = field(default_factory=dict)
    """For each added key, those without which it is never there."""
    removed: set[Any] = field(default_factory=set)
    is_shuffled: bool = False

    def is_out_of_order(self) -> bool:
        at = {key: position for position, key in enumerate(self.mapping)}
        kept = [at[key] for key in self.first if key in at]
        pairs = ((earlier, key) for key, keys in self.follows.items() if key in at for earlier in keys)
        return self.is_shuffled or kept != sorted(kept) or any(at.get(a, -1) > at[b] for a, b in pairs)


class Rank(Place):
    """When a key of a dict was added."""

    def get(self) -> Any:
        return current().key_orders.changes[id(self.owner)].ranks.get(self.key, 0)

    def set(self, value: Any) -> None:
        current().key_orders.changes[id(self.owner)].ranks[self.key] = value


class Newest(Place):
    """The end of an outside dict: setting it to ranks moves there the keys that a call added."""

    def get(self) -> Any:
        return {}

    def set(self, value: Any) -> None:
        _move_to_end(self.owner, sorted((key for key in value if value[key] >= 0), key=value.get))


def _move_to_end(mapping: dict[Any, Any], keys: Sequence[Any]) -> None:
    for place in (Item(mapping, key) for key in keys):
        value = place.get()
        place.set(MISSING)
        place.set(value)


class KeyOrders:
    def __init__(self) -> None:
        self.changes: dict[int, _Changes] = {}

    @property
    def are_ranked(self) -> bool:
        return Liberty.ONE_KEY_ORDER in current().speculation.withdrawn

    def _watch(self, mapping: dict[Any, Any]) -> _Changes:
        if id(mapping) not in self.changes:
            ranks = {key: position - len(mapping) for position, key in enumerate(mapping)}
            self.changes[id(mapping)] = _Changes(mapping, ranks, list(mapping))
        return self.changes[id(mapping)]

    def note_removal(self, place: Item) -> None:
        if current().journal.is_conditional or current().outside.owns(place.owner) or id(place.owner) in self.changes:
            self._watch(place.owner).removed.add(place.key)

    def note_write(self, place: Item) -> bool:
        """Whether the entry needs `rank_last` wherever it is missing now."""
        mapping, key, value = place.owner, place.key, place.get()
        if id(mapping) not in self.changes and not (current().journal.is_conditional or may_be_missing(value)):
            return False
        changes = self._watch(mapping)
        if value is MISSING or may_be_missing(value):
            others = mapping.keys() - {key}
            changes.follows.setdefault(key, set()).update(o for o in others if key not in changes.needs.get(o, ()))
            certain = {other for other in others if not may_be_missing(mapping[other])}
            changes.needs[key] = changes.needs.get(key, set() if key in changes.first else certain) & certain
            changes.is_shuffled |= key in changes.removed
        return self.are_ranked

    def rank_last(self, place: Item) -> None:
        upcoming = Rank(place.owner, _NEXT)
        current().journal.apply({Rank(place.owner, place.key): upcoming.get(), upcoming: upcoming.get() + 1})

    def ranks(self, mapping: dict[Any, Any]) -> list[Any]:
        """The rank of each key and then of the next one, or nothing if the dict's own order holds on every path."""
        changes = self.changes.get(id(mapping))
        if changes is None or not changes.is_out_of_order():
            return []
        if not self.are_ranked:
            raise Retrace(Liberty.ONE_KEY_ORDER)
        return [Rank(mapping, key).get() for key in (*mapping, _NEXT)]

    def writes(self) -> list[tuple[Any, ...]]:
        """What `write_back` needs to put outside dicts in order."""
        owned = [each.mapping for each in self.changes.values() if current().outside.owns(each.mapping)]
        return [
            (Newest, mapping, None, dict(zip(mapping, ranks))) for mapping in owned if (ranks := self.ranks(mapping))
        ]

    def restore(self) -> None:
        """Undoing a removal puts the key last, which an outside dict must not show."""
        for changes in self.changes.values():
            if changes.removed and current().outside.owns(changes.mapping):
                _move_to_end(changes.mapping, changes.first)


def ranks_of(mapping: dict[Any, Any]) -> list[Any]:
    return local.state.key_orders.ranks(mapping) if local.state else []


def is_settled(mapping: dict[Any, Any]) -> bool:
    """Whether the dict has the same keys, in the same order, on every path."""
    return not any(map(may_be_missing, mapping.values())) and not ranks_of(mapping)


def arrange(mapping: dict[Any, Any], keys: Sequence[Any], ranks: Sequence[Any]) -> None:
    """Give a new dict the order that `ranks_of` found in the one with `keys`."""
    ranked = dict(zip((*keys, _NEXT), ranks))
    if all(type(rank) is int for rank in ranks):
        _move_to_end(mapping, sorted(keys, key=ranked.__getitem__))
    elif any(isinstance(rank, Number) for rank in ranks):
        current().key_orders.changes[id(mapping)] = _Changes(mapping, ranked, [], is_shuffled=True)


def keep_order(original: dict[Any, Any], copy: dict[Any, Any]) -> None:
    if ranks := ranks_of(original):
        arrange(copy, list(original), ranks)
