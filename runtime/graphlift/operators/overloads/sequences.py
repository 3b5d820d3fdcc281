"""Lists, deques, tuples and sets. A list keeps its own items until the graph decides its length."""

import bisect
import operator
from collections import deque
from typing import Any

import tensorflow as tf

from graphlift.guards.admission import ATOMS, Source
from graphlift.operators.host_functions import MAX_BRANCHES, look_up
from graphlift.operators.loops import for_
from graphlift.operators.protocols import inherited, insist, truth, when
from graphlift.operators.streams import at_least_zero, small, smaller
from graphlift.operators.table import method, overload
from graphlift.staging import numbers, rows
from graphlift.staging.context import name_of, refusal
from graphlift.staging.forms import join
from graphlift.staging.loans import borrow
from graphlift.staging.places import Contents
from graphlift.staging.speculation import Liberty
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves
from graphlift.staging.tapes import on_idle_tapes
from graphlift.staging.values import (
    NUMBER_DTYPES,
    Choice,
    Deferred,
    Host,
    Number,
    Rows,
    Staged,
    is_dynamic,
    is_tensor,
)

_MUTABLE = list, deque


def length(state: State, sequence: Any) -> Any:
    tail = None if isinstance(sequence, tuple) else state.outside.tail(sequence)
    if tail is not None:
        source = state.outside.source_of(sequence)
        earlier = state.outside.admit_once(Source(f"len({source.expression})", f"len({source.name})"), len(sequence))
        count = earlier + length(state, tail) if tail else earlier
        return count if getattr(sequence, "maxlen", None) is None else state.apply(min, count, sequence.maxlen)
    if not has_rows(sequence):
        return len(sequence)
    first, *rest = (rows.length(part) if isinstance(part, Rows) else 1 for part in sequence)
    return small(sum(rest, first))


def as_index(state: State, key: Any) -> Any:
    """What `__index__` gives: a Python integer, staged or not."""
    if is_tensor(key):
        insist(
            state,
            tf.as_dtype(key.dtype).is_integer,
            TypeError("only integer tensors can be used as an index"),
        )
        return state.apply(int, key)
    if isinstance(key, Number | Host) and numbers.kind_of(key) in (int, bool):
        return key
    if isinstance(key, Choice | Deferred):
        return state.apply(int, key)
    return operator.index(key.kind(0) if isinstance(key, Number) else key)


def checked_index(state: State, key: Any, count: Any, message: str) -> Any:
    """A position from the front, raising IndexError where there is none."""
    index = as_index(state, key)
    if type(index) is int:
        insist(state, count > index if index >= 0 else count >= -index, IndexError(message))
        return small(index if index >= 0 else count + index)
    insist(state, (index < count) & (index >= -count), IndexError(message))
    index, count = small(index).tensor, numbers.exact(state, count, tf.int32)
    return small(Number(tf.where(index < 0, index + count, index)))


def get_item(state: State, sequence: Any, key: Any) -> Any:
    if isinstance(key, slice):
        return _get_slice(state, sequence, key)
    key = as_index(state, key)
    tail = None if isinstance(sequence, tuple) else state.outside.tail(sequence)
    if isinstance(key, Host) and state.outside.is_untouched(sequence):
        return state.outside.hosts.compute(operator.getitem, (sequence, key), {})
    if tail is not None and type(key) is int and not has_rows(tail) and not (tail and isinstance(sequence, deque)):
        # A list that keeps growing is guarded only on the items that are read.
        if -len(tail) <= key < 0:
            return tail[key]
        position = key + len(tail) if key < 0 else key
        if -len(sequence) <= position < len(sequence) and (key < 0 or tail):
            source = state.outside.source_of(sequence)
            return state.outside.admit_once(source.part(f"[{position}]"), sequence[position])
    state.outside.read_all(sequence)
    message = f"{type(sequence).__name__} index out of range"
    if has_rows(sequence):
        return borrow(state, sequence, checked_index(state, key, length(state, sequence), message))
    if isinstance(key, Host) and all(type(item) in NUMBER_DTYPES for item in sequence):
        return state.outside.hosts.compute(operator.getitem, (tuple(sequence), key), {})
    if isinstance(key, Host) and all(isinstance(leaf, tf.Tensor) or numbers.kind_of(leaf) for leaf in leaves(sequence)):
        key = Number(numbers.exact(state, key, tf.int64)) if state.speculation.take(Liberty.STAGED_HOST_TESTS) else key
    if not isinstance(key, Number):
        return sequence[key]
    return _pick(state, sequence, checked_index(state, key, len(sequence), message).tensor)


