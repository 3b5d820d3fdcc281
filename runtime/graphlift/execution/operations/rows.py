"""What a row is, and the pieces that rows are made of."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

Op = Any
Tensor = Any
Inputs = Sequence[Tensor]
# Takes a scalar condition. The call goes to the plain tier unless it holds.
Require = Callable[[Tensor], None]
# Emits the equivalent of an operation, for statically shaped inputs, in the default graph.
Rule = Callable[[Op, Inputs, Require], list[Tensor]]

# XLA compiles again for each value of an input with one of these names.
COMPILE_TIME_INPUTS = frozenset(
    """
    axis begin block_shape concat_dim crops delta depth dim dimension dims end fft_length filter_sizes input_sizes k
    limit multiples num num_cols num_rows num_samples num_segments orig_input_shape paddings perm reduction_indices s0
    s1 shape size size_splits split_dim start strides
    """.split()
)


class Uncompilable(Exception):
    """This use of an operation has no equivalent under XLA. The message continues "it cannot be compiled: "."""


def copy_op(op: Op, inputs: Inputs) -> list[Tensor]:
    """Add the same operation on other inputs."""
    for name, tensor in zip(_input_names(op), inputs):
        if name in COMPILE_TIME_INPUTS:
            constant(tensor, name)
    attrs = {name: value for name, value in op.node_def.attr.items() if not name.startswith("_")}
    dtypes = [tensor.dtype for tensor in op.outputs]
    return list(tf.compat.v1.get_default_graph().create_op(op.type, list(inputs), dtypes, attrs=attrs).outputs)


def _input_names(op: Op) -> Iterator[str]:
    for argument in op.op_def.input_arg:
        yield from [argument.name] * (op.get_attr(argument.number_attr) if argument.number_attr else 1)


def safe(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    return copy_op(op, inputs)


def checked(condition: Callable[..., Tensor | None]) -> Rule:
    """A row that holds where `condition(op, *inputs)` is true throughout. None means that it always is."""

    def rule(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
        outputs = copy_op(op, inputs)
        if (holds := condition(op, *inputs)) is not None:
            require(everywhere(holds))
        return outputs

    return rule


def rewritten(equivalent: Callable[..., Tensor]) -> Rule:
    """A row for an operation with one result, which `equivalent(op, *inputs)` gives for all inputs."""
    return lambda op, inputs, require: [equivalent(op, *inputs)]


def constant(tensor: Tensor, name: str) -> Any:
    """The value of an input that must not depend on the data."""
    if (value := tf.get_static_value(tensor)) is None:
        raise Uncompilable(f"its `{name}` depends on the data")
    return np.asarray(value)


def known_elements(tensor: Tensor) -> Any:
    """An array with the values that occur in a constant, in any shape. None if they depend on the data."""
    while tensor.op.type in ("BroadcastTo", "Reshape"):
        tensor = tensor.op.inputs[0]
    return np.asarray(tf.get_static_value(tensor)) if tensor.op.type == "Const" else None


def scalar(value: Any, like: Tensor) -> Tensor:
    return tf.constant(np.array(value).astype(like.dtype.as_numpy_dtype))


def everywhere(condition: Tensor) -> Tensor:
    return tf.reduce_all(condition) if condition.shape.rank else condition


def below(indices: Tensor, limit: Any) -> Tensor | None:
    """Where `0 <= indices < limit`, or None if constants prove it."""
    if (known := known_elements(indices)) is not None and np.all((known >= 0) & (known < np.min(limit, initial=2**62))):
        return None
    if indices.dtype not in (tf.int32, tf.int64):
        indices = tf.cast(indices, tf.int64)
    return tf.logical_and(indices >= 0, indices < tf.constant(limit, indices.dtype))


def free_of_nan(values: Tensor) -> Tensor:
    """False if there is a NaN, and perhaps for infinities of both signs. A sum is XLA's fastest reduction."""
    return tf.logical_not(tf.math.is_nan(tf.reduce_sum(widened(values))))


def widened(values: Tensor) -> Tensor:
    return tf.cast(values, tf.float32) if values.dtype.size < 4 else values


def opaque(values: Tensor) -> Tensor:
    """The same floats, in a form that XLA's algebra cannot see through. Unlike a barrier, it still fuses."""
    return tf.where(tf.math.is_nan(values), scalar(np.nan, values), values)
