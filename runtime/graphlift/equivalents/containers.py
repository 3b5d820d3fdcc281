"""Changes to lists that compare their items, and a set whose items a tensor decides."""

from operator import lt
from typing import Any, NoReturn

import tensorflow as tf

from graphlift.staging.context import refusal
from graphlift.staging.values import Listing


def remove(items: Any, item: Any, /) -> None:
    items.pop(items.index(item))


def delete_slice(items: list[Any], part: slice, /) -> None:
    doomed = list(range(len(items)))[part]
    items[:] = [item for index, item in enumerate(items) if index not in doomed]


def compare(operation: Any, left: Any, right: Any, /) -> Any:
    """`<`, `<=`, `>` or `>=` on two lists or tuples."""
    for a, b in zip(left, right):
        # Unlike `is`, `id` does not ask the graph where a tensor came from.
        if id(a) != id(b) and not a == b:
            return operation(a, b)
    return operation(len(left), len(right))


def sort(keys: list[Any], items: list[Any], reverse: bool) -> list[Any]:
    """It is stable, and which items it compares does not depend on their values."""
    pairs = list(zip(keys, items))
    for end in range(1, len(pairs)):
        for index in range(end, 0, -1):
            first, second = pairs[index - 1], pairs[index]
            is_swapped = lt(first[0], second[0]) if reverse else lt(second[0], first[0])
            pairs[index - 1], pairs[index] = (second, first) if is_swapped else (first, second)
    return [item for _, item in pairs]


def _rise(heap: list[Any], position: int, item: Any, top: int) -> None:
    while position > top and lt(item, heap[(position - 1) // 2]):
        heap[position] = heap[(position - 1) // 2]
        position = (position - 1) // 2
    heap[position] = item


def _sink(heap: list[Any], top: int, item: Any) -> None:
    """The gap goes all the way down before `item` rises, which leaves ties where `heapq` leaves them."""
    gap = top
    while (child := 2 * gap + 1) < len(heap):
        if child + 1 < len(heap) and not lt(heap[child], heap[child + 1]):
            child += 1
        heap[gap], gap = heap[child], child
    _rise(heap, gap, item, top)


def heappush(heap: list[Any], item: Any, /) -> None:
    heap.append(item)
    _rise(heap, len(heap) - 1, item, 0)


def heapreplace(heap: list[Any], item: Any, /) -> Any:
    least = heap[0]
    _sink(heap, 0, item)
    return least


def heappop(heap: list[Any], /) -> Any:
    last = heap.pop()
    return heapreplace(heap, last) if heap else last


def heappushpop(heap: list[Any], item: Any, /) -> Any:
    return heapreplace(heap, item) if heap and lt(heap[0], item) else item


def heapify(heap: list[Any], /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, top, heap[top])


class Set(Listing):
    """It keeps its items in a list, and leaves the graph as a real set."""

    def __init__(self, iterable: Any = (), /) -> None:
        self.items = []
        self.update(iterable)

    def __len__(self) -> int:
        return len(self.items)

    def __contains__(self, item: Any) -> bool:
        if isinstance(item, tf.Tensor):
            raise TypeError("a tensor is unhashable")
        return any(item == known for known in self.items)

    def add(self, item: Any, /) -> None:
        if item not in self:
            self.items.append(item)

    def update(self, iterable: Any, /) -> None:
        for item in iterable:
            self.add(item)

    def discard(self, item: Any, /) -> None:
        self.items = [known for known in self.items if known != item]

    def remove(self, item: Any, /) -> None:
        if item not in self:
            raise KeyError(item)
        self.discard(item)

    def clear(self) -> None:
        self.items = []


def _refuse(*args: Any) -> NoReturn:
    raise refusal(
        "a tensor decides what this set holds, so it can only be added to, searched, counted and sorted",
        "Use `sorted` to get its items, or keep them in a list.",
    )


_INHERITED = {"__new__", "__getattribute__", "__class_getitem__", "__hash__", "__repr__"}
for _name in vars(set).keys() - vars(Set).keys() - _INHERITED:
    setattr(Set, _name, _refuse)