@on_idle_tapes
def _pick(state: State, items: Any, position: tf.Tensor) -> Any:
    kinds = {numbers.kind_of(item) for item in items}
    if len(kinds) == 1 and (kind := kinds.pop()):
        if not any(isinstance(item, Staged) for item in items):
            return Number(tf.gather(tf.constant(list(items), NUMBER_DTYPES[kind]), position))
        return Number(
            tf.gather(tf.stack([numbers.exact(state, item, NUMBER_DTYPES[kind]) for item in items]), position)
        )
    state.prefer_unrolling("it indexes a Python sequence")
    first = items[0]
    if all(
        isinstance(x, tf.Tensor) and x.shape.is_fully_defined() and (x.dtype, x.shape) == (first.dtype, first.shape)
        for x in items
    ):
        picked = tf.stack(list(items))[position]
        picked.op.stands_for_an_item = True
        return picked
    if type(first) is tuple and all(type(item) is tuple and len(item) == len(first) for item in items):
        return tuple(_pick(state, column, position) for column in zip(*items))
    if len(items) == 1:
        return first
    if len(items) > MAX_BRANCHES and all(isinstance(item, ATOMS) for item in items):
        return look_up(state, operator.getitem, items, Number(position), examples=items)
    choice = Choice(tuple(tf.equal(position, index) for index in range(len(items))), tuple(items))
    # Going through a branch flattens nested choices, and merges the options that share a form.
    return state.apply(_itself, choice)


def _itself(value: Any) -> Any:
    return value


overload(_itself)(lambda state, value: value)


def _get_slice(state: State, sequence: Any, key: slice) -> Any:
    tail = None if isinstance(sequence, tuple) else state.outside.tail(sequence)
    if tail and type(key.start) is int and key.start < 0 and key.stop is key.step is None and not has_rows(tail):
        count = int(state.apply(min, length(state, sequence), -key.start))
        return [get_item(state, sequence, index) for index in range(-count, 0)]
    state.outside.read_all(sequence)
    parts = [part if part is None else as_index(state, part) for part in (key.start, key.stop, key.step)]
    if not has_rows(sequence) and not any(isinstance(part, Number) for part in parts):
        return sequence[slice(*parts)]
    start, stop, step = parts
    step, count = 1 if step is None else operator.index(step), length(state, sequence)

    def clipped(bound: Any, default: Any) -> Any:
        if bound is None:
            return default
        bound = when(state, truth(state, bound < 0), lambda: bound + count, lambda: bound)
        return smaller(at_least_zero(bound), count) if step > 0 else smaller(at_least_zero(bound + 1), count) - 1

    first, last = (0, count) if step > 0 else (count - 1, -1)
    result: list[Any] = []
    if has_rows(sequence) and stop is None and step == 1:
        result.append(rows.without_first(state.camera().rows(sequence), small(clipped(start, 0))))
    else:
        span = state.apply(range, clipped(start, first), clipped(stop, last), step)
        for_(span, lambda index: append(state, result.append, get_item(state, sequence, index)))
    return tuple(result) if isinstance(sequence, tuple) else result


def _put(state: State, sequence: Any, items: Rows) -> None:
    state.write(Contents(sequence), [items])


