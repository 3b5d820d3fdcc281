"""Look up a user's history of item names in a table, run a recurrence over it, and rank the catalogue."""

import numpy as np
import tensorflow as tf

# items in the catalogue, history length, width
SIZES = {"small": (500, 24, 16), "large": (5000, 96, 64)}
BEST = 5


def _setup(size):
    items, length, width = SIZES[size]
    rng = np.random.default_rng(0)
    names = np.array([f"item-{i}" for i in range(items)])
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(names, tf.range(items)), default_value=0)
    shapes = [(items, width), (width, width), (width, width)]
    weights = [tf.Variable(rng.normal(0, width**-0.5, shape).astype("float32")) for shape in shapes]
    return table, weights, tf.constant(rng.choice(names, length))


def _absorb(weights, state, item):
    _, gate, mix = weights
    kept = tf.sigmoid((state + item) @ gate)
    return kept * state + (1 - kept) * tf.tanh(item + state @ mix)


def natural(function, size):
    """Return a callable that gives the scores and positions of the best items."""
    table, weights, history = _setup(size)
    embeddings = weights[0]

    @function
    def recommend(history):
        state = tf.zeros([1, embeddings.shape[1]])
        for item in tf.gather(embeddings, table.lookup(history)):
            state = _absorb(weights, state, item)
        return tf.math.top_k(tf.matmul(state, embeddings, transpose_b=True), BEST)

    return lambda: recommend(history)


def tuned(function, size):
    """The lookup runs eagerly, so that the rest compiles."""
    table, weights, history = _setup(size)
    embeddings = weights[0]

    @function
    def recommend(ids):
        state = tf.zeros([1, embeddings.shape[1]])
        for item in tf.gather(embeddings, ids):
            state = _absorb(weights, state, item)
        return tf.math.top_k(tf.matmul(state, embeddings, transpose_b=True), BEST)

    return lambda: recommend(table.lookup(history))
