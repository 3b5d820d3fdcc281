"""One rule for each kind of value that a trace can meet outside: how to guard it, and what the code sees."""

import dataclasses
import functools
import types
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from graphlift.guards.describe import describe
from graphlift.libraries import Staging, builds_graphs, is_user_class, is_user_function, is_value_class, per_class
from graphlift.staging.context import refusal
from graphlift.staging.effects import live
from graphlift.staging.forms import is_same
from graphlift.staging.speculation import Liberty
from graphlift.staging.structures import is_record, leaves
from graphlift.staging.values import MISSING, NUMBER_DTYPES, Host, Staged, is_dynamic, is_tensor
from graphlift.tf_private.keras_state import KERAS_MASK

if TYPE_CHECKING:
    from graphlift.guards.outside import Outside


class Mode(Enum):
    ARGUMENT = auto()
    """Tensors and arrays are inputs from the start."""
    STATE = auto()
    """A value becomes an input once it has been seen to change."""
    CHANGING = auto()
    """The value is known to change."""
    FIXED = auto()
    """Nothing can stand in for the value."""


@dataclass(frozen=True)
class Source:
    """Where a value comes from: as an expression of the guard program, and in the user's words."""

    expression: str
    name: str
    mode: Mode = Mode.STATE

    def part(self, suffix: str, mode: Mode | None = None) -> "Source":
        return Source(self.expression + suffix, self.name + suffix, mode or self.mode)


Rule = Callable[["Outside", Source, Any], Any]

# A float that changed once will change again. Integers and strings are more often a few settings.
_DISTINCT_VALUES = {float: 2, int: 3, str: 4}
_SHORT, _LONG = 8, 64
ATOMS = str, bytes, int, float, complex, types.NoneType, np.generic


def _identical(outside: "Outside", source: Source, value: Any) -> Any:
    outside.guard(source, f"{source.expression} is {outside.program.constant(value)}", value)
    return value


def _same_object(outside: "Outside", source: Source, value: Any) -> Any:
    outside.guard(source, f"{source.expression} is {outside.program.weak(value)}", value)
    outside.register(source, value)
    return value


def _same_type(outside: "Outside", source: Source, value: Any) -> None:
    outside.guard(source, f"type({source.expression}) is {outside.program.constant(type(value))}", value)


def _host(outside: "Outside", source: Source, value: Any) -> Host:
    _same_type(outside, source, value)
    if isinstance(value, np.ndarray):
        outside.guard(source, f"{source.expression}.dtype == {outside.program.constant(value.dtype)}", value)
    return Host(source.expression, source.name, value)


def _becomes_input(outside: "Outside", source: Source, fingerprint: Any, kind: type) -> bool:
    limit = 1 if source.mode is Mode.CHANGING else _DISTINCT_VALUES[kind]
    if source.mode is Mode.FIXED or not outside.has_inputs:
        return False
    if not outside.observer.keeps_changing(source.name, fingerprint, limit):
        return False
    return outside.speculation.take(Liberty.CHANGING_VALUES if kind is float else Liberty.CHANGING_INTEGERS)


def _equal(outside: "Outside", source: Source, value: Any) -> Any:
    found, expected = source.expression, outside.program.constant(value)
    outside.guard(source, f"{found} is {expected} or {outside.program.constant(is_same)}({found}, {expected})", value)
    return value


def _atom(outside: "Outside", source: Source, value: Any) -> Any:
    kind = float if isinstance(value, float | np.floating) else str if isinstance(value, str | bytes) else int
    if _becomes_input(outside, source, repr(value), kind):
        return _host(outside, source, value)
    return _equal(outside, source, value)


def _array(outside: "Outside", source: Source, value: np.ndarray[Any, Any]) -> Any:
    if source.mode is not Mode.FIXED and ("array", source.name) in outside.speculation.withdrawn:
        outside.guard(source, f"{source.expression}.shape == {value.shape}", value)
        return outside.register(source, value, live(_host(outside, source, value)))
    contents = value.tobytes()
    if source.mode is Mode.ARGUMENT or _becomes_input(outside, source, hash(contents), float):
        return outside.register(source, value, _host(outside, source, value))
    found, constant = source.expression, outside.program.constant
    _same_type(outside, source, value)
    layout = f"{found}.shape == {value.shape} and {found}.dtype == {constant(value.dtype)}"
    outside.guard(source, f"{layout} and {found}.tobytes() == {constant(contents)}", value)
    return outside.register(source, value, value)


def _tensor(outside: "Outside", source: Source, value: Any) -> Any:
    is_input = source.mode is Mode.ARGUMENT or (source.mode is Mode.STATE and is_dynamic(value) and outside.has_inputs)
    if not is_input and not _becomes_input(outside, source, getattr(value, "_id", id(value)), float):
        return _same_object(outside, source, value)
    make = outside.inputs.tensor if isinstance(value, tf.Tensor) else outside.inputs.composite
    outside.keep_apart(source, (tf.Tensor, getattr(value, "dtype", None)))
    placeholder = outside.register(source, value, make(source.expression, source.name, value))
    if (mask := getattr(value, KERAS_MASK, None)) is not None:
        setattr(placeholder, KERAS_MASK, outside.admit(source.part(f".{KERAS_MASK}", Mode.ARGUMENT), mask))
    elif isinstance(value, tf.Tensor) and value.shape.rank != 0:
        outside.library.unmasked.append(source)
    return placeholder


def _tuple(outside: "Outside", source: Source, value: tuple[Any, ...]) -> Any:
    _same_type(outside, source, value)
    if is_table(value):
        outside.guard_table(source, value)
        return value
    outside.guard(source, f"len({source.expression}) == {len(value)}", value)
    items = [outside.admit(source.part(f"[{index}]"), item) for index, item in enumerate(value)]
    return value if all(a is b for a, b in zip(items, value)) else tuple.__new__(type(value), items)


