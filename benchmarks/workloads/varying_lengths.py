"""Embed a stream of 40 token sequences, each of a different length, with self-attention."""

import numpy as np
import tensorflow as tf

# longest sequence, model width
SIZES = {"small": (96, 32), "large": (256, 96)}
SEQUENCES, VOCAB, LAYERS, BUCKET = 40, 1000, 2, 32


def _data(size):
    longest, width = SIZES[size]
    rng = np.random.default_rng(0)
    embedding = rng.normal(size=(VOCAB, width)).astype("float32")
    layers = [
        [rng.normal(0, 1 / np.sqrt(width), (width, width)).astype("float32") for _ in range(4)] for _ in range(LAYERS)
    ]
    lengths = rng.choice(np.arange(4, longest + 1), SEQUENCES, replace=False)
    return (embedding, layers), [rng.integers(0, VOCAB, n).astype("int32") for n in lengths]


def _setup(size):
    weights, stream = _data(size)
    return tf.nest.map_structure(tf.Variable, weights), stream


def _pad(tokens):
    return np.pad(tokens, (0, -len(tokens) % BUCKET)), np.array(len(tokens), "int32")


def natural(function, size):
    """Return a callable that embeds the whole stream, one NumPy array at a time."""
    (embedding, layers), stream = _setup(size)

    @function
    def embed(tokens):
        x = tf.gather(embedding, tokens)
        for query, key, value, out in layers:
            energy = tf.matmul(x @ query, x @ key, transpose_b=True) / x.shape[1] ** 0.5
            x += tf.tanh(tf.nn.softmax(energy) @ (x @ value) @ out)
        return tf.reduce_sum(x, axis=0) / len(tokens)

    return lambda: [embed(tokens) for tokens in stream]


def tuned(function, size):
    """Sequences are padded to a few bucket lengths and masked, to limit recompilation."""
    (embedding, layers), stream = _setup(size)

    @function
    def embed(tokens, length):
        mask = tf.sequence_mask(length, len(tokens), tf.float32)
        x = tf.gather(embedding, tokens)
        for query, key, value, out in layers:
            energy = tf.matmul(x @ query, x @ key, transpose_b=True) / x.shape[1] ** 0.5
            energy += (mask - 1) * 1e9
            x += tf.tanh(tf.nn.softmax(energy) @ (x @ value) @ out)
        return tf.reduce_sum(x * mask[:, None], axis=0) / tf.cast(length, tf.float32)

    return lambda: [embed(*_pad(tokens)) for tokens in stream]


def with_jax(size):
    """The same computation with jax.jit, padded to the same buckets."""
    import jax
    import jax.numpy as jnp

    weights, stream = _data(size)
    embedding, layers = jax.device_put(weights)

    @jax.jit
    def embed(tokens, length):
        mask = jnp.arange(len(tokens)) < length
        x = embedding[tokens]
        for query, key, value, out in layers:
            energy = (x @ query) @ (x @ key).T / x.shape[1] ** 0.5
            x += jnp.tanh(jax.nn.softmax(jnp.where(mask, energy, -1e9)) @ (x @ value) @ out)
        return jnp.sum(x * mask[:, None], axis=0) / length

    return lambda: jax.block_until_ready([embed(*_pad(tokens)) for tokens in stream])
