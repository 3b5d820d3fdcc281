"""Iterators that work under tensor control flow. Their position is a place like any other."""

import functools
import operator
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.operators.host_functions import call_on_host, host_value
from graphlift.operators.protocols import Truth, insist, special_method, truth, when
from graphlift.staging import numbers
from graphlift.staging.context import current, refusal, tracing
from graphlift.staging.loans import borrow
from graphlift.staging.places import Attribute
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows
from graphlift.staging.values import MISSING, SMALL, Array, Deferred, Holder, Host, Number, Range, is_tensor

Consumer = Callable[[Any], None]


class Stream(Holder, ABC):
    is_staged = False
    """Whether its items come from the graph, so that a graph loop is the natural way through it."""
    can_roll = False
    """Whether a graph loop is possible."""
    lists: Sequence[Any] = ()
    """The lists that it walks. What remains is only known if the loop leaves them alone."""

    @abstractmethod
    def advance(self, state: State) -> Truth:
        """Move to the next item, and say whether there is one."""

    @abstractmethod
    def item(self, state: State) -> Any: ...

    def remaining(self, state: State) -> Any:
        """How many items are left, if that is known in advance."""
        return None

    def mark(self) -> Callable[[State, Any], Any]:
        """A function that moves to the item so many after the present one, and gives it."""
        raise NotImplementedError

    def pusher(self, state: State) -> Callable[[Consumer], None] | None:
        """A function that hands every item to a consumer, for streams that are better run that way."""
        return None

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        state = tracing() or current()
        if not self.advance(state):
            raise StopIteration
        return self.item(state)


class Cursor(Stream):
    """Walks anything that has a length and can be indexed."""

    def __init__(self, length: Callable[[], Any], get: Callable[[Any], Any], is_staged: bool, can_roll: bool) -> None:
        self.length, self.get, self.is_staged, self.can_roll = length, get, is_staged, can_roll or is_staged
        self.position: Any = 0

    def advance(self, state: State) -> Truth:
        state.journal.write(Attribute(self, "position"), self.position + 1)
        return truth(state, self.position <= self.length())

    def item(self, state: State) -> Any:
        return self.get(self.position - 1)

    def remaining(self, state: State) -> Any:
        return (
            self.length()
            if type(self.position) is int and not self.position
            else at_least_zero(self.length() - self.position)
        )

    def mark(self) -> Callable[[State, Any], Any]:
        start = self.position

        def move(state: State, offset: Any) -> Any:
            index = offset if type(start) is int and not start else small(start + offset)
            state.journal.write(Attribute(self, "position"), index + 1)
            return self.get(index)

        return move


def small(index: Any) -> Any:
    """An index or a length, which is known to fit in 32 bits."""
    return Number(numbers.exact(current(), index, tf.int32), SMALL) if isinstance(index, Number | Host) else index


def at_least_zero(count: Any) -> Any:
    return Number(tf.maximum(small(count).tensor, 0), SMALL) if isinstance(count, Number | Host) else max(count, 0)


