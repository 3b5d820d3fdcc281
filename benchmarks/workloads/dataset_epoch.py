"""Train a small classifier for one epoch over a tf.data pipeline."""

import numpy as np
import tensorflow as tf

# batches, batch size, features, hidden units
SIZES = {"small": (32, 32, 16, 32), "large": (32, 256, 64, 128)}
CLASSES, RATE = 10, 0.05


def _setup(size):
    batches, batch, features, hidden = SIZES[size]
    rng = np.random.default_rng(0)
    x = rng.normal(size=(batches * batch, features)).astype("float32")
    labels = (x @ rng.normal(size=(features, CLASSES))).argmax(1).astype("int32")
    dataset = tf.data.Dataset.from_tensor_slices((x, labels)).batch(batch, drop_remainder=True).cache()
    shapes = [(features, hidden), (hidden,), (hidden, CLASSES), (CLASSES,)]
    return dataset, [tf.Variable(rng.normal(0, 0.1, shape).astype("float32")) for shape in shapes]


def _step(weights, x, labels):
    first, first_bias, second, second_bias = weights
    with tf.GradientTape() as tape:
        logits = tf.tanh(x @ first + first_bias) @ second + second_bias
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    for weight, gradient in zip(weights, tape.gradient(loss, weights)):
        weight.assign_sub(RATE * gradient)
    return loss


def natural(function, size):
    """Return a callable that runs an epoch and gives its mean loss."""
    dataset, weights = _setup(size)

    @function
    def epoch(dataset):
        total, count = 0.0, 0
        for x, labels in dataset:
            total += _step(weights, x, labels)
            count += 1
        return total / count

    return lambda: epoch(dataset)


def tuned(function, size):
    """The loop stays in a plain graph, since XLA cannot read a dataset. Only the step may be compiled."""
    dataset, weights = _setup(size)
    step = function(lambda x, labels: _step(weights, x, labels))

    @tf.function
    def epoch(dataset):
        total, count = tf.constant(0.0), tf.constant(0.0)
        for x, labels in iter(dataset):
            total += step(x, labels)
            count += 1.0
        return total / count

    return lambda: epoch(dataset)
