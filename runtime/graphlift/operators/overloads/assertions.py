"""TensorFlow's assertions. Inside a `try` they are exceptions that handlers can see, as a kernel's failure is not."""

import inspect
from typing import Any

import tensorflow as tf

from graphlift.operators.protocols import insist
from graphlift.operators.table import overload
from graphlift.operators.tensors import packed
from graphlift.staging.state import State

_checks = tf.debugging
# Each gives what has to be true of every element, from the leading arguments.
_CONDITIONS: dict[Any, Any] = {
    _checks.Assert: lambda condition: condition,
    _checks.assert_all_finite: lambda x: tf.math.is_finite(x),
    _checks.check_numerics: lambda x: tf.math.is_finite(x),
    _checks.assert_equal: lambda x, y: tf.equal(x, y),
    _checks.assert_none_equal: lambda x, y: tf.not_equal(x, y),
    _checks.assert_less: lambda x, y: tf.less(x, y),
    _checks.assert_less_equal: lambda x, y: tf.less_equal(x, y),
    _checks.assert_greater: lambda x, y: tf.greater(x, y),
    _checks.assert_greater_equal: lambda x, y: tf.greater_equal(x, y),
    _checks.assert_positive: lambda x: tf.greater(x, 0),
    _checks.assert_non_negative: lambda x: tf.greater_equal(x, 0),
    _checks.assert_negative: lambda x: tf.less(x, 0),
    _checks.assert_non_positive: lambda x: tf.less_equal(x, 0),
}


@overload(*_CONDITIONS, told_which=True)
def check(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
    if not state.protection:
        return NotImplemented
    state.outside.use([args, kwargs])
    given, condition = inspect.signature(function).bind(*args, **kwargs).arguments, _CONDITIONS[function]
    operands = list(map(packed, given.values()))[: condition.__code__.co_argcount]
    error = tf.errors.InvalidArgumentError(None, None, str(given.get("message") or f"{function.__name__} failed"))
    insist(state, tf.reduce_all(condition(*operands)), error)
    return tf.identity(operands[0]) if function in (_checks.assert_all_finite, _checks.check_numerics) else None
