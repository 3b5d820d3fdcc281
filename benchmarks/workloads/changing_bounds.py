"""Diffuse heat along a rod, for a different number of steps on every call."""

import itertools

import numpy as np
import tensorflow as tf

# cells, most steps
SIZES = {"small": (128, 200), "large": (8192, 400)}
RATE = 0.2


def _data(size):
    cells, most = SIZES[size]
    rng = np.random.default_rng(0)
    return rng.uniform(size=cells).astype("float32"), rng.permutation(np.arange(most // 2, most, dtype="int32"))


def _setup(size):
    heat, counts = _data(size)
    return tf.constant(heat), itertools.cycle([tf.constant(count) for count in counts])


def _step(heat):
    inner = heat[1:-1] + RATE * (heat[2:] - 2 * heat[1:-1] + heat[:-2])
    return tf.concat([heat[:1], inner, heat[-1:]], 0)


def natural(function, size):
    """Return a callable that diffuses for the next count of steps."""
    heat, counts = _setup(size)

    @function
    def diffuse(heat, steps):
        for _ in range(steps):
            heat = _step(heat)
        return heat

    return lambda: diffuse(heat, next(counts))


def tuned(function, size):
    """A while loop, because XLA compiles `for _ in tf.range(steps)` again for each count."""
    heat, counts = _setup(size)

    @function
    def diffuse(heat, steps):
        done = tf.constant(0)
        while done < steps:
            heat, done = _step(heat), done + 1
        return heat

    return lambda: diffuse(heat, next(counts))


def with_jax(size):
    """The same computation with jax.jit and fori_loop."""
    import jax
    import jax.numpy as jnp

    heat, counts = _data(size)
    heat, counts = jax.device_put(heat), itertools.cycle(jax.device_put(list(counts)))

    def step(_, heat):
        inner = heat[1:-1] + RATE * (heat[2:] - 2 * heat[1:-1] + heat[:-2])
        return jnp.concatenate([heat[:1], inner, heat[-1:]])

    diffuse = jax.jit(lambda heat, steps: jax.lax.fori_loop(0, steps, step, heat))
    return lambda: diffuse(heat, next(counts)).block_until_ready()
