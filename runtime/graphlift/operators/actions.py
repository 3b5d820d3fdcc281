"""Library calls that have effects, or give a fresh value each time, and so must happen on every call."""

import copy
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.operators.host_functions import call_method, call_on_host, detached, host_value
from graphlift.operators.purity import Nature, nature_of_method
from graphlift.operators.tensors import sample
from graphlift.staging.context import name_of, refusal
from graphlift.staging.effects import ask, is_result, perform
from graphlift.staging.slots import Slot
from graphlift.staging.state import State
from graphlift.staging.structures import leaves
from graphlift.staging.values import NUMBER_DTYPES, Array, Deferred, Host, Number, Staged, is_dynamic


def _is_dynamic(*values: Any) -> bool:
    return any(map(is_dynamic, leaves(values)))


def act(state: State, nature: Nature, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Make the call before each run if nothing in the graph comes first, and otherwise from the graph."""
    if nature is Nature.REPORT:
        return perform(state, function, detached(state, tuple(args)), detached(state, kwargs))
    if nature is Nature.RANDOM:
        # A buffer that is only sampled needs no guard on its items.
        state.outside.use([[arg for arg in args if not state.outside.is_untouched(arg)], kwargs])
    is_first = not state.failures.effects if nature is Nature.ACTION else nature not in state.in_graph
    if is_first and not (state.journal.is_conditional or state.is_portable or _is_dynamic(args, kwargs)):
        # A clock that is read twice measures the work between.
        state.in_graph |= {nature} & {Nature.CLOCK}
        return state.outside.hosts.draw(function, args, kwargs)
    state.in_graph.add(nature)
    name = args[1] if function is call_method else function.__name__
    if nature is Nature.ACTION or name == "seed" or state.is_portable:
        return perform(state, function, args, kwargs)
    # A trial on a copy of the generator shows the type of the result.
    trial = (copy.deepcopy(host_value(args[0])), *args[1:]) if function is call_method else args
    example = sample(Deferred(function, tuple(trial), kwargs))
    return _fresh_in_graph(state, Deferred(function, tuple(args), kwargs), example, waits=nature is Nature.CLOCK)


def _fresh_in_graph(state: State, call: Deferred, example: Any, waits: bool) -> Any:
    if type(example) not in NUMBER_DTYPES and not isinstance(example, np.ndarray | np.generic):
        raise refusal(
            f"this call gives a new {type(example).__name__} each time, under tensor control flow",
            "Make the call before the loop or branch, or draw with `tf.random`.",
        )
    dtype = NUMBER_DTYPES.get(type(example)) or tf.as_dtype(example.dtype)
    shape = [None if _is_dynamic(call.args, call.kwargs) else size for size in np.shape(example)]
    with tf.control_dependencies(list(getattr(state.graphs[-1], "fallible", ())) if waits else []):
        tensor = ask(state, call, Slot(dtype, tf.TensorShape(shape)))
    return Number(tensor) if type(example) in NUMBER_DTYPES else Array.of(tensor)


def act_on(
    state: State, receiver: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any], nature: Nature = Nature.ACTION
) -> Any:
    """Call a method that changes its object, or the world."""
    if nature is Nature.REPORT:
        return act(state, nature, Deferred(getattr, (receiver, name)), args, kwargs)
    is_outside = isinstance(receiver, Staged | PurePath) or state.outside.owns(receiver)
    if nature is Nature.ACTION and not is_outside:
        return change_own(state, receiver, name, args, kwargs)
    effects = state.failures.effects
    if isinstance(host_value(receiver), np.ndarray):
        # The guards have read the array already, so the change has to wait for the run.
        result = perform(state, call_method, (receiver, name, *detached(state, tuple(args))), kwargs)
    else:
        result = act(state, nature, call_method, (receiver, name, *args), kwargs)
    if state.failures.effects > effects and (
        state.outside.owns(receiver) or isinstance(host_value(receiver), np.ndarray)
    ):
        state.opaques.spoil(state, receiver)
    return result


def change_own(state: State, receiver: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The trace made `receiver`, so it is changed now, like any other of the trace's own objects."""
    state.outside.use([args, kwargs])
    if _is_dynamic(args, kwargs):
        raise refusal(
            f"a value that depends on a tensor is stored in {name_of(receiver, f'a {type(receiver).__name__}')}",
            "Collect the values in a list, and use `tf.stack` if you need an array.",
        )
    state.opaques.change(state, receiver)
    return getattr(receiver, name)(*(arg.concrete() if isinstance(arg, Staged) else arg for arg in args), **kwargs)


def call_staged_method(state: State, receiver: Staged, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a method of a value that Python computes before or during the call."""
    nature = Nature.ACTION if is_result(receiver) else Nature.PURE
    if isinstance(receiver, Host):
        nature = nature_of_method(receiver.value, name)
    if nature not in (Nature.PURE, Nature.ARRANGING):
        return act_on(state, receiver, name, args, kwargs, nature)
    state.outside.use([args, kwargs])
    return call_on_host(state, call_method, (receiver, name, *args), kwargs)
