"""Python's random choices among items that may be staged."""

import operator
import random
from typing import Any

import numpy as np

from graphlift.operators.table import method
from graphlift.staging.context import refusal
from graphlift.staging.places import Contents
from graphlift.staging.state import State


@method(random.Random, "choice")
def choose(state: State, bound: Any, items: Any) -> Any:
    """The items may be tensors or functions, so only the position is drawn. That takes the same numbers."""
    if isinstance(items, range):
        return NotImplemented
    position = state.apply(bound, range(state.apply(len, items)))
    return state.apply(operator.getitem, items, position)


@method((random.Random, np.random.RandomState, np.random.Generator), "shuffle")
def shuffle(state: State, bound: Any, items: Any) -> Any:
    if not isinstance(items, list) or state.journal.is_conditional:
        raise refusal(
            "shuffling in place cannot be repeated on each call here",
            "Use `permutation`, or `tf.random.shuffle`.",
        )
    order = state.outside.hosts.draw(_shuffled_positions, (bound, int(state.apply(len, items))), {})
    state.write(
        Contents(items),
        [state.apply(operator.getitem, items, position) for position in state.apply(list, order)],
    )


def _shuffled_positions(shuffle: Any, count: int) -> list[int]:
    positions = list(range(count))
    shuffle(positions)
    return positions
