"""The builtins that reduce an iterable: each is the loop that Python would run."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from graphlift.equivalents import containers
from graphlift.operators.host_functions import call_on_host, with_history
from graphlift.operators.logic import is_
from graphlift.operators.loops import for_
from graphlift.operators.protocols import negated, truth, when
from graphlift.operators.table import overload
from graphlift.operators.tensors import packed, tensor_dtype, to_tensor
from graphlift.staging.branches import present
from graphlift.staging.context import current
from graphlift.staging.exits import Break
from graphlift.staging.forms import Dense, Form, Node, OneOf, join, number_kind
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves
from graphlift.staging.values import MISSING, Deferred, Host, Listing, Rows, is_dynamic, is_tensor


def _fold(state: State, iterable: Any, start: Any, combine: Callable[[Any, Any], Any]) -> Any:
    with state.local(start, "the result so far") as total:
        for_(iterable, lambda item: state.journal.write(total, combine(total.get(), item)))
    return total.get()


def _fold_from_first(state: State, iterable: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """The result is `MISSING` where there are no items."""

    def step(total: Any, item: Any) -> Any:
        return when(
            state,
            truth(state, is_(total, MISSING)),
            lambda: item,
            lambda: combine(present(total, ValueError()), item),
        )

    return _fold(state, iterable, MISSING, step)


@overload(sum, whole_from=1)
def total(state: State, iterable: Any, /, start: Any = 0) -> Any:
    if isinstance(iterable := with_history(state, iterable), Deferred) and not is_tensor(start):
        return call_on_host(state, sum, (iterable, start), {})
    if isinstance(iterable, tf.Tensor) and iterable.shape.rank and iterable.shape[0] and iterable.dtype.is_floating:
        return state.apply(operator.add, start, tf.reduce_sum(iterable, axis=0))
    return _fold(state, iterable, start, functools.partial(state.apply, operator.add))


@overload(math.prod)
def product(state: State, iterable: Any, /, start: Any = 1) -> Any:
    return _fold(state, iterable, start, functools.partial(state.apply, operator.mul))


@overload(functools.reduce, whole_from=2)
def reduce(state: State, function: Any, iterable: Any, start: Any = MISSING) -> Any:
    combine = functools.partial(state.apply, function)
    if start is not MISSING:
        return _fold(state, iterable, start, combine)
    return present(
        _fold_from_first(state, iterable, combine),
        TypeError("reduce() of empty iterable with no initial value"),
    )


@overload(any, all, told_which=True)
def quantify(state: State, function: Any, iterable: Any) -> Any:
    decisive = function is any

    def decide() -> None:
        state.journal.write(result, decisive)
        raise Break

    def examine(item: Any) -> None:
        test = truth(state, item)
        when(state, test if decisive else negated(test), decide)

    with state.local(not decisive, "the result so far") as result:
        for_(iterable, examine)
    return result.get()


@overload(min, max, told_which=True, whole_from=0)
def extreme(state: State, function: Any, *args: Any, key: Any = None, default: Any = MISSING) -> Any:
    if not key and len(args) > 1 and any(isinstance(arg, Host) for arg in args) and not any(map(is_dynamic, args)):
        return NotImplemented
    if len(args) == 1 and not key and isinstance(history := with_history(state, args[0]), Deferred):
        return call_on_host(state, function, [history], {} if default is MISSING else {"default": default})
    beats = operator.lt if function is min else operator.gt

    def better(best: Any, other: Any) -> Any:
        scores = [state.apply(operator.getitem, pair, 0) for pair in (other, best)] if key else (other, best)
        return when(state, truth(state, state.apply(beats, *scores), stage_hosts=True), lambda: other, lambda: best)

    items = args[0] if len(args) == 1 else args
    best = _fold_from_first(
        state, state.apply(map, lambda x: (state.apply(key, x), x), items) if key else items, better
    )

    def chosen() -> Any:
        found = present(best, ValueError(f"{function.__name__}() arg is an empty sequence"))
        return state.apply(operator.getitem, found, 1) if key else found

    return chosen() if default is MISSING else when(state, truth(state, is_(best, MISSING)), lambda: default, chosen)


@overload(sorted)
def ordered(state: State, iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    if isinstance(iterable, Deferred) and not key:
        return NotImplemented
    items = state.apply(list, iterable.items if isinstance(iterable, Listing) else iterable)
    keys = state.apply(list, state.apply(map, key, items)) if key else items
    state.outside.use(keys)
    if not any(map(is_dynamic, leaves(keys))):
        return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]
    fields = _fields(state, keys)
    if not all(map(_is_numeric, fields)):
        return state.apply(containers.sort, keys, items, reverse)
    order = None
    for field in reversed(fields):
        is_python = tensor_dtype(field) is None
        scores = to_tensor(packed(field), tf.float64 if is_python else None)
        scores = scores if order is None else tf.gather(scores, order)
        moves = tf.argsort(scores, direction="DESCENDING" if reverse else "ASCENDING", stable=True)
        order = moves if order is None else tf.gather(order, moves)
    return state.apply(
        list,
        state.apply(map, functools.partial(operator.getitem, items), order if has_rows(items) else tf.unstack(order)),
    )


def _forms(items: list[Any]) -> list[Form]:
    return [part.item if isinstance(part, Rows) else current().snapshot(part) for part in items]


def _fields(state: State, keys: list[Any]) -> list[list[Any]]:
    """The first part of every key, then the second, and so on, if the keys are tuples of one length."""
    form = functools.reduce(join, _forms(keys))
    if not (isinstance(form, Node) and isinstance(form.key, tuple) and issubclass(form.key[0], tuple)):
        return [keys]
    parts = (state.apply(map, operator.itemgetter(index), keys) for index in range(len(form.children)))
    return [state.apply(list, part) for part in parts]


def _is_numeric(field: list[Any]) -> bool:
    def is_number(form: Form) -> bool:
        if isinstance(form, Dense):
            return form.dimensions == () and bool(form.dtype.is_floating or form.dtype.is_integer)
        return all(map(is_number, form.options)) if isinstance(form, OneOf) else number_kind(form) is not None

    return all(map(is_number, _forms(field)))
