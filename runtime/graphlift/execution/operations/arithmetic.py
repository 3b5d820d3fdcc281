"""Rows for elementwise arithmetic that XLA regroups, approximates, or lets pass without an error."""

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import (
    Inputs,
    Op,
    Require,
    Rule,
    Tensor,
    Uncompilable,
    below,
    checked,
    copy_op,
    known_elements,
    opaque,
    rewritten,
    scalar,
    widened,
)

SUMS, PRODUCTS, QUOTIENTS = ("Add", "AddV2", "Sub"), ("Mul", "Square"), ("Div", "RealDiv", "Reciprocal")
# XLA reads only the low six bits of an integer exponent.
EXPONENTS = 64


def _has_constant(inputs: Inputs) -> bool:
    return any(known_elements(tensor) is not None for tensor in inputs)


def _constants_apart(inputs: Inputs, kinds: tuple[str, ...]) -> Inputs:
    """XLA would turn `(x + a) + b` into `x + (a + b)`, and likewise for products."""
    if not inputs[0].dtype.is_floating or not _has_constant(inputs):
        return inputs
    return [opaque(t) if t.op.type in kinds and _has_constant(t.op.inputs) else t for t in inputs]


def _add(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    return copy_op(op, _constants_apart(inputs, SUMS))


def _subtract(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    if inputs[0].dtype.is_floating and all(tensor.op.type in PRODUCTS for tensor in inputs):
        # A fused multiply-add rounds only one of the products, so equal ones would not cancel.
        inputs = [opaque(tensor) for tensor in inputs]
    return _add(op, inputs, require)


def _multiply(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    return copy_op(op, _constants_apart(inputs, PRODUCTS))


def _quotient(x: Tensor, y: Tensor) -> Tensor:
    """A true division. XLA would regroup nested ones, and multiply by the reciprocal of a repeated divisor."""
    known = known_elements(y)
    if known is not None and np.all(np.abs(np.frexp(known.astype(np.float64))[0]) == 0.5):
        return tf.raw_ops.RealDiv(x=opaque(x) if x.op.type in PRODUCTS and _has_constant(x.op.inputs) else x, y=y)
    if x.op.type in QUOTIENTS:
        x = opaque(x)
    # Mixing in the dividend changes no quotient, and the divisor is no longer one repeated value.
    if known_elements(x) is None:
        y = tf.where(tf.math.is_nan(x), x, y)
    else:
        y = tf.where(tf.math.is_nan(y), x + y, y)
    return tf.raw_ops.RealDiv(x=x, y=y)


def _divisor_is_nonzero(op: Op, x: Tensor, y: Tensor) -> Tensor | None:
    if not y.dtype.is_integer or ((known := known_elements(y)) is not None and known.all()):
        return None
    return tf.not_equal(y, scalar(0, y))


_divide_unchanged = checked(_divisor_is_nonzero)


def _divide(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    return [_quotient(*inputs)] if inputs[0].dtype.is_floating else _divide_unchanged(op, inputs, require)


def _floor_divide(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    return [tf.floor(_quotient(*inputs))] if inputs[0].dtype.is_floating else _divide_unchanged(op, inputs, require)


def _exponent_is_small(op: Op, base: Tensor, exponent: Tensor) -> Tensor | None:
    return below(exponent, EXPONENTS) if exponent.dtype.is_integer else None


def _shift(op: Op, x: Tensor, count: Tensor) -> Tensor:
    clamped = tf.minimum(tf.maximum(count, scalar(0, count)), scalar(8 * x.dtype.size - 1, count))
    return copy_op(op, [x, clamped])[0]


def _fits_integer(op: Op, x: Tensor) -> Tensor | None:
    """What eager makes of a float that does not fit depends on the processor."""
    target = op.outputs[0].dtype
    if not target.is_integer or not (x.dtype.is_floating or x.dtype.is_complex):
        return None
    x = widened(tf.math.real(x))
    return tf.logical_and(x >= float(target.min), x < float(target.max + 1))


def _cast(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    (result,) = checked(_fits_integer)(op, inputs, require)
    # XLA would turn a product with such a mask into a selection, which hides a masked NaN.
    return [opaque(result) if inputs[0].dtype == tf.bool and result.dtype.is_floating else result]


def _check_numerics(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    require(tf.reduce_all(tf.math.is_finite(inputs[0])))
    return list(inputs)


def _zero_stays_zero(op: Op, y: Tensor, dy: Tensor) -> Tensor:
    """Eager passes a zero gradient through an infinite or undefined slope."""
    return tf.where(tf.equal(dy, scalar(0, dy)), scalar(0, dy), copy_op(op, [y, dy])[0])


def _doubles_are_finite(op: Op, x: Tensor) -> Tensor | None:
    """In double precision, eager's `erf` makes a NaN of an infinity."""
    return tf.math.is_finite(x) if x.dtype == tf.float64 else None


def _running_total(op: Op, values: Tensor, axis: Tensor) -> Tensor:
    if values.dtype in (tf.float16, tf.bfloat16):
        raise Uncompilable("eager rounds to half precision after every term, and XLA does not")
    return copy_op(op, [values, axis])[0]


def _sum_fits(op: Op, values: Tensor, axes: Tensor) -> Tensor | None:
    """Some versions of eager add integers up in a wider type."""
    if not values.dtype.is_integer:
        return None
    return tf.reduce_sum(tf.abs(tf.cast(values, tf.float64)), axes) < float(values.dtype.max)


ROWS: dict[str, Rule] = {
    **dict.fromkeys(["Add", "AddV2"], _add),
    "Sub": _subtract,
    "Mul": _multiply,
    **dict.fromkeys(["Div", "RealDiv"], _divide),
    "FloorDiv": _floor_divide,
    **dict.fromkeys(["FloorMod", "Mod", "TruncateDiv", "TruncateMod"], _divide_unchanged),
    "Pow": checked(_exponent_is_small),
    **dict.fromkeys(["LeftShift", "RightShift"], rewritten(_shift)),
    "Erf": checked(_doubles_are_finite),
    **dict.fromkeys(["Cumsum", "Cumprod"], rewritten(_running_total)),
    "Mean": checked(_sum_fits),
    "Cast": _cast,
    **dict.fromkeys(["CheckNumerics", "CheckNumericsV2"], _check_numerics),
    **dict.fromkeys(["ReciprocalGrad", "RsqrtGrad", "SqrtGrad"], rewritten(_zero_stays_zero)),
}
