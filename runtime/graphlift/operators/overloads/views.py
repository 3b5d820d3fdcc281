"""Walking a dict whose keys, or their order, tensors decide."""

import operator
from typing import Any

from graphlift.equivalents.dicts import View
from graphlift.operators import streams
from graphlift.operators.comprehensions import generator
from graphlift.operators.logic import either, is_not
from graphlift.operators.protocols import inherited, insist, negated, truth, when
from graphlift.operators.table import method, overload
from graphlift.staging.context import name_of, refusal
from graphlift.staging.key_order import is_settled, ranks_of
from graphlift.staging.state import State
from graphlift.staging.values import MISSING, SMALL, is_dynamic

# A key that the graph picks costs a branch for each key that it may be.
_MOST_SORTED = 6


def _insist_on_order(state: State, mapping: Any, ranks: list[Any]) -> None:
    error = refusal(
        f"tensors have reordered the keys of {name_of(mapping, 'this dict')}, and there are too many to sort",
        "Give the dict all its keys beforehand.",
    )
    highest: Any = -SMALL
    for rank, value in zip(ranks, list(mapping.values())):
        is_there = truth(state, is_not(value, MISSING))
        insist(state, either(negated(is_there), lambda: rank > highest), error)
        highest = when(state, is_there, lambda: rank, lambda: highest)


def _in_order(state: State, mapping: Any) -> Any:
    """Each key, with whether it is there."""
    keys, ranks = [(key, is_not(value, MISSING)) for key, value in mapping.items()], ranks_of(mapping)
    if not ranks or (len(keys) > _MOST_SORTED and any(map(is_dynamic, ranks[:-1]))):
        _insist_on_order(state, mapping, ranks)
        return keys
    ranked = state.apply(sorted, list(zip(ranks, keys)), key=operator.itemgetter(0))
    return state.apply(map, operator.itemgetter(1), ranked)


@overload(streams.entries)
def entries_of(state: State, container: Any) -> Any:
    """The keys of a dict, without those that this call does not set. Any other container is itself."""
    state.outside.read_all(container)
    if not isinstance(container, dict):
        return container
    if is_settled(container):
        return inherited(container, "keys")()
    return generator(_in_order(state, container), lambda key, _: key, when=lambda _, is_there: is_there, unpack=2)


@method(dict, "keys", "values", "items")
def view_of(state: State, bound: Any) -> Any:
    mapping, name = bound.__self__, bound.__name__
    state.outside.read_all(mapping)
    return inherited(mapping, name)() if is_settled(mapping) else View(mapping, name)
