"""Train a Keras network on handwritten digits in a custom loop, with a progress bar and a plot of the loss.

    python examples/train_digits.py [--epochs 10] [--plot loss.png]

Needs the `examples` extra. The images ship with scikit-learn. They are from "Optical Recognition of Handwritten Digits"
by E. Alpaydin and C. Kaynak, in the UCI Machine Learning Repository.
"""

import argparse

import graphlift
import keras
import numpy as np
import tensorflow as tf
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

BATCH, LARGEST_NORM = 64, 1.0


class Trainer:
    def __init__(self):
        keras.utils.set_random_seed(0)
        # The weights and the optimizer's slots are created by the first step.
        self.model = keras.Sequential([keras.layers.Dense(64, "relu"), keras.layers.Dense(10)])
        self.optimizer = keras.optimizers.Adam(0.01)
        self.loss_of = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        self.losses = []
        self.clipped_steps = 0

    def step(self, images, labels):
        with tf.GradientTape() as tape:
            loss = self.loss_of(labels, self.model(images, training=True))
        gradients = tape.gradient(loss, self.model.trainable_weights)
        norm = tf.linalg.global_norm(gradients)
        if norm > LARGEST_NORM:
            gradients = [gradient * LARGEST_NORM / norm for gradient in gradients]
            self.clipped_steps += 1
        self.optimizer.apply(gradients, self.model.trainable_weights)
        self.losses.append(loss)
        return loss


def plot(losses, eager_losses, path):
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(losses, label="graphlift")
    axes.plot(eager_losses, "k.", markersize=3, label="eager, first epoch")
    axes.set(xlabel="step", ylabel="training loss", yscale="log")
    axes.legend()
    figure.savefig(path, dpi=150)


def main():
    parser = argparse.ArgumentParser(description="Train a Keras network on handwritten digits.")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--plot", default="loss.png", help="where to write the plot of the loss")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be at least 1")

    pixels, digits = load_digits(return_X_y=True)
    images, test_images, labels, test_labels = train_test_split(np.float32(pixels / 16), digits, random_state=0)
    batches = tf.data.Dataset.from_tensor_slices((images, labels)).batch(BATCH, drop_remainder=True)

    trainer = Trainer()
    step = graphlift.function(trainer.step)
    progress = keras.utils.Progbar(options.epochs * len(batches), stateful_metrics=["loss"])
    for batch in batches.repeat(options.epochs):
        progress.add(1, [("loss", float(step(*batch)))])
    guesses = np.argmax(trainer.model(test_images), axis=1)
    print(f"clipped {trainer.clipped_steps} of {len(trainer.losses)} steps")
    print(f"test accuracy: {np.mean(guesses == test_labels):.3f}")

    eager = Trainer()
    for batch in batches:
        eager.step(*batch)
    np.testing.assert_allclose(trainer.losses[: len(batches)], eager.losses, rtol=1e-3)
    print(f"the first {len(batches)} losses match eager")

    plot(np.array(trainer.losses), np.array(eager.losses), options.plot)
    print(f"wrote {options.plot}")


if __name__ == "__main__":
    main()
