"""Functions that compute in Python, such as NumPy's and `str.format`, on values that are staged.

Such a call is made while tracing if its arguments are fixed, before each run if Python knows them by then,
and otherwise from the graph. Formatting waits until its text is needed, which is often after the run.
"""

import copy
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf

from graphlift.operators.trials import try_out
from graphlift.staging.context import name_of, refusal, user_line
from graphlift.staging.effects import ask, evaluate, is_live, with_settings
from graphlift.staging.slots import Slot
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves, map_leaves, take_apart
from graphlift.staging.values import NUMBER_DTYPES, Array, Deferred, Host, Number, is_dynamic, is_tensor

MAX_BRANCHES = 32
"""A container with more items than this is searched by Python, when a tensor picks the item."""


def _variable_with(value: tf.Tensor, name: str, trainable: bool) -> tf.Variable:
    return tf.Variable(value, name=name.partition(":")[0], trainable=trainable)


class _Detacher:
    """Copies a value as it is now, for use later in the call, and notes what is staged in it."""

    def __init__(self, state: State) -> None:
        self._state, self._copies = state, dict[int, Any]()
        self.is_dynamic = self.is_hosted = self.is_live = False

    def __call__(self, value: Any) -> Any:
        if isinstance(value, tf.Variable):
            self.is_dynamic = True
            return Deferred(_variable_with, (tf.convert_to_tensor(value), value.name, value.trainable))
        if is_dynamic(value):
            self.is_dynamic, self.is_live = True, self.is_live or is_live(value)
            return tf.convert_to_tensor(value) if is_tensor(value) else value
        self._state.opaques.check(value)
        if self._state.outside.hosts.is_hosted(value):
            self.is_hosted = True
            return value
        if self._state.outside.is_fixed_table(value):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = value
            if not (callable(value) and self._state.outside.owns(value)) and (parts := take_apart(value)):
                children = [self(child) for child in parts.children]
                if not isinstance(value, list | tuple | dict | slice):
                    # The guard program can only spell out builtin containers.
                    children = map_leaves(lambda leaf: leaf.concrete() if isinstance(leaf, Host) else leaf, children)
                self._copies[id(value)] = parts.rebuild(children)
            elif isinstance(value, np.ndarray):
                self._copies[id(value)] = copy.copy(value)
        return self._copies[id(value)]


def with_history(state: State, value: Any) -> Any:
    """A list of numbers that the function keeps appending to is read during the call, and needs no guard."""
    tail = state.outside.tail(value) if type(value) is list and not state.outside.is_untouched(value) else None
    if not tail or has_rows(tail) or any(is_tensor(item) for item in (*tail, *value[:1])):
        return value
    examples = try_out(list, [tail], {}).results
    return in_graph(state, operator.add, (value, list(tail)), {}, examples)


def detached(state: State, value: Any) -> Any:
    state.outside.use(value)
    return _Detacher(state)(value)


def call_on_host(
    state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any], gives_text: bool = False
) -> Any:
    detach, function = _Detacher(state), with_settings(state, function)
    later_args, later_kwargs = detach((tuple(args), kwargs))
    site = "array", user_line()
    if site in state.speculation.withdrawn or is_python_state_staged(state):
        detach.is_dynamic = detach.is_live = True
    if detach.is_dynamic and gives_text and not detach.is_live:
        return Deferred(function, later_args, later_kwargs, ("",))
    if detach.is_dynamic:
        findings = try_out(function, args, kwargs)
        for array in findings.touched:
            bring_to_life(state, array)
        return in_graph(state, function, later_args, later_kwargs, [""] if gives_text else findings.results)
    if detach.is_hosted:
        return state.outside.hosts.compute(function, later_args, later_kwargs)
    has_host_keys = any(isinstance(key, Host) for arg in args if isinstance(arg, dict | set) for key in arg)
    result = function(*later_args, **later_kwargs) if has_host_keys else function(*args, **kwargs)
    if type(result) is np.ndarray:
        state.opaques.origins[id(result)] = result, site
    return result


def is_python_state_staged(state: State) -> bool:
    """Whether this is a graph loop that carries text or NumPy scalars, which Python then computes as it runs."""
    return bool(state.loops) and Liberty.CONSTANTS_IN_LOOPS in state.speculation.withdrawn


def in_graph(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any], examples: Sequence[Any]) -> Any:
    """Call `function` when the graph gets here. `examples` are results that it gave on other values."""
    kinds = set(map(type, examples))
    if len(kinds) == 1 and (dtype := NUMBER_DTYPES.get(kinds.pop())):
        return Number(ask(state, Deferred(function, tuple(args), kwargs), Slot(dtype)))
    return evaluate(state, function, args, kwargs, examples)


def look_up(state: State, function: Any, *args: Any, examples: Iterable[Any]) -> Any:
    """Search a Python container from the graph. `examples` are all that the search can give."""
    one_of_each = {type(example): host_value(example) for example in examples}
    is_plain = not any(map(is_dynamic, leaves(list(one_of_each.values()))))
    return in_graph(state, function, detached(state, args), {}, list(one_of_each.values()) if is_plain else [])


def as_array(state: State, tensor: Any) -> Any:
    """`tensor.numpy()`. It costs nothing unless the array is changed in place, and then Python has to hold it."""
    array, site = Array.of(tf.convert_to_tensor(tensor)), ("array", user_line())
    if site in state.speculation.withdrawn:
        return evaluate(state, array.function, array.args, {}, try_out(array.function, array.args, {}).results)
    state.opaques.origins[id(array)] = array, site
    return array


def bring_to_life(state: State, array: Any) -> NoReturn:
    """Start again, with an array that the graph changes kept in Python for the length of each call."""
    value = host_value(array)
    bases = [value.base, value] if isinstance(value, np.ndarray) else [value]
    liberties = [
        *(("array", state.outside.source_of(base).name) for base in bases if state.outside.owns(base)),
        *(state.opaques.origins[id(base)][1] for base in bases if id(base) in state.opaques.origins),
        *([("array", array.name)] if isinstance(array, Host) else []),
    ]
    for liberty in liberties:
        if liberty not in state.speculation.withdrawn:
            raise Retrace(liberty)
    raise refusal(
        f"{name_of(array, 'this array')} is changed in place under tensor control flow, or by a tensor's value",
        "Wrap the expression that makes it in `np.array(...)`, or build a new array here.",
    )


def call_method(receiver: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """A method call whose receiver is staged."""
    return getattr(receiver, name)(*args, **kwargs)


def host_value(value: Any) -> Any:
    return value.value if isinstance(value, Host) else value
