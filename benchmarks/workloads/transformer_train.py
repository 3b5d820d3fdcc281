"""An AdamW step of a small causal language model, built from Keras's attention and normalisation layers."""

import keras
import numpy as np
import tensorflow as tf

# batch size, tokens, width
SIZES = {"small": (4, 16, 32), "large": (8, 64, 96)}
VOCAB, BLOCKS, HEADS = 200, 2, 4


def _model(length, width):
    tokens = keras.Input([length], dtype="int32")
    x = keras.layers.Embedding(VOCAB, width)(tokens)
    for _ in range(BLOCKS):
        normed = keras.layers.LayerNormalization()(x)
        x += keras.layers.MultiHeadAttention(HEADS, width // HEADS)(normed, normed, use_causal_mask=True)
        x += keras.layers.Dense(width)(keras.layers.Dense(2 * width, "gelu")(keras.layers.LayerNormalization()(x)))
    return keras.Model(tokens, keras.layers.Dense(VOCAB)(x))


def natural(function, size):
    """Return a callable that takes one step and gives the loss."""
    batch, length, width = SIZES[size]
    keras.utils.set_random_seed(0)
    model, optimizer = _model(length, width), keras.optimizers.AdamW(global_clipnorm=1.0)
    cross_entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    text = tf.constant(np.random.default_rng(0).integers(VOCAB, size=(batch, length + 1)), tf.int32)

    @function
    def step(text):
        with tf.GradientTape() as tape:
            loss = cross_entropy(text[:, 1:], model(text[:, :-1], training=True))
        gradients = [tf.convert_to_tensor(gradient) for gradient in tape.gradient(loss, model.trainable_variables)]
        optimizer.apply(gradients, model.trainable_variables)
        return loss

    return lambda: step(text)


tuned = natural