def smaller(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    return Number(tf.minimum(*(numbers.exact(current(), n, tf.int32) for n in (a, b))), SMALL)


class Zipped(Stream):
    def __init__(self, streams: Sequence[Stream], combine: Callable[..., Any] = lambda *items: items) -> None:
        self.streams, self.combine = streams, combine
        self.can_roll = all(stream.can_roll for stream in streams)
        self.is_staged = any(stream.is_staged for stream in streams)
        self.lists = [walked for stream in streams for walked in stream.lists]

    def advance(self, state: State, first: int = 0) -> Truth:
        more = self.streams[first].advance(state)
        if first + 1 == len(self.streams):
            return more
        return when(state, more, lambda: self.advance(state, first + 1), lambda: False)  # type: ignore[no-any-return]

    def item(self, state: State) -> Any:
        return self.combine(*(stream.item(state) for stream in self.streams))

    def remaining(self, state: State) -> Any:
        counts = [stream.remaining(state) for stream in self.streams if not isinstance(stream, Counter)]
        is_aliased = len(set(map(id, self.streams))) < len(self.streams)
        return None if is_aliased or not counts or any(n is None for n in counts) else functools.reduce(smaller, counts)

    def mark(self) -> Callable[[State, Any], Any]:
        moves = [stream.mark() for stream in self.streams]
        return lambda state, offset: self.combine(*(move(state, offset) for move in moves))

    def pusher(self, state: State) -> Callable[[Consumer], None] | None:
        *counters, last = self.streams
        push = last.pusher(state) if all(isinstance(stream, Counter) for stream in counters) else None

        def numbered(consumer: Consumer, item: Any) -> None:
            consumer(self.combine(*(counter.item(state) for counter in counters if counter.advance(state)), item))

        return push and (lambda consumer: push(lambda item: numbered(consumer, item)))


class Counter(Cursor):
    """`itertools.count`, and the first half of `enumerate`."""

    def __init__(self, start: Any = 0, step: Any = 1) -> None:
        is_plain = type(start) is int is type(step) and (start, step) == (0, 1)
        super().__init__(lambda: None, (lambda i: i) if is_plain else (lambda i: start + i * step), False, True)

    def advance(self, state: State) -> Truth:
        state.journal.write(Attribute(self, "position"), self.position + 1)
        return True

    def remaining(self, state: State) -> Any:
        return None


class Fetched(Stream):
    """A stream that only learns of an item by fetching it."""

    def __init__(
        self, fetch: Callable[[State], tuple[Truth, Any]], unwrap: Callable[[Any], Any], is_staged: bool
    ) -> None:
        self.fetch, self.unwrap, self.is_staged, self.can_roll = fetch, unwrap, is_staged, is_staged
        self.latest: Any = None

    def advance(self, state: State) -> Truth:
        more, latest = self.fetch(state)
        state.journal.write(Attribute(self, "latest"), latest)
        return more

    def item(self, state: State) -> Any:
        return self.unwrap(self.latest)


def from_iterator(iterator: Iterator[Any], held_as: Any = None) -> Stream:
    """`held_as` is the object that the user's code has for the iterator, if that is another."""

    def fetch(state: State) -> tuple[Truth, Any]:
        if not state.outside.hosts.is_hosted(iterator):
            state.opaques.change(state, held_as or iterator)
            item = next(iterator, MISSING)
        elif state.journal.is_conditional or state.is_portable:
            raise refusal(
                f"`{name}` is a Python iterator, and a tensor decides how far it advances here",
                "Wrap it with `tf.data.Dataset.from_generator`, and pass an iterator of that dataset.",
            )
        else:
            item = state.outside.hosts.draw(next, _next, (iterator,), {})
            item = item[0] if item else MISSING
        return item is not MISSING, item

    outside = current().outside
    name = (
        iterator.name
        if isinstance(iterator, Host)
        else outside.source_of(iterator).name
        if outside.owns(iterator)
        else ""
    )
    return Fetched(fetch, lambda item: item, False)


def _next(iterator: Iterator[Any]) -> tuple[Any, ...]:
    item = next(iterator, MISSING)
    return () if item is MISSING else (item,)


def from_user_iterator(advance: Callable[[], Any]) -> Stream:
    def fetch(state: State) -> tuple[Truth, Any]:
        return state.apply(next_or_missing, advance)  # type: ignore[no-any-return]

    return Fetched(fetch, lambda item: item, False)


def next_or_missing(advance: Callable[[], Any]) -> tuple[bool, Any]:
    try:
        return True, advance()
    except StopIteration:
        return False, None


def _from_dataset(state: State, value: Any) -> Stream:
    iterator = value if hasattr(value, "get_next_as_optional") else iter(value)

    def fetch(state: State) -> tuple[Truth, Any]:
        optional = iterator.get_next_as_optional()
        return Number(optional.has_value()), optional

    return Fetched(fetch, lambda optional: optional.get_value(), True)


def _from_tensor(state: State, value: Any) -> Stream:
    tensor = value if isinstance(value, tf.RaggedTensor) else tf.convert_to_tensor(value)
    insist(state, tensor.shape.rank != 0, TypeError("Cannot iterate over a scalar tensor."))
    length = state.apply(len, tensor)
    return Cursor(lambda: length, lambda index: row_of(tensor, index), True, True)


def row_of(tensor: Any, index: Any) -> Any:
    return tensor[index if isinstance(index, int) else small(index).tensor]


def _from_sequence(state: State, value: Any) -> Stream:
    state.outside.read_all(value)

    def get(index: Any) -> Any:
        if has_rows(value):
            return borrow(state, value, index)
        return value[index] if type(index) is int else state.apply(operator.getitem, value, index)

    # A list may grow while a loop walks it, so its length is asked anew each time.
    cursor = Cursor(lambda: state.apply(len, value), get, has_rows(value), False)
    cursor.lists = [value]
    return cursor


def length_of(bounds: Range) -> Number:
    if type(bounds.step) is int and bounds.step == 1:
        span = bounds.stop if type(bounds.start) is int and not bounds.start else bounds.stop - bounds.start
    else:
        span = -((bounds.start - bounds.stop) // bounds.step)
    # No loop lives to see the end of a longer range.
    return Number(tf.cast(tf.clip_by_value(numbers.exact(current(), span, tf.int64), 0, SMALL), tf.int32), SMALL)


def _from_range(state: State, value: Any) -> Stream:
    start, step = value.start, value.step
    length = length_of(value) if isinstance(value, Range) else min(len(value), SMALL)

    def get(index: Any) -> Any:
        offset = index if type(step) is int and step == 1 else index * step
        item = offset if type(start) is int and not start else start + offset
        bound = max(numbers.bound_of(start), numbers.bound_of(value.stop))
        return Number(item.tensor, min(item.bound, bound)) if isinstance(item, Number) else item

    return Cursor(lambda: length, get, isinstance(value, Range), True)


def _from_host(state: State, value: Any) -> Stream:
    if isinstance(host_value(value), Iterator):
        return from_iterator(value)
    if isinstance(host_value(value), range):
        bounds = (state.apply(getattr, value, name) for name in ("start", "stop", "step"))
        return stream_of(state, state.apply(range, *bounds))
    if not isinstance(host_value(value), np.ndarray | list | tuple):
        return stream_of(state, state.outside.hosts.pin(value))
    length = int(state.apply(len, value))
    is_numeric = isinstance(host_value(value), np.ndarray) and host_value(value).dtype.kind in "biuf"

    def get(index: Any) -> Any:
        if is_numeric and isinstance(index, Number):
            return Array.of(row_of(tf.convert_to_tensor(value), index))
        return state.apply(operator.getitem, value, index)

    return Cursor(lambda: length, get, False, is_numeric)


def _from_deferred(state: State, value: Deferred) -> Stream:
    items = value if isinstance(value, Array) and value.tensor.shape.rank else call_on_host(state, list, [value], {})
    length = state.apply(len, items)

    def get(index: Any) -> Any:
        return state.apply(operator.getitem, items, index)

    return Cursor(lambda: length, get, True, True)


_SOURCES: list[tuple[Any, Callable[[State, Any], Stream]]] = [
    (Stream, lambda state, value: value),
    (range | Range, _from_range),
    (tf.Tensor | tf.Variable | tf.RaggedTensor, _from_tensor),
    (
        tf.data.Dataset | tf.data.Iterator | tf.distribute.DistributedDataset | tf.distribute.DistributedIterator,
        _from_dataset,
    ),
    (list | tuple | deque, _from_sequence),
    (Host | np.ndarray, _from_host),
    (Deferred, _from_deferred),
]


def stream_of(state: State, value: Any) -> Stream:
    if own := special_method(state, value, "__iter__"):
        iterator = state.apply(own)
        advance = special_method(state, iterator, "__next__")
        return from_user_iterator(advance) if advance else stream_of(state, iterator)
    for kinds, make in _SOURCES:
        if isinstance(value, kinds):
            return make(state, value)
    if is_tensor(value):
        return _from_tensor(state, value)
    if isinstance(value, Number):
        raise TypeError(f"'{value.kind.__name__}' object is not iterable")
    if state.outside.hosts.is_hosted(value):
        return from_iterator(
            value if isinstance(value, Iterator) else state.outside.hosts.draw(iter, iter, (value,), {})
        )
    state.opaques.check(value)
    items = state.apply(entries, value)
    return items if isinstance(items, Stream) else from_iterator(iter(items))


def entries(container: Any) -> Any:
    """What iterating over `container` walks."""
    return container
