"""Recover a pendulum's gravity and friction by differentiating through an ODE solver that picks its own steps."""

import graphlift
import numpy as np
import tensorflow as tf


def solve(slope, state, duration, tolerance=1e-5):
    """The state after `duration` and the number of steps taken, by the Bogacki-Shampine 3(2) method."""
    time, size, steps = 0.0, 0.1, 0
    while time < duration:
        size = min(size, duration - time)
        k1 = slope(state)
        k2 = slope(state + size / 2 * k1)
        k3 = slope(state + size * 3 / 4 * k2)
        proposal = state + size * (2 * k1 + 3 * k2 + 4 * k3) / 9
        error = size * (-5 * k1 + 6 * k2 + 8 * k3 - 9 * slope(proposal)) / 72
        # The gradient is that of the solution, not of the choice of steps.
        excess = tf.stop_gradient(tf.norm(error)) / tolerance
        if excess <= 1:
            state = proposal
            time += size
            steps += 1
        size *= tf.clip_by_value(0.9 * excess ** (-1 / 3), 0.2, 5.0)
    return state, steps


def swing(parameters):
    """The angle and speed of a pendulum, two seconds after it is let go."""
    gravity, friction = tf.unstack(parameters)

    def slope(state):
        angle, speed = tf.unstack(state)
        return tf.stack([speed, -gravity * tf.sin(angle) - friction * speed])

    return solve(slope, tf.constant([1.0, 0.0], tf.float64), duration=2.0)


@graphlift.function
def swing_with_gradients(parameters):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(parameters)
        state, steps = swing(parameters)
        angle, speed = tf.unstack(state)
    return state, tf.stack([tape.gradient(angle, parameters), tape.gradient(speed, parameters)]), steps


def main():
    truth, guess = tf.constant([9.81, 0.4], tf.float64), tf.constant([9.0, 0.2], tf.float64)
    observed, _ = swing(truth)

    for ours, eager in zip(swing_with_gradients(guess), swing_with_gradients.python_function(guess)):
        np.testing.assert_allclose(ours, eager, rtol=1e-6)
    print("the state, gradients and step count match eager")

    # Newton's method.
    for _ in range(6):
        state, jacobian, steps = swing_with_gradients(guess)
        miss = state - observed
        print(f"gravity {guess[0]:.4f}  friction {guess[1]:.4f}  miss {tf.norm(miss):.1e}  solver steps {int(steps)}")
        guess -= np.linalg.solve(jacobian, miss)
    np.testing.assert_allclose(guess, truth, rtol=1e-4)


if __name__ == "__main__":
    main()