def set_item(state: State, sequence: Any, key: Any, value: Any) -> None:
    if isinstance(key, slice):
        whole = key.start is None and key.stop is None and key.step is None
        items = state.apply(list, value)
        state.write(Contents(sequence), items) if whole else change(state, sequence.__setitem__, key, items)
        return
    state.will_write(Contents(sequence))
    key, message = as_index(state, key), "list assignment index out of range"
    if has_rows(sequence):
        items, snapshot = state.camera().rows(sequence), state.snapshot(value).detached()
        index = checked_index(state, key, rows.length(items), message)
        _put(state, sequence, rows.replaced(items, join(items.item, snapshot), index, snapshot))
    elif isinstance(key, Number):
        state.prefer_unrolling("it assigns to an item of a Python list")
        index = checked_index(state, key, len(sequence), message)
        chosen = [when(state, index == position, lambda: value, lambda: old) for position, old in enumerate(sequence)]
        state.write(Contents(sequence), chosen)
    else:
        inherited(sequence, "__setitem__")(key, value)


@method(_MUTABLE, "append", whole_from=0)
def append(state: State, bound: Any, item: Any) -> None:
    sequence = bound.__self__
    is_set_up = any(
        isinstance(leaf, tf.Variable) or hasattr(leaf, "weights")
        for leaf in leaves(item)
        if not isinstance(leaf, Staged)
    )
    if not is_set_up and (tail := state.outside.tail(sequence, create=True)) is not None:
        sequence, bound = tail, tail.append
    state.will_write(Contents(sequence))
    if not (sequence and isinstance(sequence[0], Rows)):
        bound(item)
        state.hoisting.commit_holders(state, [Contents(sequence)] if is_set_up else [])
        return
    _put(state, sequence, state.camera().rows([*sequence, item]))
    if getattr(sequence, "maxlen", None) is not None:
        when(
            state,
            truth(state, length(state, sequence) > sequence.maxlen),
            lambda: pop(state, sequence.pop, 0),
        )


@method(_MUTABLE, "extend")
def extend(state: State, bound: Any, iterable: Any) -> None:
    sequence = bound.__self__
    if has_rows(iterable) and type(sequence) is list:
        tail = state.outside.tail(sequence, create=True)
        sequence = sequence if tail is None else tail
        state.will_write(Contents(sequence))
        _put(state, sequence, state.camera().rows([*sequence, *iterable]))
    else:
        add = inherited(sequence, "append")
        for_(list(iterable) if iterable is sequence else iterable, lambda item: append(state, add, item))


@method(_MUTABLE, "pop", "popleft")
def pop(state: State, bound: Any, *position: Any) -> Any:
    sequence = bound.__self__
    index = as_index(state, position[0]) if position else 0 if bound.__name__ == "popleft" else -1
    state.will_write(Contents(sequence))
    if not has_rows(sequence) and not isinstance(index, Number):
        return bound(*position) if not position or isinstance(sequence, list) else _pop_at(sequence, index)
    insist(
        state,
        length(state, sequence) > 0,
        IndexError(f"pop from {'empty list' if isinstance(sequence, list) else 'an empty deque'}"),
    )
    position_from_front = checked_index(state, index, length(state, sequence), "pop index out of range")
    item = (
        rows.item_at(state.camera().rows(sequence), position_from_front)
        if has_rows(sequence)
        else get_item(state, sequence, index)
    )
    if type(index) is int and index in (0, -1):
        _put(
            state,
            sequence,
            (rows.without_last if index else rows.without_first)(state.camera().rows(sequence)),
        )
    else:
        before, after = slice(position_from_front), slice(position_from_front + 1, None)
        state.write(
            Contents(sequence),
            [*_get_slice(state, list(sequence), before), *_get_slice(state, list(sequence), after)],
        )
    return item


def _pop_at(sequence: deque[Any], index: int) -> Any:
    item = sequence[index]
    del sequence[index]
    return item


