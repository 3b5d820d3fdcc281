"""Handing a dict whose keys a tensor decides to code that we cannot see, which would take every key to be there."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from graphlift.equivalents import dicts
from graphlift.operators.protocols import negated, truth
from graphlift.staging.branches import distribute, present
from graphlift.staging.context import current, refusal
from graphlift.staging.key_order import is_settled, may_be_missing
from graphlift.staging.state import State
from graphlift.staging.structures import leaves, map_leaves

# Each entry that may be missing doubles the branches.
_MOST_SPLIT = 3


def _insisting_on_all(value: Any) -> Any:
    def insisting(entry: Any) -> Any:
        problem = "a tensor left a key out of a dict that is used here as a whole"
        return present(entry, refusal(problem, "Give the dict all its keys beforehand."))

    return map_leaves(lambda leaf: insisting(leaf) if may_be_missing(leaf) else leaf, value)


def has_doubtful_keys(value: Any) -> bool:
    return any(map(may_be_missing, leaves(value)))


def with_certain_keys(state: State, value: Any, function: Callable[[Any], Any]) -> Any:
    """`function(value)`, for each set of keys that the dicts in `value` may have."""
    entries = list(filter(may_be_missing, leaves(value)))
    if not entries:
        return function(value)
    if len(entries) > _MOST_SPLIT:
        return function(_insisting_on_all(value))

    def with_option(option: Any) -> Any:
        return with_certain_keys(
            state, map_leaves(lambda leaf: option if leaf is entries[0] else leaf, value), function
        )

    return distribute(state, entries[0], with_option)


class _Operand(dict[Any, Any]):
    """Takes Python's operators on a dict to their equivalents."""

    def __init__(self, original: dict[Any, Any]) -> None:
        super().__init__(original)
        self.original = original

    def __eq__(self, other: Any) -> Any:
        state = current()
        return isinstance(other, dict) and truth(state, state.apply(dicts.are_equal, self.original, _original(other)))

    def __ne__(self, other: Any) -> Any:
        return negated(self == other)

    def __or__(self, other: Any) -> Any:
        return current().apply(dicts.union, self.original, _original(other))

    def __ror__(self, other: Any) -> Any:
        return current().apply(dicts.union, _original(other), self.original)


def _original(value: Any) -> Any:
    return value.original if isinstance(value, _Operand) else value


def as_operand(value: Any) -> Any:
    """What a native operator is given in the place of `value`."""
    if isinstance(value, SimpleNamespace):
        _insisting_on_all(vars(value))
    if not isinstance(value, dict) or (is_settled(value) and not has_doubtful_keys(value)):
        return value
    return _Operand(value) if type(value) in (dict, defaultdict, OrderedDict) else _insisting_on_all(value)
