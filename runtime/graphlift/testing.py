"""Checking, in your own tests, that a function does under graphlift what it does eagerly."""

import contextlib
import gc
import io
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.api.function import Function, function
from graphlift.errors import GraphliftError
from graphlift.execution.executable import compile_at_once
from graphlift.staging.structures import attribute_names, is_record
from graphlift.tf_private.tracing import AssignedVariable

__all__ = ["assert_matches_eager"]

Observations = dict[str, Any]
"""Everything that one call showed, by the name that a message gives it."""


def assert_matches_eager(
    fn: Callable[..., Any], /, *args: Any, rtol: float = 1e-5, atol: float = 1e-6, **kwargs: Any
) -> None:
    """Call `fn(*args, **kwargs)` eagerly, on the plain tier and on the compiled tier, and compare.

    The result or the type of the exception, the printed text, the arguments and all variables must agree;
    floating-point values within `rtol` and `atol`. `fn` may be decorated or not, and its traces are not touched.

    Variables, and the generators of `random` and `numpy.random`, are put back after each call. Lists, dicts and
    arrays among the arguments are copied for it. Other Python objects that `fn` changes stay changed.
    """
    __tracebackhide__ = True
    python, signature = (fn.python_function, fn.input_signature) if isinstance(fn, Function) else (fn, None)
    start = _Start()
    eager = start.observe(python, args, kwargs)
    for tier, jit_compile in ("plain", False), ("compiled", None):
        with compile_at_once():
            staged = start.observe(function(python, input_signature=signature, jit_compile=jit_compile), args, kwargs)
        if differences := list(_differences(eager, staged, rtol, atol)):
            name = getattr(python, "__qualname__", type(python).__name__)
            raise AssertionError("\n  ".join([f"{name} on the {tier} tier differs from eager:", *differences]))


class _Start:
    """The state from which each call starts."""

    def __init__(self) -> None:
        self._generators = random.getstate(), np.random.get_state()
        self._variables: list[tuple[tf.Variable, tf.Tensor]] = []
        # A function can reach a variable in any way at all. Reading one copies nothing.
        objects = gc.get_objects()
        kinds = set(filter(_is_variable, set(map(type, objects))))
        for variable in (each for each in objects if type(each) in kinds):
            self._remember(variable)

    def _remember(self, variable: tf.Variable) -> None:
        with contextlib.suppress(Exception):  # It belongs to a graph, or never got a value.
            if tf.is_tensor(value := variable.read_value()) and not tf.is_symbolic_tensor(value):
                self._variables.append((variable, value))

    def _create(self, create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
        """What the eager call builds, such as a layer's weights, the later calls find at its first value."""
        variable = create(**options)
        if tf.executing_eagerly():
            self._remember(variable)
        return variable

    def observe(self, fn: Callable[..., Any], args: Any, kwargs: Any) -> Observations:
        args, kwargs = _copied(args), _copied(kwargs)
        is_eager = not isinstance(fn, Function)
        try:
            with (
                tf.variable_creator_scope(self._create) if is_eager else contextlib.nullcontext(),
                contextlib.redirect_stdout(io.StringIO()) as printed,
            ):
                seen = dict(_flattened("result", fn(*args, **kwargs)))
        except GraphliftError:
            self._restore()
            raise
        except Exception as error:
            seen = {"exception": _Raised(type(error), error)}
        seen["printed text"] = printed.getvalue()
        seen.update([*_flattened("args", args), *_flattened("kwargs", kwargs)])
        return seen | self._restore()

    def _restore(self) -> Observations:
        """Put everything back, and tell what the variables held."""
        random.setstate(self._generators[0])
        np.random.set_state(self._generators[1])
        held = {}
        for number, (variable, value) in enumerate(self._variables):
            held[f"variable {variable.name!r} (#{number})"] = variable.read_value()
            variable.assign(value)
        return held


@dataclass(frozen=True)
class _Raised:
    kind: type
    error: Exception

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Raised) and other.kind is self.kind

    def __repr__(self) -> str:
        return f"{self.kind.__name__}({str(self.error)!r})"


def _is_variable(kind: type) -> bool:
    """The other kinds stand for variables that are found by themselves."""
    return tf.Variable in kind.__mro__ and not issubclass(kind, AssignedVariable | tf.distribute.DistributedValues)


def _copied(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_copied, value))
    if type(value) is dict:
        return {key: _copied(item) for key, item in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else value


def _flattened(path: str, value: Any, within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each leaf of `value` as it is now, and the type of each container."""
    parts: Mapping[str, Any]
    if isinstance(value, tf.Variable):
        parts = {".value()": value.read_value()}
    elif isinstance(value, tf.__internal__.CompositeTensor):
        components = tf.nest.flatten(value, expand_composites=True)
        parts = {f" component {index}": part for index, part in enumerate(components)}
    elif isinstance(value, tf.TensorArray):
        parts = {".stack()": value.stack()}
    elif isinstance(value, Mapping):
        parts = {f"[{key!r}]": item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        parts = {f"[{index}]": item for index, item in enumerate(value)}
    elif is_record(type(value)):
        parts = {f".{name}": getattr(value, name, None) for name in attribute_names(value)}
    else:
        yield path, value.copy() if isinstance(value, np.ndarray) else value
        return
    yield f"the type of {path}", "Variable" if isinstance(value, tf.Variable) else type(value).__name__
    if id(value) not in within:
        for suffix, part in parts.items():
            yield from _flattened(path + suffix, part, (*within, id(value)))


def _differences(eager: Observations, staged: Observations, rtol: float, atol: float) -> Iterator[str]:
    for name in eager | staged:
        if name not in eager or name not in staged or not _agree(eager[name], staged[name], rtol, atol):
            want, got = (_shown(seen[name]) if name in seen else "none" for seen in (eager, staged))
            yield f"{name}: eager {want}, graphlift {got}"


def _agree(want: Any, got: Any, rtol: float, atol: float) -> bool:
    if want is got or type(want) is not type(got):
        return want is got
    if isinstance(want, tf.Tensor):
        if want.dtype != got.dtype or want.dtype in (tf.variant, tf.resource):
            return bool(want.dtype == got.dtype)
        if want.dtype == tf.bfloat16:
            want, got = tf.cast(want, tf.float32), tf.cast(got, tf.float32)
    elif not isinstance(want, np.ndarray | np.generic | float | complex):
        return bool(want == got)
    want, got = np.asarray(want), np.asarray(got)
    if want.shape != got.shape or (want.dtype != got.dtype and want.dtype.kind != "S"):
        return False
    if want.dtype.kind in "fc":
        return bool(np.allclose(got, want, rtol, atol, equal_nan=True))
    return bool(np.array_equal(want, got))


def _shown(value: Any) -> str:
    if not isinstance(value, tf.Tensor | np.ndarray):
        return repr(value)
    return f"{' '.join(np.array2string(np.asarray(value), threshold=12).split())} ({value.dtype.name})"