@method(_MUTABLE, "insert", "appendleft", whole_from=0)
def insert(state: State, bound: Any, *args: Any) -> None:
    sequence, (index, item) = bound.__self__, args if len(args) == 2 else (0, *args)
    state.will_write(Contents(sequence))
    if not has_rows(sequence) and not is_dynamic(index):
        bound(*args)
    else:
        before, after = (_get_slice(state, list(sequence), part) for part in (slice(index), slice(index, None)))
        state.write(Contents(sequence), [*before, item, *after])


@method(_MUTABLE, "clear")
def clear(state: State, bound: Any) -> None:
    state.write(Contents(bound.__self__), [])


@method(_MUTABLE, "copy")
def copy(state: State, bound: Any) -> Any:
    state.outside.read_all(bound.__self__)
    return bound()


@method(_MUTABLE, "reverse")
def reverse(state: State, bound: Any) -> None:
    state.outside.read_all(bound.__self__)
    state.write(Contents(bound.__self__), _get_slice(state, list(bound.__self__), slice(None, None, -1)))


@method(list, "sort")
def sort(state: State, bound: Any, **options: Any) -> None:
    state.write(Contents(bound.__self__), state.apply(sorted, bound.__self__, **options))


@method(_MUTABLE, "rotate", "extendleft", "__delitem__")
@method(set, "add", "discard", "remove", "pop", "clear", "update")
@method(set, "difference_update", "intersection_update", "symmetric_difference_update")
def change(state: State, bound: Any, *args: Any) -> Any:
    """Any other change, to a container whose items Python still holds."""
    _will_change(state, bound.__self__, bound.__name__, args)
    return bound(*args)


@overload(bisect.insort, bisect.insort_left, told_which=True)
def change_first_argument(state: State, function: Any, sequence: Any, *args: Any, **kwargs: Any) -> Any:
    _will_change(state, sequence, function.__name__, args)
    return function(sequence, *args, **kwargs)


def _will_change(state: State, container: Any, name: str, args: Any) -> None:
    state.outside.use([container, args])
    if has_rows(container):
        raise refusal(
            f"`{name}` needs the items of {name_of(container, 'a list')}, whose length depends on a tensor",
            "Build a new list with a comprehension.",
        )
    if isinstance(container, set) and any(isinstance(leaf, Staged) and is_dynamic(leaf) for leaf in leaves(args)):
        raise refusal(
            f"a tensor decides what {name_of(container, 'this set')} holds",
            "Make it with `set()` inside the function, and only add to it, search, count and sort it. Or use a list.",
        )
    state.will_write(Contents(container))


@method((list, tuple, deque), "count")
def count(state: State, bound: Any, item: Any) -> Any:
    return state.apply(
        sum,
        state.apply(map, lambda x: x is item or truth(state, state.apply(operator.eq, x, item)), bound.__self__),
    )


@method((list, tuple, deque), "index")
def index_of(state: State, bound: Any, item: Any, *span: Any) -> Any:
    state.outside.use([bound.__self__, item])
    if span or not any(isinstance(leaf, Staged) or is_tensor(leaf) for leaf in leaves([bound.__self__, item])):
        return bound(item, *span)
    matches = state.apply(
        filter,
        lambda pair: pair[1] is item or state.apply(operator.eq, pair[1], item),
        state.apply(enumerate, bound.__self__),
    )
    position = state.apply(next, state.apply(map, operator.itemgetter(0), matches), -1)
    insist(state, position >= 0, ValueError("the value is not in the list"))
    return position


@overload(list, tuple, deque, told_which=True)
def collect(state: State, kind: type, iterable: Any = (), *args: Any, **kwargs: Any) -> Any:
    if isinstance(iterable, list | tuple | deque) and not args and not kwargs:
        state.outside.read_all(iterable)
        return kind(iterable)
    items: Any = deque((), *args, **kwargs) if kind is deque else []
    if isinstance(iterable, tf.Tensor) and iterable.shape.rank and iterable.shape[0] is not None:
        items.extend(tf.unstack(iterable))
    else:
        extend(state, items.extend, iterable)
    return kind(items) if kind is tuple else items
