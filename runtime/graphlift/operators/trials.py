"""Trying a Python function on made-up values, to learn the type and shape of what it will give."""

import contextlib
import copy
import inspect
import math
import random
import types
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.libraries import library_of
from graphlift.staging.context import entered
from graphlift.staging.structures import take_apart
from graphlift.staging.values import Array, Choice, Deferred, Host, Number, Rows, is_tensor


def _ones(shape: Sequence[int], dtype: tf.DType) -> Any:
    return np.ones(shape)


def _probabilities(shape: Sequence[int], dtype: tf.DType) -> Any:
    return np.full(shape, 1 / max(shape[-1], 1) if shape and dtype.is_floating else 0)


def _scattered(shape: Sequence[int], dtype: tf.DType) -> Any:
    if dtype.is_floating:
        return np.random.default_rng(0).normal(size=shape)
    return (np.arange(math.prod(shape), 0, -1) % 2).reshape(shape)


def _far_apart(shape: Sequence[int], dtype: tf.DType) -> Any:
    return _scattered(shape, dtype) * 1000 if dtype.is_floating else np.arange(math.prod(shape)).reshape(shape) % 3


# No one filling suits every function, and a size on which these disagree depends on the values.
_FILLINGS = _ones, _probabilities, _scattered, _far_apart


@dataclass
class _Trial:
    number: int
    arrays: list[tuple[Any, Any, Any]] = field(default_factory=list)
    """Each array argument: as the code holds it, as the function got it, and as that was before the call."""

    def tensor(self, shape: Any, dtype: tf.DType) -> tf.Tensor:
        sizes = [2 + self.number if size is None else size for size in shape] if shape.rank is not None else []
        filled = _FILLINGS[self.number](sizes, dtype)
        if dtype == tf.string:
            words = [tf.as_string(tf.cast(filled, tf.int32))] * (2 if _FILLINGS[self.number] is _far_apart else 1)
            return tf.strings.join(words, " ")
        return tf.cast(filled, dtype)

    def example(self, value: Any) -> Any:
        made = self._example(value)
        if isinstance(made, np.ndarray) and (isinstance(value, Array) or not isinstance(value, Deferred)):
            self.arrays.append((value, made, made.copy()))
        return made

    def _example(self, value: Any) -> Any:
        if isinstance(value, Array):
            return self._example(value.tensor).numpy()
        if isinstance(value, Deferred):
            return copy.deepcopy(value.examples[self.number % len(value.examples)])
        if isinstance(value, Choice):
            return self._example(next(option for option in value.options if option is not None))
        if isinstance(value, Number):
            return value.kind(self.number != 1)
        if is_tensor(value):
            return self.tensor(value.shape, tf.as_dtype(value.dtype))
        if isinstance(value, Rows):
            return self._example(value.item.build((self.tensor(s.shape, s.dtype) for s in value.item.slots()), {}))
        if isinstance(value, tf.__internal__.CompositeTensor):
            raise TypeError
        if not callable(value) and (parts := take_apart(value)):
            return parts.rebuild([self.example(child) for child in parts.children])
        return value if callable(value) else copy.deepcopy(value.value if isinstance(value, Host) else value)


@dataclass
class Findings:
    results: list[Any] = field(default_factory=list)
    touched: list[Any] = field(default_factory=list)
    """The array arguments that the function changed, or gave a view of."""


def _may_have_effects(argument: Any) -> bool:
    """A library would call the user's function, which a trial must not run unless it only computes."""
    function = getattr(argument, "__func__", argument) if callable(argument) else None
    if not isinstance(function, types.FunctionType) or library_of(function.__module__):
        return False
    named = inspect.getclosurevars(function)
    reached = *named.globals.values(), *named.nonlocals.values(), *named.builtins.values()
    return function is not argument or not all(map(_is_inert, reached))


def _is_inert(value: Any) -> bool:
    if isinstance(value, types.ModuleType):
        return value.__name__.partition(".")[0] in ("math", "numpy", "scipy", "tensorflow")
    return isinstance(value, int | float | str | np.generic) or any(value is pure for pure in (abs, len, max, min, sum))


def try_out(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Findings:
    findings, draws = Findings(), (np.random.get_state(), random.getstate())
    if any(map(_may_have_effects, (*args, *kwargs.values()))):
        return findings
    for trial in map(_Trial, range(len(_FILLINGS))):
        with tf.init_scope(), entered(None), warnings.catch_warnings(action="ignore"), contextlib.suppress(Exception):
            result = function(*trial.example(tuple(args)), **trial.example(kwargs))
            findings.results.append(result)
            findings.touched += [
                original
                for original, given, before in trial.arrays
                if given.tobytes() != before.tobytes()
                or (isinstance(result, np.ndarray) and np.may_share_memory(result, given))
            ]
    np.random.set_state(draws[0])
    random.setstate(draws[1])
    return findings
