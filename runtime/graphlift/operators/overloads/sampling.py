"""Python's random choices among items that may be staged."""

import functools
import operator
import random
from collections import deque
from typing import Any

import numpy as np

from graphlift.operators.actions import act
from graphlift.operators.host_functions import bring_to_life, call_on_host, host_value
from graphlift.operators.purity import Nature
from graphlift.operators.table import method
from graphlift.staging.context import refusal
from graphlift.staging.places import Contents
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows
from graphlift.staging.values import Array, Deferred


@method(random.Random, "choice", "choices", "sample")
def choose(state: State, bound: Any, items: Any, *args: Any, **kwargs: Any) -> Any:
    """The items may be tensors or functions, so only their positions are drawn. That takes the same numbers."""
    if not isinstance(items, list | tuple | deque):
        return NotImplemented
    count = state.apply(len, items)
    drawn = state.apply(
        bound, range(count) if isinstance(count, int) else call_on_host(state, range, [count], {}), *args, **kwargs
    )
    take = functools.partial(state.apply, operator.getitem, items)
    return take(drawn) if bound.__name__ == "choice" else state.apply(list, state.apply(map, take, drawn))


@method((random.Random, np.random.RandomState, np.random.Generator), "shuffle")
def shuffle(state: State, bound: Any, items: Any) -> Any:
    if isinstance(host_value(items), np.ndarray | Array):
        bring_to_life(state, items)
    if isinstance(items, Deferred):
        return NotImplemented
    if not isinstance(items, list) or has_rows(items):
        raise refusal(
            "shuffling in place cannot be repeated on each call here",
            "Use `permutation`, or `tf.random.shuffle`.",
        )
    count = int(state.apply(len, items))
    order = act(state, Nature.RANDOM, _shuffled_positions, (bound, count), {})
    positions = (state.apply(operator.getitem, order, index) for index in range(count))
    state.write(Contents(items), [state.apply(operator.getitem, items, position) for position in positions])


def _shuffled_positions(shuffle: Any, count: int) -> list[int]:
    positions = list(range(count))
    shuffle(positions)
    return positions
