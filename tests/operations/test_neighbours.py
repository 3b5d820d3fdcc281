"""Rows next to one another, where XLA's algebra would regroup them."""

import graphlift
import numpy as np
import tensorflow as tf
from operations.samples import INF, NAN, f32, normal

MULTIPLES = np.arange(1000, dtype=f32) * 41
EXPRESSIONS = {
    "constant divisor": (lambda x: tf.floor(x / 41.0), MULTIPLES),
    "scalar divisor": (lambda x, y: tf.floor(x / y), MULTIPLES, 41.0),
    "constant dividend": (lambda y: tf.floor(MULTIPLES / y), 41.0),
    "sum of constants": (lambda x: (x + 1e8) - 1e8, [1.5]),
    "product of constants": (lambda x: x * 1e30 * 1e-30, [1e20]),
    "product and quotient of constants": (lambda x: x * 1e30 / 1e30, [1e20]),
    "quotient by a power of two": (lambda x: x * 2.0**100 / 2.0**100, [1e20]),
    "two divisors": (lambda a, b, c: a / b / c, [1e30], [1e20], [1e20]),
    "quotient as divisor": (lambda a, b, c: a / (b / c), [1e30], [1e20], [1e20]),
    "equal products": (lambda a, b: tf.sqrt(a * a - b * b), normal(64), normal(64)),
    "clipping": (lambda x: tf.clip_by_value(x, 0.0, 1.0), [NAN, INF, 0.5]),
    "NaN on the right": (lambda x: tf.maximum(0.0, x) + tf.minimum(x[::-1], x), [NAN, 1.0, 2.0]),
    "masking": (lambda x, y: x * tf.cast(y > 0, tf.float32), [NAN, INF, 1.0], [-1.0, -1.0, 1.0]),
    "one-hot weights": (lambda x, y: x * tf.one_hot(tf.cast(y, tf.int32), 3), [NAN, -INF, 1.0], 2.0),
    "selected weights": (lambda x, y: x * tf.where(y > 0, 2.0, 0.0), [NAN, INF, 1.0], [-1.0, -1.0, 1.0]),
    "clipped by tensors": (
        lambda x, a, b: tf.clip_by_value(x, a, b),
        [NAN, 3.0, 1.0],
        [0.0, NAN, 0.0],
        [2.0, 2.0, NAN],
    ),
    "rectified twice": (lambda x: tf.nn.relu6(tf.nn.relu(x)), [NAN, 7.0]),
    "negated comparison": (lambda a, b: ~(a < b), [NAN, 1.0], [1.0, NAN]),
}


def test_expressions_keep_their_grouping():
    inputs = {name: [tf.constant(value, tf.float32) for value in values] for name, (_, *values) in EXPRESSIONS.items()}

    def evaluate(inputs):
        return {name: function(*inputs[name]) for name, (function, *_) in EXPRESSIONS.items()}

    wanted, found = evaluate(inputs), graphlift.function(evaluate, jit_compile=True)(inputs)
    assert [name for name in wanted if not np.array_equal(wanted[name], found[name], equal_nan=True)] == []
