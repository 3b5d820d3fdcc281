"""The builtins that make and advance iterators."""

import itertools
import operator
from collections import deque
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from graphlift.equivalents import iterators
from graphlift.operators import streams
from graphlift.operators.access import unpacked, with_grown_arguments
from graphlift.operators.comprehensions import generator
from graphlift.operators.generators import Producer
from graphlift.operators.handlers import try_
from graphlift.operators.library_calls import tuple_now
from graphlift.operators.loops import for_
from graphlift.operators.overloads.sequences import as_index
from graphlift.operators.protocols import insist, special_method, when
from graphlift.operators.streams import Counter, Cursor, Stream, Zipped, small, stream_of
from graphlift.operators.table import overload
from graphlift.staging import rows
from graphlift.staging.branches import distribute, present
from graphlift.staging.context import name_of, refusal, user_frames
from graphlift.staging.exits import Break
from graphlift.staging.forms import Node
from graphlift.staging.loans import borrow
from graphlift.staging.speculation import Liberty
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves
from graphlift.staging.values import MISSING, Choice, Host, Number, Range, Rows, Staged, is_dynamic, is_tensor


@overload(range)
def make_range(state: State, *bounds: Any) -> Any:
    bounds = tuple(as_index(state, bound) for bound in bounds)
    if not any(isinstance(bound, Number) for bound in bounds):
        if not any(isinstance(bound, Host) for bound in bounds) or not state.speculation.take(
            Liberty.STAGED_HOST_TESTS
        ):
            return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    insist(state, step != 0, ValueError("range() arg 3 must not be zero"))
    return Range(start, stop, step)


@overload(iter)
def make_iterator(state: State, iterable: Any, *sentinel: Any) -> Any:
    if sentinel or isinstance(iterable, tf.data.Dataset | tf.distribute.DistributedDataset):
        return NotImplemented
    is_own_iterator = isinstance(iterable, Iterator) and not special_method(state, iterable, "__iter__")
    return iterable if is_own_iterator else stream_of(state, iterable)


@overload(enumerate)
def make_enumerate(state: State, iterable: Any, start: Any = 0) -> Any:
    return Zipped([Counter(as_index(state, start)), stream_of(state, iterable)])


@overload(itertools.count)
def make_count(state: State, start: Any = 0, step: Any = 1) -> Any:
    return Counter(start, step)


@overload(zip)
def make_zip(state: State, *iterables: Any, strict: bool = False) -> Any:
    sources = [stream_of(state, iterable) for iterable in iterables]
    counts = [source.remaining(state) for source in sources] if strict else []
    if not sources or any(count is None for count in counts):
        return zip(*sources, strict=strict)
    for count in counts[1:]:
        insist(state, count == counts[0], ValueError("zip() arguments have different lengths"))
    return Zipped(sources)


@overload(map, whole_from=0)
def make_map(state: State, function: Any, *iterables: Any) -> Any:
    return generator(
        state.apply(zip, *iterables) if len(iterables) > 1 else iterables[0],
        lambda *item: state.apply(function, *item),
        unpack=len(iterables) if len(iterables) > 1 else 0,
    )


@overload(filter, whole_from=0)
def make_filter(state: State, function: Any, iterable: Any) -> Any:
    return generator(
        iterable,
        lambda item: item,
        when=lambda item: item if function is None else state.apply(function, item),
    )


@overload(itertools.chain)
def make_chain(state: State, *iterables: Any) -> Any:
    return generator(iterables, lambda iterable: iterable, flatten=True)


@overload(itertools.islice)
def make_islice(state: State, iterable: Any, *bounds: Any) -> Any:
    if len(bounds) > 1 and any(isinstance(value, Stream) or is_dynamic(value) for value in leaves([iterable, bounds])):
        return state.apply(iterators.islice, iterable, *bounds)
    if len(bounds) != 1 or bounds[0] is None:
        return itertools.islice(stream_of(state, iterable), *bounds)
    return Zipped([stream_of(state, make_range(state, *bounds)), stream_of(state, iterable)], lambda _, item: item)


@overload(reversed)
def make_reversed(state: State, sequence: Any) -> Any:
    if own := special_method(state, sequence, "__reversed__"):
        return state.apply(own)
    if not (isinstance(sequence, list | tuple | deque | range | Range | Host) or is_tensor(sequence)):
        return NotImplemented
    forward: Any = stream_of(state, sequence)
    count = forward.length()
    return Cursor(
        lambda: count,
        lambda index: forward.get(small(count - 1 - index)),
        forward.is_staged,
        forward.can_roll,
    )


