"""Comprehensions and generator expressions, as loops."""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from graphlift.operators import access
from graphlift.operators.generators import Producer, apart, iterate, python_bool
from graphlift.operators.loops import for_
from graphlift.operators.protocols import truth, when
from graphlift.operators.streams import Consumer, stream_of
from graphlift.staging.context import current, tracing
from graphlift.staging.values import Choice, Holder


@dataclass
class _Clause(Holder):
    """One `for` with its conditions. When it flattens, `element` gives the generator of the next `for`."""

    element: Callable[..., Any]
    when: Callable[..., Any] | None = None
    unpack: int = 0
    flatten: bool = False

    def _targets(self, item: Any) -> Any:
        if not self.unpack:
            return (item,)
        values = access.unpack(item, self.unpack)
        return values if type(values) is tuple and len(values) == self.unpack else _exactly(values, self.unpack)

    def _call(self, block: Callable[..., Any], targets: Any) -> Any:
        state = tracing()
        return state.run(block, *targets) if state else block(*targets)

    def pull(self, iterator: Iterable[Any]) -> Iterator[Any]:
        for item in iterator:
            targets = self._targets(item)
            if self.when is None or python_bool(self._call(self.when, targets)):
                result = self._call(self.element, targets)
                yield from iterate(result) if self.flatten else (result,)

    def push(self, iterable: Any, consumer: Consumer) -> None:
        state = tracing()

        def emit(targets: Any) -> None:
            result = self._call(self.element, targets)
            for_(result, consumer) if self.flatten else consumer(result)

        def body(item: Any) -> None:
            targets = self._targets(item)
            test = self.when is None or self._call(self.when, targets)
            if state:
                when(state, truth(state, test), lambda: emit(targets))
            elif test:
                emit(targets)

        for_(iterable, body, site=self.element)


def _exactly(values: Iterable[Any], count: int) -> tuple[Any, ...]:
    items = tuple(item for _, item in zip(range(count + 1), values))
    if len(items) > count:
        raise ValueError(f"too many values to unpack (expected {count})")
    if len(items) < count:
        raise ValueError(f"not enough values to unpack (expected {count}, got {len(items)})")
    return items


def generator(iterable: Any, *args: Any, **kwargs: Any) -> Any:
    clause, state = _Clause(*args, **kwargs), tracing()
    if state is None:
        return clause.pull(iter(iterable))
    source = iterable if isinstance(iterable, Choice) else stream_of(state, iterable)
    return Producer(
        lambda consumer: apart(current(), lambda consume: clause.push(source, consume), consumer),
        lambda: clause.pull(iterate(source)),
    )


def _collect(result: Any, add: Callable[..., Any], iterable: Any, clause: _Clause) -> Any:
    state = tracing()
    clause.push(iterable, lambda item: state.apply(add, result, item) if state else add(result, item))
    return result


def list_comp(iterable: Any, *args: Any, **kwargs: Any) -> Any:
    return _collect([], list.append, iterable, _Clause(*args, **kwargs))


def set_comp(iterable: Any, *args: Any, **kwargs: Any) -> Any:
    return _collect(set(), set.add, iterable, _Clause(*args, **kwargs))


def dict_comp(iterable: Any, *args: Any, **kwargs: Any) -> Any:
    result: dict[Any, Any] = {}
    state = tracing()
    store = state.apply if state else operator.call
    _Clause(*args, **kwargs).push(iterable, lambda pair: store(operator.setitem, result, *pair))
    return result
