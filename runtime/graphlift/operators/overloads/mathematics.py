"""The numeric builtins and `math`. On a tensor they give Python numbers, as they do in eager code."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from graphlift.operators.overloads.sequences import as_index
from graphlift.operators.protocols import insist, negated, special_method, truth
from graphlift.operators.table import overload
from graphlift.staging import numbers
from graphlift.staging.branches import require
from graphlift.staging.effects import ask
from graphlift.staging.slots import Slot
from graphlift.staging.state import State
from graphlift.staging.values import NUMBER_DTYPES, Array, Deferred, Number, is_dynamic, is_tensor


@overload(bool, operator.truth, whole_from=0)
def to_bool(state: State, value: Any = False) -> Any:
    return truth(state, value)


@overload(operator.not_)
def negate(state: State, value: Any) -> Any:
    return negated(truth(state, value))


@overload(int, float, told_which=True)
def to_number(state: State, kind: type, *args: Any, **kwargs: Any) -> Any:
    if args and (own := special_method(state, args[0], f"__{kind.__name__}__")):
        return state.apply(own)
    if not args or not is_dynamic(value := args[0]):
        return NotImplemented
    if isinstance(value, Deferred) and not isinstance(value, Array):
        return Number(ask(state, Deferred(kind, args, kwargs), Slot(NUMBER_DTYPES[kind])))
    return numbers.from_tensor(state, value.tensor if isinstance(value, Array) else value, kind)


overload(operator.index)(as_index)


@overload(round)
def to_nearest(state: State, number: Any, ndigits: Any = None) -> Any:
    if is_tensor(number) and is_dynamic(number):
        insist(state, hasattr(tf.Tensor, "__round__"), TypeError("type Tensor doesn't define __round__ method"))
        return round(number, ndigits)
    if not isinstance(number, Number):
        return NotImplemented
    if ndigits is None:
        return state.apply(int, Number(tf.round(number.tensor)) if number.kind is float else number)
    # Python rounds the exact decimal expansion, which no tensor operation reproduces.
    return Number(ask(state, Deferred(round, (number, ndigits)), Slot(NUMBER_DTYPES[number.kind])))


@overload(pow)
def power(state: State, *args: Any) -> Any:
    return state.apply(operator.pow, *args) if len(args) == 2 else NotImplemented


@dataclass(frozen=True)
class _Function:
    op: Callable[..., tf.Tensor]
    outside_domain: Callable[..., tf.Tensor] | None = None
    overflows: bool = False
    is_integer: bool = False


def _logarithm(x: tf.Tensor, base: tf.Tensor | None = None) -> tf.Tensor:
    return tf.math.log(x) if base is None else tf.math.log(x) / tf.math.log(base)


def _close(a: tf.Tensor, b: tf.Tensor, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> tf.Tensor:
    gap = tf.abs(a - b)
    return (a == b) | (
        tf.math.is_finite(gap) & (gap <= tf.maximum(rel_tol * tf.maximum(tf.abs(a), tf.abs(b)), abs_tol))
    )


_MATH: dict[Callable[..., Any], _Function] = {
    math.sqrt: _Function(tf.sqrt, lambda x: x < 0),
    math.exp: _Function(tf.exp, overflows=True),
    math.expm1: _Function(tf.math.expm1, overflows=True),
    math.log: _Function(_logarithm, lambda x, base=2: (x <= 0) | (base <= 0)),
    math.log1p: _Function(tf.math.log1p, lambda x: x <= -1),
    math.sin: _Function(tf.sin, tf.math.is_inf),
    math.cos: _Function(tf.cos, tf.math.is_inf),
    math.tan: _Function(tf.tan, tf.math.is_inf),
    math.asin: _Function(tf.asin, lambda x: tf.abs(x) > 1),
    math.acos: _Function(tf.acos, lambda x: tf.abs(x) > 1),
    math.atan: _Function(tf.atan),
    math.atan2: _Function(tf.atan2),
    math.sinh: _Function(tf.sinh, overflows=True),
    math.cosh: _Function(tf.cosh, overflows=True),
    math.tanh: _Function(tf.tanh),
    math.erf: _Function(tf.math.erf),
    math.erfc: _Function(tf.math.erfc),
    math.fabs: _Function(tf.abs),
    math.hypot: _Function(lambda *parts: tf.sqrt(tf.add_n([part * part for part in parts]))),
    math.pow: _Function(tf.pow, lambda x, y: ((x < 0) & (y != tf.floor(y))) | ((x == 0) & (y < 0)), overflows=True),
    math.degrees: _Function(lambda x: x * (180 / math.pi)),
    math.radians: _Function(lambda x: x * (math.pi / 180)),
    math.floor: _Function(tf.floor, is_integer=True),
    math.ceil: _Function(tf.math.ceil, is_integer=True),
    math.trunc: _Function(tf.identity, is_integer=True),
    math.isnan: _Function(tf.math.is_nan),
    math.isinf: _Function(tf.math.is_inf),
    math.isfinite: _Function(tf.math.is_finite),
    math.isclose: _Function(_close),
}
# Exactness matters for these (`int(math.log2(8))` is 3), so Python itself computes them during the call.
_ON_HOST: dict[Callable[..., Any], type] = {
    **dict.fromkeys([math.log2, math.log10, math.copysign, math.fmod, math.gamma, math.lgamma, math.cbrt], float),
    **dict.fromkeys([math.asinh, math.acosh, math.atanh, math.exp2, math.remainder], float),
    **dict.fromkeys([math.gcd, math.lcm, math.isqrt, math.factorial, math.comb, math.perm], int),
}


@overload(*_MATH, told_which=True)
def compute(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
    if not any(map(is_dynamic, args)):
        return NotImplemented
    row = _MATH[function]
    if row.is_integer and numbers.kind_of(args[0]) is int:
        return args[0]
    values = [numbers.exact(state, state.apply(float, arg), tf.float64) for arg in args]
    if row.outside_domain:
        require(state, ~row.outside_domain(*values), ValueError("math domain error"))
    result = row.op(*values, **kwargs)
    if row.overflows:
        is_from_infinity = tf.reduce_any(tf.math.is_inf(values))
        require(state, ~tf.math.is_inf(result) | is_from_infinity, OverflowError("math range error"))
    return state.apply(int, Number(result)) if row.is_integer else Number(result)


@overload(*_ON_HOST, told_which=True)
def compute_on_host(state: State, function: Any, *args: Any) -> Any:
    if not any(map(is_dynamic, args)):
        return NotImplemented
    return Number(ask(state, Deferred(function, args), Slot(NUMBER_DTYPES[_ON_HOST[function]])))
