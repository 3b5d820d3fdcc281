"""A regression step that writes a summary now and then, and prints a warning if it diverges."""

import tempfile

import numpy as np
import tensorflow as tf

# batch size, width, layers
SIZES = {"small": (32, 32, 4), "large": (256, 128, 4)}
RATE, LOG_EVERY, DIVERGED = 0.01, 500, 1e3


class _Run:
    def __init__(self, size):
        batch, width, layers = SIZES[size]
        rng = np.random.default_rng(0)
        self.batch = [tf.constant(rng.normal(size=(batch, width)), tf.float32) for _ in range(2)]
        self.kernels = [
            tf.Variable(rng.normal(0, width**-0.5, (width, width)), dtype=tf.float32) for _ in range(layers)
        ]
        self.steps = tf.Variable(0, dtype=tf.int64)
        self.folder = tempfile.TemporaryDirectory()
        self.writer = tf.summary.create_file_writer(self.folder.name)

    def descend(self, x, y):
        with tf.GradientTape() as tape:
            for kernel in self.kernels:
                x += tf.tanh(x @ kernel)
            loss = tf.reduce_mean(tf.square(x - y))
        for kernel, gradient in zip(self.kernels, tape.gradient(loss, self.kernels)):
            kernel.assign_sub(RATE * gradient)
        self.steps.assign_add(1)
        return loss

    def log(self, loss):
        with self.writer.as_default():
            tf.summary.write("loss", loss, step=self.steps)


def natural(function, size):
    """Return a callable that takes one step."""
    run = _Run(size)

    @function
    def step(x, y):
        loss = run.descend(x, y)
        if run.steps % LOG_EVERY == 0:
            run.log(loss)
        if loss > DIVERGED:
            print("diverging:", float(loss))
        return loss

    return lambda: step(*run.batch)


def tuned(function, size):
    """The logging moves out to Python, which keeps its own count, so that the step compiles."""
    run = _Run(size)
    descend, steps = function(run.descend), 0

    def step():
        nonlocal steps
        loss, steps = descend(*run.batch), steps + 1
        if steps % LOG_EVERY == 0:
            run.log(loss)
        if loss.numpy() > DIVERGED:
            print("diverging:", float(loss))
        return loss

    return step
