"""What a function's earlier traces saw, which tells the values that keep changing from the settled ones."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

Dimensions = tuple[int | None, ...]

SHAPES_BEFORE_OPENING = 4


@dataclass
class History:
    shapes_before_opening: int = SHAPES_BEFORE_OPENING
    values: dict[Hashable, set[Hashable]] = field(default_factory=dict)
    shapes: dict[Hashable, tuple[set[Dimensions], Dimensions]] = field(default_factory=dict)
    logs: set[str] = field(default_factory=set)
    """The list arguments that the function itself changes."""
    withdrawn: frozenset[Hashable] = frozenset()
    """The liberties that made an earlier trace fail."""
    traces: int = 0


class Observer:
    """One trace's view of the history. A name that it meets twice stands for two values."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._met: Counter[Hashable] = Counter()

    def _key(self, *name: Hashable) -> Hashable:
        self._met[name] += 1
        return name, self._met[name]

    def keeps_changing(self, name: str, fingerprint: Hashable, limit: int) -> bool:
        """Whether `name` has now been seen with `limit` different values."""
        seen = self.history.values.setdefault(self._key(name), set())
        if len(seen) < limit:
            seen.add(fingerprint)
        return len(seen) >= limit

    def settled_shape(self, name: str, shape: Dimensions) -> Dimensions:
        """`shape`, with the dimensions that keep changing left open."""
        key, limit = self._key(name, len(shape)), self.history.shapes_before_opening
        seen, common = self.history.shapes.get(key, (set(), shape))
        common = tuple(a if a == b else None for a, b in zip(common, shape))
        self.history.shapes[key] = seen | {shape} if len(seen) < limit else seen, common
        return common if len(seen | {shape}) >= limit else shape
