"""`can_fail` must say yes to whatever may raise, and should say no to ordinary code."""

import pytest
import tensorflow as tf
from graphlift.execution.operations import can_fail


def given(shape, dtype=tf.float32):
    return tf.raw_ops.Placeholder(dtype=dtype, shape=shape)


def index():
    return given([], tf.int32)


def fallible_operations(build):
    with tf.Graph().as_default() as graph:
        build()
    return [op.type for op in graph.get_operations() if can_fail(op.type, op.inputs)]


def loss_and_gradients():
    x, kernel, bias = given([8, 4]), given([4, 4]), given([4])
    hidden = tf.nn.relu(tf.nn.bias_add(x @ kernel, bias))
    mixed = tf.concat([tf.tanh(hidden[:, :2]), tf.nn.softmax(hidden)], 1)
    tf.gradients(tf.reduce_mean(mixed**2 / 3) + tf.reduce_max(tf.reshape(mixed, [-1])), [kernel, bias])


HARMLESS = {
    "a loss and its gradients": loss_and_gradients,
    "constant slices": lambda: given([3, 4])[1, 1:9],
    "integer division by a constant": lambda: index() // 2 + index() % 3 + index() ** 2,
    "scalars beside an unknown shape": lambda: tf.exp(given(None)) * 2 + given([]),
    "a bias beside an unknown batch": lambda: tf.reduce_sum(given([None, 4]) + given([4]), 0),
    "a draw": lambda: tf.random.stateless_normal([3], given([2], tf.int32)),
}
FALLIBLE = {
    "StridedSlice": lambda: given([3])[index()],
    "GatherV2": lambda: tf.gather(given([3]), index()),
    "FloorDiv": lambda: index() // index(),
    "FloorMod": lambda: index() % 0,
    "Pow": lambda: index() ** index(),
    "AddV2": lambda: given([None]) + given([3]),
    "MatMul": lambda: given([2, None]) @ given([3, 2]),
    "Reshape": lambda: tf.reshape(given([None]), [2, 2]),
    "Fill": lambda: tf.fill([index()], 1.0),
    "Sum": lambda: tf.reduce_sum(given([3]), index()),
    "ArgMax": lambda: tf.argmax(given([None])),
    "Range": lambda: tf.range(index()),
    "MatrixInverse": lambda: tf.linalg.inv(given([2, 2])),
    "StringToNumber": lambda: tf.strings.to_number(given([], tf.string)),
    "IteratorGetNext": lambda: tf.raw_ops.IteratorGetNext(
        iterator=given([], tf.resource), output_types=[tf.int32], output_shapes=[[]]
    ),
    "PartitionedCall": lambda: tf.function(tf.exp)(given([])),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_ordinary_code_cannot_fail(name):
    assert fallible_operations(HARMLESS[name]) == []


@pytest.mark.parametrize("op_type", FALLIBLE)
def test_what_depends_on_values_or_unknown_shapes_can_fail(op_type):
    assert fallible_operations(FALLIBLE[op_type]) == [op_type]