@overload(next, whole_from=1)
def take_next(state: State, iterator: Any, default: Any = MISSING) -> Any:
    if not isinstance(iterator, Iterator | Host):
        raise TypeError(f"'{type(iterator).__name__}' object is not an iterator")
    if isinstance(iterator, Producer) and (push := _anonymous_pusher(state, iterator)):
        return _first(state, push, default)
    own = special_method(state, iterator, "__next__")
    stream = streams.from_user_iterator(own) if own else stream_of(state, iterator)
    more = stream.advance(state)
    if default is not MISSING:
        return when(state, more, lambda: stream.item(state), lambda: default)
    insist(state, more, StopIteration())
    return stream.item(state)


def _anonymous_pusher(state: State, producer: Producer) -> Any:
    """`next(x for x in xs if ...)` is a search. A generator with a name will be asked again."""
    return None if name_of(producer, "") else producer.pusher(state)


def _first(state: State, push: Any, default: Any) -> Any:
    def stop_at(item: Any) -> None:
        state.journal.write(found, item)
        raise Break

    with state.local(default, "the first item") as found:
        for_(Producer(push, lambda: iter(())), stop_at)
    return present(found.get(), StopIteration())


@overload(streams.next_or_missing)
def advance_user_iterator(state: State, advance: Any) -> Any:
    def on_error(error: BaseException) -> None:
        if not isinstance(error, StopIteration):
            raise error

    with state.local((False, None), "the next item") as result:
        try_(lambda: state.journal.write(result, (True, state.apply(advance))), on_error)
    return result.get()


def _holder_of(part: Rows) -> Any:
    held = (value for frame in user_frames() for value in frame.f_locals.values() if has_rows(value))
    return next((value for value in held if any(item is part for item in value)), part)


@overload(tuple_now)
def items_now(state: State, iterable: Any) -> tuple[Any, ...]:
    items: list[Any] = []
    for part in state.apply(list, iterable):
        if not isinstance(part, Rows):
            items.append(part)
        elif type(count := rows.length(part)) is int:
            items += [borrow(state, [part], index, is_writable=False) for index in range(count)]
        else:
            raise refusal(
                f"the number of items in {name_of(_holder_of(part))} depends on a tensor, "
                "so they cannot be spread out here",
                "Pass the list whole, or take its parts with comprehensions: `[a for a, b in pairs]`.",
            )
    return tuple(items)


@overload(with_grown_arguments, whole_from=0)
def call_with_grown(state: State, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """`function(*args)`, where the graph decides the number of arguments."""
    item = state.camera().rows(args).item
    if function is zip and isinstance(item, Node):
        insist(state, state.apply(len, args) > 0, refusal("there is nothing to zip here", "Test the list with `if`."))
        columns = (state.apply(map, operator.itemgetter(index), args) for index in range(len(item.children)))
        return stream_of(state, [state.apply(tuple, column) for column in columns])
    if function is print:
        return state.apply(print, state.apply(str.join, kwargs.pop("sep", " "), state.apply(map, str, args)), **kwargs)
    if function in (min, max):
        return state.apply(function, args, **kwargs)
    return state.apply(function, *items_now(state, args), **kwargs)


@overload(unpacked, whole_from=0)
def unpack(state: State, value: Any, count: int, star: int | None) -> Any:
    if isinstance(value, Choice) and star is None:
        return distribute(state, value, lambda option: unpack(state, option, count, star))
    if isinstance(value, Choice):
        value = state.apply(list, value)  # Options of different lengths become one list.
    if not (has_rows(value) or is_tensor(value) or isinstance(value, Staged | tf.RaggedTensor)):
        return value if isinstance(value, Iterator) and not isinstance(value, Stream) else items_now(state, value)
    cursor: Any = stream_of(state, value)
    if not isinstance(cursor, Cursor) or type(length := cursor.length()) is int:
        return items_now(state, value)
    if star is not None:
        after = count - star - 1
        insist(state, length >= count - 1, ValueError(f"not enough values to unpack (expected at least {count - 1})"))
        middle = state.apply(list, state.apply(map, cursor.get, make_range(state, star, length - after)))
        last = (cursor.get(small(length - index)) for index in range(after, 0, -1))
        # Python gathers what lies between into the starred list, and `Rows` take their place there.
        return [*map(cursor.get, range(star)), *middle, *last]
    insist(state, length >= count, ValueError(f"not enough values to unpack (expected {count})"))
    insist(state, length <= count, ValueError(f"too many values to unpack (expected {count})"))
    return tuple(cursor.get(index) for index in range(count))
