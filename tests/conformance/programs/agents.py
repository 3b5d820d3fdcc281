"""Reinforcement learning, and Python's and NumPy's random numbers beside tensors."""

import collections
import itertools
import random
import types

import keras
import numpy as np
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def grid(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).normal(size=shape), tf.float32)


def dense(units, seed, **options):
    return keras.layers.Dense(units, kernel_initializer=keras.initializers.GlorotUniform(seed), **options)


def case_replay_buffer_sampled_with_python_random(function):
    random.seed(0)
    buffer = collections.deque(maxlen=5)

    @function
    def learn(state, reward):
        buffer.append((state, reward))
        if len(buffer) < 3:
            return None
        states, rewards = zip(*random.sample(buffer, 2))
        return tf.reduce_mean(tf.stack(states)) + sum(rewards)

    return [learn(floats(i, 1), tf.constant(float(i))) for i in range(7)]


def case_advantages_written_into_a_numpy_array(function):
    @function
    def gae(rewards, values, dones):
        out, last = np.zeros(len(rewards), np.float32), 0
        for t in reversed(range(len(rewards))):
            following = 0 if dones[t] else values[t + 1]
            last = rewards[t] + 0.9 * following - values[t] + 0.8 * last
            out[t] = last
        return (out - out.mean()) / (out.std() + 1e-8)

    return gae(floats(1, 0, 2), floats(1, 2, 3, 4), tf.constant([False, True, False]))


def case_target_network_synchronised_with_set_weights(function):
    online, target = dense(2, 0), dense(2, 1)
    online.build((1, 2))
    target.build((1, 2))
    step = tf.Variable(0)

    @function
    def train(x):
        step.assign_add(1)
        online.kernel.assign(online.kernel * 0.9)
        if step % 2 == 0:
            target.set_weights(online.get_weights())
        return target(x)

    return [train(grid(1, 2)) for _ in range(5)]


def case_action_drawn_from_tensor_probabilities(function):
    np.random.seed(0)

    @function
    def f(logits):
        p = tf.nn.softmax(logits).numpy()
        action = np.random.choice(len(p), p=p)
        return action, tf.math.log(p[action])

    return [f(grid(3, seed=i)) for i in range(5)]


def case_tabular_q_learning(function):
    q = np.zeros((3, 2))

    @function
    def learn(s, a, r, t):
        q[s, a] += 0.5 * (r + 0.9 * np.max(q[t]) - q[s, a])
        return np.argmax(q[s])

    return [learn(i % 3, i % 2, float(i), (i + 1) % 3) for i in range(10)], q


def case_indices_shuffled_inside(function):
    np.random.seed(0)
    random.seed(0)

    @function
    def f(x):
        order = np.arange(4)
        np.random.shuffle(order)
        other = list(range(4))
        random.shuffle(other)
        return tf.gather(x, order), tf.gather(x, other)

    return [f(floats(3, 1, 2, 5)) for _ in range(6)]


def case_retrace_does_not_draw_twice(function):
    random.seed(0)
    counter, config = itertools.count(), types.SimpleNamespace(mode="a")

    @function
    def f(x):
        a, n = random.random(), next(counter)
        if config.mode == "b":
            a += random.gauss(0, 1)
        return x * a, n, random.randint(0, 99)

    out = []
    for m in "aabab":
        config.mode = m
        out.append(f(floats(1)))
    return out


def case_seeds_set_inside_for_evaluation(function):
    @function
    def f(x):
        state = np.random.get_state()
        np.random.seed(1)
        random.seed(2)
        y = x * np.random.rand() + random.random()
        np.random.set_state(state)
        return y

    np.random.seed(5)
    return [(f(floats(1)), np.random.rand()) for _ in range(3)]


def case_same_op_seed_twice_with_a_reset(function):
    @function
    def f():
        tf.random.set_seed(1)
        a = tf.random.normal([2])
        tf.random.set_seed(1)
        return tf.reduce_all(a == tf.random.normal([2]))

    return f(), f()


def case_numpy_generator_made_inside_from_a_seed(function):
    @function
    def f(x, seed):
        rng = np.random.default_rng(seed)
        for _ in tf.range(2):
            x = x + rng.normal()
        return x

    return [f(floats(1, 2), s) for s in (0, 0, 1, 2, 3, 4)]
