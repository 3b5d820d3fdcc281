"""Dicts. Each entry is a place, so a trace is guarded only on the entries that it reads."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from graphlift.operators.access import unpack
from graphlift.operators.host_functions import MAX_BRANCHES, call_method, look_up
from graphlift.operators.logic import is_, is_not
from graphlift.operators.loops import for_
from graphlift.operators.protocols import inherited, insist, special_method, truth, when
from graphlift.operators.table import method, overload
from graphlift.staging import numbers
from graphlift.staging.branches import distribute, present
from graphlift.staging.context import name_of, refusal
from graphlift.staging.effects import perform
from graphlift.staging.key_order import is_settled, keep_order, may_be_missing
from graphlift.staging.places import Item
from graphlift.staging.state import State
from graphlift.staging.structures import leaves, map_leaves
from graphlift.staging.values import MISSING, Choice, Deferred, Host, Number, Staged, is_dynamic


def _tensor_key(mapping: Any) -> Exception:
    return refusal(
        f"a new key of {name_of(mapping, 'this dict')} depends on a tensor, and a graph cannot hold such a dict",
        "Give the dict all its keys beforehand, or keep the entries in a tensor or a `tf.lookup` table.",
    )


def _place(state: State, mapping: Any, key: Any) -> Item:
    if any(isinstance(leaf, Staged) and is_dynamic(leaf) for leaf in leaves(key)):
        raise _tensor_key(mapping)
    if isinstance(key, Host | tuple):
        key = map_leaves(lambda leaf: leaf.concrete() if isinstance(leaf, Host) else leaf, key)
    return Item(mapping, key)


def _read(state: State, mapping: Any, key: Any) -> Any:
    """The entry, or `MISSING`, or a `Choice` between them."""
    if not isinstance(key, Number):
        return state.outside.read(_place(state, mapping, key))
    state.prefer_unrolling("it looks its counter up in a dict")
    state.outside.read_all(mapping)

    def search(keys: list[Any]) -> Any:
        return (
            when(state, truth(state, key == keys[0]), lambda: mapping[keys[0]], lambda: search(keys[1:]))
            if keys
            else MISSING
        )

    return search([known for known in mapping if numbers.kind_of(known)])


def _unless_missing(state: State, value: Any, otherwise: Any) -> Any:
    if may_be_missing(value):
        return distribute(state, value, lambda option: otherwise() if option is MISSING else option)
    return otherwise() if value is MISSING else value


def _filled(state: State, mapping: Any, key: Any, make: Callable[[], Any]) -> Any:
    """The entry, which is made wherever it is missing."""
    value = _read(state, mapping, key)
    if isinstance(key, Number) or not may_be_missing(value):
        return _unless_missing(state, value, lambda: set_item(state, mapping, key, make()))
    place = _place(state, mapping, key)

    def fill(option: Any) -> None:
        set_item(state, mapping, key, make()) if option is MISSING else state.write(place, option)

    # A result of the branch would be a copy of the entry, which the caller could not append to.
    distribute(state, value, fill)
    return place.get()


def _is_for_python(state: State, mapping: Any, key: Any) -> bool:
    """Whether a lookup is left to Python during the call. A graph would need a branch for each entry."""
    if isinstance(key, Deferred) or (isinstance(key, Number) and len(mapping) > MAX_BRANCHES):
        state.prefer_unrolling("it looks its counter up in a dict")
        state.outside.use(mapping)
        return True
    return False


def get_item(state: State, mapping: Any, key: Any) -> Any:
    if _is_for_python(state, mapping, key) and not isinstance(mapping, defaultdict):
        return look_up(state, operator.getitem, mapping, key, examples=mapping.values())
    value = _read(state, mapping, key)
    if own := special_method(state, mapping, "__missing__"):
        return _unless_missing(state, value, lambda: state.apply(own, key))
    if isinstance(mapping, defaultdict) and mapping.default_factory:
        return _filled(state, mapping, key, lambda: state.apply(mapping.default_factory))
    if isinstance(mapping, Counter):
        return _unless_missing(state, value, lambda: 0)
    return present(value, KeyError(key)) if value is MISSING or isinstance(value, Choice) else value


def set_item(state: State, mapping: Any, key: Any, value: Any) -> Any:
    is_staged = any(isinstance(leaf, Staged) for leaf in leaves(key))
    if is_staged and not state.is_portable and state.outside.take_as_log(mapping):
        perform(state, operator.setitem, (mapping, key, value), {})
        return value
    if isinstance(key, Number) and 0 < len(mapping) <= MAX_BRANCHES:
        state.prefer_unrolling("it uses its counter as the key of a dict")
        insist(state, contains(state, mapping, key), _tensor_key(mapping))
        for known in [known for known in mapping if numbers.kind_of(known)]:
            when(state, truth(state, key == known), lambda: set_item(state, mapping, known, value))
        return value
    place = _place(state, mapping, key)
    if state.key_orders.note_write(place):
        is_new = truth(state, is_(state.outside.read(place), MISSING))
        when(state, is_new, lambda: state.key_orders.rank_last(place))
    state.will_write(place)
    inherited(mapping, "__setitem__")(place.key, value)
    state.hoisting.commit_holders(state, [place])
    return place.get()


def contains(state: State, mapping: Any, key: Any) -> Any:
    if _is_for_python(state, mapping, key):
        return look_up(state, operator.contains, mapping, key, examples=[True])
    value = _read(state, mapping, key)
    return (
        distribute(state, value, lambda option: option is not MISSING)
        if isinstance(value, Choice)
        else value is not MISSING
    )


def length(state: State, mapping: Any) -> Any:
    state.outside.read_all(mapping)
    return sum((is_not(value, MISSING) if may_be_missing(value) else 1 for value in mapping.values()), 0)


@method(dict, "__getitem__")
def _inherited_get_item(state: State, bound: Any, key: Any) -> Any:
    return get_item(state, bound.__self__, key)


@method(dict, "__setitem__", whole_from=1)
def _inherited_set_item(state: State, bound: Any, key: Any, value: Any) -> None:
    set_item(state, bound.__self__, key, value)


@method(dict, "__contains__")
def _inherited_contains(state: State, bound: Any, key: Any) -> Any:
    return contains(state, bound.__self__, key)


@method(dict, "copy")
def copy(state: State, bound: Any) -> Any:
    state.outside.read_all(bound.__self__)
    made = bound()
    keep_order(bound.__self__, made)
    return made


@method(dict, "get", whole_from=1)
def get(state: State, bound: Any, key: Any, default: Any = None) -> Any:
    mapping = bound.__self__
    if _is_for_python(state, mapping, key):
        return look_up(state, call_method, mapping, "get", key, default, examples=[default, *mapping.values()][::-1])
    return _unless_missing(state, _read(state, mapping, key), lambda: default)


@method(dict, "setdefault", whole_from=1)
def set_default(state: State, bound: Any, key: Any, default: Any = None) -> Any:
    return _filled(state, bound.__self__, key, lambda: default)


@method(dict, "pop", "__delitem__", whole_from=1)
def pop(state: State, bound: Any, key: Any, default: Any = MISSING) -> Any:
    place = _place(state, bound.__self__, key)
    value = state.outside.read(place)
    value = present(value, KeyError(key)) if default is MISSING else _unless_missing(state, value, lambda: default)
    state.key_orders.note_removal(place)
    state.write(place, MISSING)
    return value


@method(dict, "popitem", "clear", "move_to_end", "subtract")
def change(state: State, bound: Any, *args: Any, **kwargs: Any) -> Any:
    mapping = bound.__self__
    state.outside.read_all(mapping)
    is_hidden = bound.__name__ in ("move_to_end", "subtract")
    is_shared = state.outside.owns(mapping) or state.journal.is_conditional
    if (is_hidden and is_shared) or (bound.__name__ == "popitem" and not is_settled(mapping)):
        raise refusal(f"`{bound.__name__}` cannot be repeated after each call", "Assign to the entries instead.")
    places = [Item(mapping, key) for key in mapping]
    for place in places:
        state.will_write(place)
        state.key_orders.note_removal(place)
    return bound(*args, **kwargs)


@method(dict, "update", "__init__")
def update(state: State, bound: Any, other: Any = (), /, **entries: Any) -> Any:
    mapping = bound.__self__
    if isinstance(mapping, defaultdict) and bound.__name__ == "__init__":
        return NotImplemented

    def add(key: Any, value: Any) -> None:
        if isinstance(key, Choice):
            return distribute(state, key, lambda option: add(option, value))  # type: ignore[no-any-return]
        if isinstance(mapping, Counter):
            value = state.apply(operator.add, get_item(state, mapping, key), value)
        set_item(state, mapping, key, value)

    if hasattr(other, "keys"):
        other = state.apply(state.apply(getattr, other, "items"))
    elif isinstance(mapping, Counter):
        other = state.apply(map, lambda key: (key, 1), other)
    for_(other, lambda pair: add(*unpack(pair, 2)))
    for key, value in entries.items():
        add(key, value)


@overload(dict, whole_from=1)
def construct(state: State, other: Any = (), /, **entries: Any) -> Any:
    mapping: dict[Any, Any] = {}
    update(state, mapping.update, other, **entries)
    return mapping
