"""Lowers reads and writes of variables to changes of the lowering's state.

Nothing is written until the end of the program, and then only if every check held.
"""

from collections.abc import Callable

import tensorflow as tf

from graphlift.execution.compiled.dataflow import Op, Tensor, dims
from graphlift.execution.compiled.lowering import Handler, Lowering
from graphlift.execution.compiled.values import Value, Variable
from graphlift.execution.operations import Uncompilable

# How far Philox advances for each number drawn.
PHILOX, PHILOX_STRIDE = 1, 256


def _read(lowering: Lowering, op: Op, variable: Value) -> Tensor:
    if not isinstance(variable, Variable):
        raise Uncompilable("its variable has no fixed shape")
    return lowering.state[variable]


def _assign(lowering: Lowering, op: Op, variable: Value, value: Value) -> list[Value]:
    if not isinstance(value, tf.Tensor) or value.shape != _read(lowering, op, variable).shape:
        raise Uncompilable("it may change the shape of its variable")
    lowering.state[variable] = value
    return []


def _update(function: Callable[..., Tensor]) -> Handler:
    def handler(lowering: Lowering, op: Op, variable: Value, *inputs: Value) -> list[Value]:
        return _assign(lowering, op, variable, lowering.expand(function, _read(lowering, op, variable), *inputs))

    return handler


def _same_shape(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def update(value: Tensor, change: Tensor) -> Tensor:
        value.shape.assert_is_compatible_with(change.shape)
        return function(value, change)

    return update


def _by_row(scatter: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def update(value: Tensor, indices: Tensor, rows: Tensor) -> Tensor:
        if rows.shape.rank == 0:
            rows = tf.fill(tf.concat([tf.shape(indices), tf.shape(value)[1:]], 0), rows)
        return scatter(value, indices[..., None], rows)

    return update


def _gather(lowering: Lowering, op: Op, variable: Value, indices: Value) -> Value:
    def gather(params: Tensor, indices: Tensor) -> Tensor:
        leading = op.get_attr("batch_dims")
        return tf.raw_ops.GatherV2(params=params, indices=indices, axis=leading, batch_dims=leading)

    return lowering.expand(gather, _read(lowering, op, variable), indices)


def _skip(lowering: Lowering, op: Op, variable: Value, algorithm: Tensor, count: Tensor) -> Tensor:
    """Advance a `tf.random.Generator`, whose state is a 128-bit counter and a key."""
    state = _read(lowering, op, variable)
    if dims(state) != [3]:
        raise Uncompilable("its generator is not Philox")
    lowering.require(tf.equal(algorithm, PHILOX))
    low, high, key = tf.unstack(tf.bitcast(state, tf.uint64))
    moved = low + tf.reshape(count, []) * PHILOX_STRIDE
    lowering.state[variable] = tf.bitcast(tf.stack([moved, high + tf.cast(moved < low, tf.uint64), key]), tf.int64)
    return state


SCATTERS = {
    "Update": tf.tensor_scatter_nd_update,
    "Add": tf.tensor_scatter_nd_add,
    "Sub": tf.tensor_scatter_nd_sub,
}

VARIABLES: dict[str, Handler] = {
    "ReadVariableOp": _read,
    "VariableShape": lambda lowering, op, variable: tf.shape(_read(lowering, op, variable), op.outputs[0].dtype),
    "AssignVariableOp": _assign,
    "AssignAddVariableOp": _update(_same_shape(tf.add)),
    "AssignSubVariableOp": _update(_same_shape(tf.subtract)),
    "ResourceGather": _gather,
    "ResourceGatherNd": lambda lowering, op, variable, indices: lowering.expand(
        tf.gather_nd, _read(lowering, op, variable), indices
    ),
    **{f"ResourceScatter{name}": _update(_by_row(scatter)) for name, scatter in SCATTERS.items()},
    **{f"ResourceScatterNd{name}": _update(scatter) for name, scatter in SCATTERS.items()},
    "RngReadAndSkip": _skip,
}
