"""`itertools`."""

import operator
from collections.abc import Iterator
from typing import Any


def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total, has_total = initial, initial is not None
    if has_total:
        yield total
    for item in iterable:
        total = (func or operator.add)(total, item) if has_total else item
        has_total = True
        yield total


def pairwise(iterable: Any, /) -> Iterator[Any]:
    before, has_before = None, False
    for item in iterable:
        if has_before:
            yield before, item
        before, has_before = item, True


def takewhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            break
        yield item


def dropwhile(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    has_begun = False
    for item in iterable:
        if has_begun or not predicate(item):
            has_begun = True
            yield item


def filterfalse(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    return (item for item in iterable if not (predicate or bool)(item))


def compress(data: Any, selectors: Any) -> Iterator[Any]:
    return (item for item, is_selected in zip(data, selectors) if is_selected)


def starmap(function: Any, iterable: Any, /) -> Iterator[Any]:
    return (function(*arguments) for arguments in iterable)


def repeat(object: Any, times: Any) -> Iterator[Any]:
    return (object for _ in range(times))


def flatten(iterables: Any, /) -> Iterator[Any]:
    return (item for iterable in iterables for item in iterable)


def product(first: Any, *others: Any, repeat: int = 1) -> Iterator[Any]:
    combinations: list[Any] = [()]
    for pool in [list(iterable) for iterable in (first, *others)] * repeat:
        combinations = [(*combination, item) for combination in combinations for item in pool]
    return iter(combinations)


def islice(iterable: Any, start: Any, stop: Any, step: Any = None, /) -> Iterator[Any]:
    first, stride = 0 if start is None else int(start), 1 if step is None else int(step)
    if first < 0 or stride < 1 or (stop is not None and stop < 0):
        raise ValueError("the bounds of islice() must not be negative")
    numbered = enumerate(iterable) if stop is None else zip(range(max(first, int(stop))), iterable)
    return (item for index, item in numbered if index >= first and (index - first) % stride == 0)
