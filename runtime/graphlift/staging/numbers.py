"""Python's arithmetic on numbers that the graph computes: 64 bits wide, with Python's errors."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.errors import LimitError
from graphlift.staging.branches import require
from graphlift.staging.context import refusal
from graphlift.staging.state import State
from graphlift.staging.values import INT32, INT64, NUMBER_DTYPES, SMALL, Host, Number

_DEFAULT_DTYPES = {bool: tf.bool, int: tf.int32, float: tf.float32}


def kind_of(value: Any) -> type | None:
    if isinstance(value, Number):
        return value.kind
    value = value.value if isinstance(value, Host) else value
    return next((kind for kind in NUMBER_DTYPES if isinstance(value, kind)), None)


def bound_of(value: Any) -> int:
    if kind_of(value) is bool:
        return 1
    if isinstance(value, Number):
        return min(value.bound, INT32 + 1 if value.tensor.dtype == tf.int32 else INT64)
    return INT64 if isinstance(value, Host) else abs(int(value))


def default_dtype(value: Any) -> tf.DType:
    return _DEFAULT_DTYPES[kind_of(value)]  # type: ignore[index]


def exact(state: State, value: Any, dtype: tf.DType) -> tf.Tensor:
    """A number of any kind as a tensor of a dtype that is known to hold it."""
    if isinstance(value, Host):
        return tf.cast(state.outside.hosts.feed(value, NUMBER_DTYPES[kind_of(value)]), dtype)  # type: ignore[index]
    if isinstance(value, Number):
        return value.tensor if value.tensor.dtype == dtype else tf.cast(value.tensor, dtype)
    if dtype.is_integer and abs(value) > INT64:
        raise _overflow()
    return tf.constant(dtype.as_numpy_dtype(value))


def fits(kind: type | None, dtype: tf.DType) -> bool:
    """Whether eager TensorFlow converts a Python number of this kind to `dtype`."""
    if kind is bool:
        return bool(dtype.is_bool or dtype.is_integer or dtype.is_floating)
    return kind is not None and bool(dtype.is_floating or dtype.is_complex or (kind is int and dtype.is_integer))


def to_tensor(state: State, number: Number, dtype: tf.DType | None) -> tf.Tensor:
    dtype = dtype or default_dtype(number)
    if not fits(number.kind, dtype):
        raise TypeError(f"Cannot convert a Python {number.kind.__name__} to a tensor of dtype {dtype.name}")
    tensor = exact(state, number, dtype)
    if dtype.is_integer and bound_of(number) > dtype.max and number.tensor.dtype.size > dtype.size:
        problem = f"this Python integer does not fit the {dtype.name} that it is converted to"
        error = refusal(problem, "Convert it with `tf.constant(value, tf.int64)`.", LimitError)
        same = tf.equal(tf.cast(tensor, number.tensor.dtype), number.tensor)
        require(state, same if same.shape.rank == 0 else tf.reduce_all(same), error)
    return tensor


def scalar(state: State, tensor: Any, kind: type) -> tf.Tensor:
    """The one element of a tensor, with the error that eager code gets if there are more or none."""
    tensor = tf.convert_to_tensor(tensor)
    if tensor.shape.rank == 0:
        return tensor
    if tensor.shape.is_fully_defined():
        try:
            kind(np.broadcast_to(0, tensor.shape))
        except (TypeError, ValueError) as error:
            require(state, False, error)
    else:
        error_type = ValueError if kind is bool else TypeError
        require(
            state,
            tf.size(tensor) == 1,
            error_type(f"only a tensor of one element converts to {kind.__name__}"),
        )
    return tf.reshape(tensor, [])


def from_tensor(state: State, value: Any, kind: type) -> Number:
    """`bool(value)`, `int(value)` or `float(value)`, for a tensor or a `Number`."""
    tensor = value.tensor if isinstance(value, Number) else scalar(state, value, kind)
    dtype = tensor.dtype
    if dtype == tf.string:
        parsed = tf.strings.length(tensor) > 0 if kind is bool else tf.strings.to_number(tensor, NUMBER_DTYPES[kind])
        return Number(parsed)
    if kind is bool:
        return Number(tensor if dtype.is_bool else tf.not_equal(tensor, tf.zeros([], dtype)))
    if kind is int and dtype.is_floating:
        require(state, ~tf.math.is_nan(tensor), ValueError("cannot convert float NaN to integer"))
        require(state, ~tf.math.is_inf(tensor), OverflowError("cannot convert float infinity to integer"))
        require(state, tf.abs(tf.cast(tensor, tf.float64)) < float(INT64), _overflow())
    if kind is int and dtype == tf.int32:
        return Number(tensor, bound_of(value) if isinstance(value, Number) else INT32)
    # A Python number is not on the tape.
    return Number(tf.cast(tf.stop_gradient(tensor) if dtype.is_floating else tensor, NUMBER_DTYPES[kind]))


def _overflow() -> Exception:
    problem = "a Python integer that depends on a tensor outgrows 64 bits here"
    return refusal(problem, "Use a float, or reduce the number with `%` as you go.", LimitError)


@dataclass(frozen=True)
class _Row:
    op: Callable[..., tf.Tensor]
    bound: Callable[..., int] = max
    """How large an integer result can be."""
    estimate: Callable[..., tf.Tensor] | None = None
    """The result in floating point, to detect overflow."""


def _floor_divided(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    """Python works from the remainder, so that `1.0 // 0.1` is 9 and not 10."""
    return tf.round((a - a % b) / b) if a.dtype.is_floating else a // b


def _shifted(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return a * 2.0**b


_ROWS: dict[Callable[..., Any], _Row] = {
    operator.add: _Row(tf.add, operator.add, tf.add),
    operator.sub: _Row(tf.subtract, operator.add, tf.subtract),
    operator.mul: _Row(tf.multiply, operator.mul, tf.multiply),
    operator.truediv: _Row(tf.realdiv),
    operator.floordiv: _Row(_floor_divided),
    operator.mod: _Row(tf.math.floormod),
    operator.pow: _Row(tf.pow, lambda a, b: max(a, 1) ** min(b, 64), tf.pow),
    operator.lshift: _Row(tf.bitwise.left_shift, lambda a, b: a << min(b, 64), _shifted),
    operator.rshift: _Row(tf.bitwise.right_shift),
    operator.and_: _Row(operator.and_, lambda a, b: 2 * max(a, b)),
    operator.or_: _Row(operator.or_, lambda a, b: 2 * max(a, b)),
    operator.xor: _Row(operator.xor, lambda a, b: 2 * max(a, b)),
    operator.neg: _Row(tf.negative, int),
    operator.pos: _Row(tf.identity, int),
    operator.abs: _Row(tf.abs, int),
    operator.invert: _Row(tf.bitwise.invert, lambda a: a + 1),
    **{op: _Row(op) for op in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)},
}
_DIVISIONS = operator.truediv, operator.floordiv, operator.mod
_BITWISE = operator.and_, operator.or_, operator.xor


def compute(state: State, op: Callable[..., Any], *operands: Any) -> Any:
    """`op` on Python numbers of which at least one is staged."""
    kinds = [kind_of(operand) for operand in operands]
    try:
        sample = op(*(kind(1) for kind in kinds))  # type: ignore[misc]
    except TypeError as error:
        require(state, False, error)
    if op is divmod:
        return compute(state, operator.floordiv, *operands), compute(state, operator.mod, *operands)
    row, last = _ROWS[op], operands[-1]
    if op in _DIVISIONS:
        require(state, _leaf(state, last != 0), ZeroDivisionError("division by zero"))
    elif op in (operator.lshift, operator.rshift):
        require(state, _leaf(state, last >= 0), ValueError("negative shift count"))
    elif op is operator.pow and (result := _unusual_power(state, *operands)) is not None:
        return result
    if float in kinds or type(sample) is float:
        return Number(row.op(*(exact(state, operand, tf.float64) for operand in operands)))
    if op in _BITWISE and type(sample) is bool:
        return Number(row.op(*(exact(state, operand, tf.bool) for operand in operands)))
    bounds = [bound_of(operand) for operand in operands]
    bound = row.bound(*bounds)
    # Stepping by small amounts cannot reach 2 ** 63 in the life of a program.
    is_step = op in (operator.add, operator.sub) and min(bounds) <= SMALL
    if bound > INT64 and row.estimate and not is_step:
        estimate = row.estimate(*(exact(state, operand, tf.float64) for operand in operands))
        require(state, tf.abs(estimate) < float(INT64), _overflow())
    dtype = tf.int32 if max(bound, *bounds) <= INT32 else tf.int64
    result = row.op(*(exact(state, operand, dtype) for operand in operands))
    return Number(result, min(bounds[-1] if op is operator.mod else bound, INT64))


def _leaf(state: State, truth: Any) -> Any:
    return truth if isinstance(truth, bool) else exact(state, truth, tf.bool)


def _unusual_power(state: State, base: Any, exponent: Any) -> Any:
    """Check a power for Python's errors. An integer to a negative power is a float."""
    is_fixed = not isinstance(exponent, Number | Host)
    if not is_fixed or exponent < 0:
        holds = (base != 0) | (exponent >= 0)
        require(state, _leaf(state, holds), ZeroDivisionError("0.0 cannot be raised to a negative power"))
    if kind_of(exponent) is float and not (is_fixed and exponent % 1 == 0):
        error = refusal("this power of a negative number is complex", "Take `abs` of the base first.")
        require(state, _leaf(state, ((base < 0) & (exponent % 1 != 0)) ^ True), error)
    elif float not in (kind_of(base), kind_of(exponent)):
        if is_fixed and exponent < 0:
            return compute(state, operator.pow, base, float(exponent))
        problem = "whether this power is an int or a float depends on a tensor"
        require(state, _leaf(state, exponent >= 0), refusal(problem, "Make the base a float, as in `2.0 ** n`."))
    return None