def is_table(items: Any) -> bool:
    """A long run of plain values is compared in one go, and none of them becomes an input."""
    return len(items) > _LONG and all(isinstance(item, ATOMS) for item in items)


def _object(outside: "Outside", source: Source, value: Any) -> Any:
    """Only the type is guarded here. Each part is guarded when the code reads it."""
    _same_type(outside, source, value)
    is_data = isinstance(value, list | dict | deque | types.SimpleNamespace) or dataclasses.is_dataclass(value)
    is_data = is_data or hasattr(type(value), "__attrs_attrs__")
    source = replace(source, mode=Mode.ARGUMENT if is_data and source.mode is Mode.ARGUMENT else Mode.STATE)
    outside.register(source, value)
    outside.keep_apart(source, type(value))
    if isinstance(value, set) or (source.mode is Mode.ARGUMENT and source.name not in outside.observer.history.logs):
        outside.read_all(value)
    return value


def _list(outside: "Outside", source: Source, value: list[Any]) -> Any:
    """An argument that is a long or nested list of numbers is data, like an array."""
    is_data = source.mode is Mode.ARGUMENT and type(value) is list and source.name not in outside.observer.history.logs
    is_data = is_data and ("whole", source.name) not in outside.speculation.withdrawn
    if is_data and value and all(type(leaf) in NUMBER_DTYPES for leaf in leaves(value)):
        is_few_settings = len(value) <= _SHORT and type(value[0]) in (int, float)
        if _becomes_input(
            outside, replace(source, name=f"{source.name}[:]"), len(value) if is_few_settings else repr(value), int
        ):
            return outside.register(source, value, _host(outside, source, value))
    return _object(outside, source, value)


def _function(outside: "Outside", source: Source, value: Any) -> Any:
    """A closure is guarded by its code and its cells, so a fresh lambda on each call is no new signature."""
    if outside.program.is_constant(source.expression):
        outside.register(source, value)
    elif not is_user_function(value) or ("<locals>" not in value.__qualname__ and value.__name__ != "<lambda>"):
        _same_object(outside, source, value)
    else:
        code = outside.program.constant(outside.original_code(value))
        outside.guard(source, f"{source.expression}.__code__ is {code}", value)
        outside.register(source, value)
    if is_user_function(value):
        outside.open_function(source, value)
    return value


def _wrapper(*parts: str) -> Rule:
    def rule(outside: "Outside", source: Source, value: Any) -> Any:
        _same_type(outside, source, value)
        outside.register(source, value)
        for part in parts:
            outside.admit(source.part(f".{part}", Mode.FIXED), getattr(value, part))
        return value

    return rule


def _builtin(outside: "Outside", source: Source, value: Any) -> Any:
    if isinstance(value.__self__, types.ModuleType | types.NoneType | type):
        return _equal(outside, source, value)
    return _wrapper("__self__", "__name__")(outside, source, value)


def _class(outside: "Outside", source: Source, value: type) -> Any:
    outside.register_class(value)
    return _identical(outside, source, value)


def _refuse_array(outside: "Outside", source: Source, value: Any) -> Any:
    raise refusal(
        f"`{source.name}` is a TensorArray from outside the function, which a graph cannot change in place",
        "Pass `array.stack()`, or use a list.",
    )


def _other(outside: "Outside", source: Source, value: Any) -> Any:
    kind = type(value)
    if is_record(kind):
        return _object(outside, source, value)
    if builds_graphs(kind) or (callable(value) and not is_user_class(kind)):
        return _same_object(outside, source, value)
    if is_value_class(kind):
        _same_type(outside, source, value)
        outside.guard(source, f"{source.expression} == {outside.program.constant(value)}", value)
        return value
    return _object(outside, source, value)


_RULES: list[tuple[Any, Rule]] = [
    (bool | types.NoneType | Enum | types.ModuleType | type(MISSING) | types.EllipsisType, _identical),
    (int | float | str | bytes | np.number, _atom),
    (complex | np.generic | tf.DType | tf.TensorShape, _equal),
    (range, _atom),
    (tf.Variable, _same_object),
    (tf.Tensor | tf.__internal__.CompositeTensor, _tensor),
    (tf.TensorArray, _refuse_array),
    (np.ndarray, _array),
    (tuple, _tuple),
    (list, _list),
    (dict | deque | set, _object),
    (type, _class),
    (types.FunctionType, _function),
    (types.BuiltinFunctionType, _builtin),
    (types.MethodType, _wrapper("__func__", "__self__")),
    (functools.partial, _wrapper("func", "args", "keywords")),
    (staticmethod | classmethod, _wrapper("__func__")),
    (Staging, _wrapper("python_function")),
    (property, _same_object),
]


@per_class
def _rule_of_type(kind: type) -> Rule:
    return next((rule for kinds, rule in _RULES if issubclass(kind, kinds)), _other)


def rule_for(value: Any) -> Rule:
    if isinstance(value, Staged):
        raise refusal(
            f"{describe(value)} from another trace is stored where this line reads it",
            "Store a tensor there.",
        )
    # A proxy, such as the dict wrapper of a `tf.Module`, reports the class that it stands for.
    return _rule_of_type(dict if isinstance(value, dict) else type(value))


def is_host_object(value: Any) -> bool:
    """Whether `value` is a host library's object with state of its own, such as a file or a data frame."""
    kind = type(value)
    return rule_for(value) is _other and not (
        is_record(kind) or builds_graphs(kind) or is_tensor(value) or callable(value)
    )
