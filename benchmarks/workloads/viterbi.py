"""Decode the likeliest path of a hidden Markov model: a forward pass, then a walk back along its pointers."""

import numpy as np
import tensorflow as tf

# time steps, states
SIZES = {"small": (64, 8), "large": (512, 64)}


def _data(size):
    steps, states = SIZES[size]
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype("float32") for shape in [(steps, states), (states, states)]]


def natural(function, size):
    """Return a callable that gives the path and its score."""
    args = [tf.constant(array) for array in _data(size)]

    @function
    def decode(emissions, transitions):
        scores, pointers = emissions[0], []
        for emission in emissions[1:]:
            candidates = scores[:, None] + transitions
            pointers.append(tf.argmax(candidates, 0, tf.int32))
            scores = tf.reduce_max(candidates, 0) + emission
        path = [tf.argmax(scores, 0, tf.int32)]
        for pointer in reversed(pointers):
            path.append(pointer[path[-1]])
        return tf.stack(path)[::-1], tf.reduce_max(scores)

    return lambda: decode(*args)


def tuned(function, size):
    """The lists become fixed-size TensorArrays, and the path is written from its end."""
    args = [tf.constant(array) for array in _data(size)]

    @function
    def decode(emissions, transitions):
        steps, states = emissions.shape
        scores, pointers = emissions[0], tf.TensorArray(tf.int32, steps - 1, element_shape=[states])
        for t in tf.range(1, steps):
            candidates = scores[:, None] + transitions
            pointers = pointers.write(t - 1, tf.argmax(candidates, 0, tf.int32))
            scores = tf.reduce_max(candidates, 0) + emissions[t]
        state = tf.argmax(scores, 0, tf.int32)
        path = tf.TensorArray(tf.int32, steps, element_shape=[]).write(steps - 1, state)
        for t in tf.range(steps - 2, -1, -1):
            state = tf.gather(pointers.read(t), state)
            path = path.write(t, state)
        return path.stack(), tf.reduce_max(scores)

    return lambda: decode(*args)


def with_jax(size):
    """The same computation with jax.jit and two scans."""
    import jax
    import jax.numpy as jnp

    args = jax.device_put(_data(size))

    @jax.jit
    def decode(emissions, transitions):
        def forward(scores, emission):
            candidates = scores[:, None] + transitions
            return candidates.max(0) + emission, candidates.argmax(0)

        scores, pointers = jax.lax.scan(forward, emissions[0], emissions[1:])
        first, rest = jax.lax.scan(lambda state, row: (row[state], state), scores.argmax(), pointers, reverse=True)
        return jnp.concatenate([first[None], rest]), scores.max()

    return lambda: jax.block_until_ready(decode(*args))
