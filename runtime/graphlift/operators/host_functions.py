"""Functions that compute in Python, such as NumPy's and `str.format`, on values that are staged."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.staging.context import user_line
from graphlift.staging.state import State
from graphlift.staging.structures import take_apart
from graphlift.staging.values import Array, Deferred, Host, is_dynamic, is_tensor


def _variable_with(value: tf.Tensor, name: str, trainable: bool) -> tf.Variable:
    return tf.Variable(value, name=name.partition(":")[0], trainable=trainable)


class _Detacher:
    """Copies a value as it is now, for use later in the call, and notes what is staged in it."""

    def __init__(self, state: State) -> None:
        self._state, self._copies = state, dict[int, Any]()
        self.is_dynamic = self.is_hosted = False

    def __call__(self, value: Any) -> Any:
        if isinstance(value, tf.Variable):
            self.is_dynamic = True
            return Deferred(_variable_with, (tf.convert_to_tensor(value), value.name, value.trainable))
        if isinstance(value, Array):
            self._state.opaques.check(value)
            value = Array.of(value.tensor)
        if is_dynamic(value):
            self.is_dynamic = True
            return tf.convert_to_tensor(value) if is_tensor(value) else value
        self._state.opaques.check(value)
        if self._state.outside.hosts.is_hosted(value):
            self.is_hosted = True
            return value
        if id(value) in self._copies:
            return self._copies[id(value)]
        self._copies[id(value)] = value
        if callable(value) and self._state.outside.owns(value):
            return value
        if parts := take_apart(value):
            self._copies[id(value)] = parts.rebuild([self(child) for child in parts.children])
        elif isinstance(value, np.ndarray | set):
            self._copies[id(value)] = copy.copy(value)
        return self._copies[id(value)]


def detached(state: State, value: Any) -> Any:
    state.outside.use(value)
    return _Detacher(state)(value)


def call_on_host(
    state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any], kind: type | None = None
) -> Any:
    """Call now if the arguments are fixed, before each run if Python knows them, or else when they are known."""
    detach = _Detacher(state)
    later_args, later_kwargs = detach((tuple(args), kwargs))
    if detach.is_dynamic:
        return Deferred(
            function,
            later_args,
            later_kwargs,
            kind or (str if isinstance(getattr(function, "__self__", 0), str) else None),
        )
    if detach.is_hosted:
        return state.outside.hosts.compute(function, later_args, later_kwargs)
    result = function(*args, **kwargs)
    return _made_here(state, result) if type(result) is np.ndarray else result


def _made_here(state: State, array: np.ndarray[Any, Any]) -> Any:
    """An array is a constant, until a trace finds that the graph changes it."""
    site = "array", user_line()
    if site in state.speculation.withdrawn:
        return Array.of(tf.constant(array))
    state.opaques.origins[id(array)] = array, site
    return array


def call_method(receiver: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """A method call whose receiver is staged."""
    return getattr(receiver, name)(*args, **kwargs)


def host_value(value: Any) -> Any:
    return value.value if isinstance(value, Host) else value
