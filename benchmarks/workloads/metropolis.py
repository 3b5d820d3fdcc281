"""Run Metropolis chains on a banana-shaped density, with stateless random numbers, keeping every tenth state."""

import tensorflow as tf

# chains, steps
SIZES = {"small": (8, 200), "large": (512, 500)}
THINNING, STRIDE = 10, 0.5


def _log_density(x):
    return -0.5 * (x[:, 0] ** 2 + (x[:, 1] - 0.5 * x[:, 0] ** 2) ** 2)


def _move(x, seed, step):
    # Double precision keeps rounding from flipping an acceptance.
    proposal = x + STRIDE * tf.random.stateless_normal(x.shape, [seed, 2 * step], dtype=tf.float64)
    threshold = tf.random.stateless_uniform(x.shape[:1], [seed, 2 * step + 1], dtype=tf.float64)
    accepted = tf.math.log(threshold) < _log_density(proposal) - _log_density(x)
    return tf.where(accepted[:, None], proposal, x)


def natural(function, size):
    """Return a callable that samples the chains from the origin."""
    chains, steps = SIZES[size]
    args = tf.zeros([chains, 2], tf.float64), tf.constant(7)

    @function
    def sample(x, seed):
        kept = []
        for step in tf.range(steps):
            x = _move(x, seed, step)
            if step % THINNING == 0:
                kept.append(x)
        return tf.stack(kept)

    return lambda: sample(*args)


def tuned(function, size):
    """The list becomes a fixed-size TensorArray. Under XLA the draws differ from eager's."""
    chains, steps = SIZES[size]
    args = tf.zeros([chains, 2], tf.float64), tf.constant(7)

    @function
    def sample(x, seed):
        kept = tf.TensorArray(tf.float64, steps // THINNING, element_shape=x.shape)
        for step in tf.range(steps):
            x = _move(x, seed, step)
            if step % THINNING == 0:
                kept = kept.write(step // THINNING, x)
        return kept.stack()

    return lambda: sample(*args)
