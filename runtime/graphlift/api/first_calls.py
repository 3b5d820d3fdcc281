"""Which calls may create variables: the first one with each set of objects that can own some."""

import weakref
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from graphlift.libraries import builds_graphs, is_user_class
from graphlift.staging.structures import leaves
from graphlift.tracing.parameters import Arguments


def _owners(arguments: Arguments) -> dict[int, Any]:
    return {
        id(leaf): leaf
        for leaf in leaves(arguments)
        if (is_user_class(type(leaf)) or builds_graphs(type(leaf)))
        and not isinstance(leaf, tf.Tensor | tf.DType | tf.__internal__.CompositeTensor)
    }


class FirstCalls:
    def __init__(self) -> None:
        self._made: dict[frozenset[int], list[weakref.ref[Any]]] = {}

    def is_first(self, arguments: Arguments) -> bool:
        return frozenset(_owners(arguments)) not in self._made

    def note(self, arguments: Arguments, variables: Sequence[Any]) -> None:
        """Ids are reused, so a note ends with its objects, or failing weak references with their variables."""
        owners, made = _owners(arguments), self._made
        key, watched = frozenset(owners), [owner for owner in owners.values() if type(owner).__weakrefoffset__]
        if len(watched) < len(owners):
            if not variables:
                return
            watched += variables
        made[key] = [weakref.ref(value, lambda _: made.pop(key, None)) for value in watched]

    def forget(self, arguments: Arguments) -> None:
        self._made.pop(frozenset(_owners(arguments)), None)
