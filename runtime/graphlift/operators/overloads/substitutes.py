"""When a call goes to one of `graphlift.equivalents`, and not to the library."""

import heapq
import itertools
import types
from collections import deque
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from graphlift_transpiler import is_converted

from graphlift.equivalents import containers, iterators, tensorflow
from graphlift.equivalents.progress import Progress
from graphlift.operators.actions import act
from graphlift.operators.overloads import sequences
from graphlift.operators.purity import Nature
from graphlift.operators.streams import Stream
from graphlift.operators.table import method, overload
from graphlift.staging.speculation import Liberty
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves
from graphlift.staging.values import Range, is_dynamic


def _may_be_staged(value: Any) -> bool:
    is_callback = isinstance(value, types.FunctionType) and is_converted(value.__code__)
    return is_callback or any(isinstance(leaf, Stream | Range) or is_dynamic(leaf) for leaf in leaves(value))


def _substitute(is_needed: Callable[[Any], bool], pairs: dict[Any, Any], otherwise: Any = None) -> None:
    """Call the equivalent if `is_needed` holds for an argument."""

    @overload(*pairs, told_which=True, whole_from=0)
    def row(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
        state.outside.use([args, kwargs])
        if any(map(is_needed, (*args, *kwargs.values()))):
            return state.apply(pairs[function], *args, **kwargs)
        return otherwise(state, function, *args, **kwargs) if otherwise else NotImplemented


def _by_name(library: Any, equivalents: Any, names: str) -> dict[Any, Any]:
    return {getattr(library, name): getattr(equivalents, name) for name in names.split()}


_substitute(lambda value: True, _by_name(tf, tensorflow, "cond case switch_case while_loop"))
_substitute(
    has_rows,
    {
        tf.clip_by_global_norm: tensorflow.clip_by_global_norm,
        tf.linalg.global_norm: tensorflow.global_norm,
        tf.strings.join: tensorflow.join,
    },
)
_substitute(
    _may_be_staged,
    _by_name(itertools, iterators, "accumulate compress dropwhile filterfalse pairwise product starmap takewhile"),
)
_substitute(
    _may_be_staged,
    _by_name(heapq, containers, "heapify heappop heappush heappushpop heapreplace"),
    otherwise=sequences.change_first_argument,
)


@overload(itertools.repeat, whole_from=0)
def repeat(state: State, object: Any, times: Any = None) -> Any:
    return state.apply(iterators.repeat, object, times) if is_dynamic(times) else NotImplemented


@method(type, "from_iterable")
def flatten(state: State, bound: Any, *args: Any) -> Any:
    is_needed = bound.__self__ is itertools.chain and _may_be_staged(args)
    return state.apply(iterators.flatten, *args) if is_needed else NotImplemented


@method((list, deque), "remove", whole_from=0)
def remove(state: State, bound: Any, item: Any) -> Any:
    state.outside.use(bound.__self__)
    if _may_be_staged([bound.__self__, item]):
        return state.apply(containers.remove, bound.__self__, item)
    return sequences.change(state, bound, item)


@overload(set)
def make_set(state: State, *args: Any) -> Any:
    return NotImplemented if state.speculation.take(Liberty.PYTHON_SETS) else state.apply(containers.Set, *args)


@overload("tqdm.trange", "tqdm.tqdm", "tqdm.tqdm_asyncio", "tqdm.tqdm_notebook", told_which=True, whole_from=0)
def make_bar(state: State, function: Any, *args: Any, **options: Any) -> Any:
    if isinstance(function, types.FunctionType):
        return make_bar(state, function.__globals__["tqdm"], state.apply(range, *args), **options)
    if len(args) != 1 or state.is_portable:
        return NotImplemented
    (iterable,) = args
    if "total" not in options and (hasattr(type(iterable), "__len__") or isinstance(iterable, Range)):
        # A dataset of unknown size has a negative one.
        options["total"] = state.apply(max, state.apply(len, iterable), 0)
    return state.apply(Progress, act(state, Nature.ACTION, function, (), options), iterable)
