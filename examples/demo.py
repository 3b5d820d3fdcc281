"""Train one small network eagerly, with tf.function and with graphlift, and time the same step under each."""

import time

import graphlift
import numpy as np
import tensorflow as tf

# graphlift compiles a function once it is hot, which takes a few dozen calls.
WARM_UP_STEPS = 100
ROUNDS, STEPS_PER_ROUND = 5, 40


class Network:
    weights = None

    def create_weights(self, inputs, hidden=16):
        first = tf.random.stateless_normal([inputs, hidden], seed=[0, 1])
        return [tf.Variable(first), tf.Variable(tf.zeros([hidden])), tf.Variable(tf.zeros([hidden]))]

    def logits(self, points, weights):
        first, bias, second = weights
        return tf.linalg.matvec(tf.tanh(points @ first + bias), second)

    def loss(self, points, labels, weights):
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, self.logits(points, weights)))

    def moved(self, gradients, rate):
        return [weight - rate * gradient for weight, gradient in zip(self.weights, gradients)]

    def step(self, points, labels):
        """Gradient descent, with the rate halved until the step lowers the loss."""
        if self.weights is None:
            self.weights = self.create_weights(points.shape[1])
        with tf.GradientTape() as tape:
            loss = self.loss(points, labels, self.weights)
        gradients = tape.gradient(loss, self.weights)
        rate = 4.0
        while self.loss(points, labels, self.moved(gradients, rate)) > loss:
            rate /= 2
            if rate < 0.01:
                break
        for weight, value in zip(self.weights, self.moved(gradients, rate)):
            weight.assign(value)
        return loss


def generate_data(count=128):
    """Points in the plane, labelled by whether they lie inside a circle."""
    points = np.random.default_rng(0).normal(size=(count, 2))
    return tf.constant(points, tf.float32), tf.constant(np.hypot(*points.T) < 1.2, tf.float32)


def seconds_for(count, step, data):
    start = time.perf_counter()
    for _ in range(count):
        step(*data).numpy()
    return time.perf_counter() - start


def main():
    data = points, labels = generate_data()
    decorators = {"eager": lambda step: step, "tf.function": tf.function, "graphlift": graphlift.function}
    networks = {name: Network() for name in decorators}
    steps = {name: decorate(networks[name].step) for name, decorate in decorators.items()}
    print(f"graphlift converts Network.step to:\n\n{graphlift.to_source(Network.step)}")

    warm_up = {name: seconds_for(WARM_UP_STEPS, step, data) for name, step in steps.items()}
    # Taking turns spreads any other load on the machine over all three.
    rounds = [{name: seconds_for(STEPS_PER_ROUND, step, data) for name, step in steps.items()} for _ in range(ROUNDS)]
    per_step = {name: np.median([seconds[name] for seconds in rounds]) / STEPS_PER_ROUND for name in steps}

    print(f"{'':12}{'loss':>8}{'accuracy':>10}{'warm-up':>10}{'per step':>12}{'speed-up':>10}")
    for name, network in networks.items():
        loss = network.loss(points, labels, network.weights)
        accuracy = np.mean((network.logits(points, network.weights) > 0) == (labels > 0))
        times = f"{warm_up[name]:8.2f} s{1e6 * per_step[name]:9.0f} us{per_step['eager'] / per_step[name]:9.1f}x"
        print(f"{name:12}{loss:8.4f}{accuracy:10.2f}{times}")
    print(f"\nWarm-up is the first {WARM_UP_STEPS} steps, with tracing and compiling.")
    print(f"The time per step is the median of {ROUNDS} later rounds of {STEPS_PER_ROUND} steps.")
    print(f"graphlift ended on its {steps['graphlift'].explain().traces[-1].tier} tier.")


if __name__ == "__main__":
    main()
