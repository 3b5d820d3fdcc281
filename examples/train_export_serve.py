"""Train a small classifier, export it as a SavedModel, and serve it from there."""

import tempfile

import graphlift
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.layers.Dense(16, "relu"), keras.layers.Dense(2)])
optimizer = keras.optimizers.Adam(0.05)
loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


@graphlift.function
def train_step(points, labels):
    with tf.GradientTape() as tape:
        loss = loss_of(labels, model(points))
    optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
    return loss


@graphlift.function(input_signature=[tf.TensorSpec([None, 2])])
def classify(points):
    return {"label": tf.argmax(model(points), axis=1)}


def main():
    points = np.random.default_rng(0).normal(size=(256, 2)).astype("float32")
    labels = (points[:, 0] * points[:, 1] > 0).astype("int32")
    for _ in range(100):
        train_step(tf.constant(points), tf.constant(labels))
    with tempfile.TemporaryDirectory() as folder:
        graphlift.save({"classify": classify}, folder)
        served = graphlift.load(folder)["classify"]
        print(f"served accuracy: {np.mean(served(points=points)['label'].numpy() == labels):.2f}")


if __name__ == "__main__":
    main()
