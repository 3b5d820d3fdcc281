"""Library calls that have effects, or give a fresh value each time, and so must happen on every call."""

import copy
import sys
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.guards.draws import Drawer
from graphlift.operators.host_functions import bring_to_life, call_method, call_on_host, detached, host_value, in_graph
from graphlift.operators.purity import Nature, nature_of_method
from graphlift.operators.trials import try_out
from graphlift.staging.context import name_of, refusal
from graphlift.staging.effects import perform
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.structures import leaves
from graphlift.staging.values import Array, Deferred, Host, Staged, is_dynamic
from graphlift.staging.variables import has_written


def _is_dynamic(*values: Any) -> bool:
    return any(map(is_dynamic, leaves(values)))


def act(state: State, nature: Nature, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Make the call before each run if nothing in the graph comes first, and otherwise from the graph."""
    if nature is Nature.REPORT:
        return perform(state, function, detached(state, tuple(args)), detached(state, kwargs))
    if nature is Nature.RANDOM:
        # A buffer that is only sampled needs no guard on its items.
        state.outside.use([[arg for arg in args if not state.outside.is_untouched(arg)], kwargs])
    is_first = not has_written(state) if nature is Nature.ACTION else nature not in state.in_graph
    if nature is Nature.CLOCK and Liberty.EARLY_CLOCK in state.speculation.withdrawn:
        is_first = False
    elif nature is Nature.CLOCK and (not is_first or state.journal.is_conditional):
        raise Retrace(Liberty.EARLY_CLOCK)
    if is_first and not (state.journal.is_conditional or state.is_portable or _is_dynamic(args, kwargs)):
        # A clock that is read twice measures the work between.
        state.in_graph |= {nature} & {Nature.CLOCK}
        return state.outside.hosts.draw(nature, function, args, kwargs)
    state.in_graph.add(nature)
    # A trial draws from a copy of the generator, but an action would really happen.
    examples = [] if nature is Nature.ACTION else try_out(function, args, kwargs).results
    # An earlier reading of the clock would count the time spent tracing.
    if not state.is_portable and nature is not Nature.CLOCK:
        function, args = Drawer.during_run, (state.outside.hosts.drawer, nature, function, *args)
    with tf.control_dependencies(list(getattr(state.graphs[-1], "fallible", ())) if nature is Nature.CLOCK else []):
        return in_graph(state, function, args, kwargs, examples)


def act_on(
    state: State, receiver: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any], nature: Nature = Nature.ACTION
) -> Any:
    """Call a method that changes its object, or the world."""
    if nature is Nature.REPORT:
        if name == "exception" or kwargs.get("exc_info") is True:
            kwargs = kwargs | {"exc_info": sys.exception()}
        return act(state, nature, Deferred(getattr, (receiver, name)), args, kwargs)
    if isinstance(host_value(receiver), np.ndarray | Array):
        if name in ("tofile", "dump"):
            return act(state, nature, call_method, (detached(state, receiver), name, *args), kwargs)
        return _change_array(state, receiver, name, args, kwargs)
    if nature is Nature.ACTION and not (isinstance(receiver, Staged | PurePath) or state.outside.owns(receiver)):
        return change_own(state, receiver, name, args, kwargs)
    effects = state.failures.effects
    result = act(state, nature, call_method, (receiver, name, *args), kwargs)
    if nature is Nature.ACTION and state.failures.effects > effects and state.outside.owns(receiver):
        state.opaques.spoil(state, receiver)
    return result


def _change_array(state: State, array: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    value = host_value(array)
    if state.journal.is_conditional or _is_dynamic(array, args, kwargs):
        bring_to_life(state, array)
    if state.outside.owns(value) or state.outside.owns(value.base):
        bring_to_life(state, array)
    if isinstance(array, Host) and value.base is None:
        return vars(array).update(vars(call_on_host(state, _changed_copy, (array, name, *args), kwargs)))
    if any(isinstance(leaf, Host) for leaf in leaves([array, args, kwargs])):
        bring_to_life(state, array)
    return change_own(state, array, name, args, kwargs)


def _changed_copy(array: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    changed = copy.copy(array)
    getattr(changed, name)(*args, **kwargs)
    return changed


def change_own(state: State, receiver: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The trace made `receiver`, so it is changed now, like any other of the trace's own objects."""
    state.outside.use([args, kwargs])
    if _is_dynamic(args, kwargs):
        raise refusal(
            f"a value that depends on a tensor is stored in {name_of(receiver, f'a {type(receiver).__name__}')}",
            "Collect the values in a list, or make the object outside the function.",
        )
    state.opaques.change(state, receiver)
    return getattr(receiver, name)(*(arg.concrete() if isinstance(arg, Staged) else arg for arg in args), **kwargs)


def call_staged_method(state: State, receiver: Staged, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Call a method of a value that Python computes before or during the call."""
    examples = [receiver.value] if isinstance(receiver, Host) else getattr(receiver, "examples", [0])
    # An object with no example came from an action, and one of its methods must not be tried out.
    nature = nature_of_method(examples[0], name) if examples else Nature.ACTION
    if nature not in (Nature.PURE, Nature.ARRANGING):
        return act_on(state, receiver, name, args, kwargs, nature)
    state.outside.use([args, kwargs])
    return call_on_host(state, call_method, (receiver, name, *args), kwargs)
