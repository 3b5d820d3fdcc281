"""Lloyd's k-means, until no point changes its cluster."""

import numpy as np
import tensorflow as tf

# points, dimensions, clusters
SIZES = {"small": (256, 4, 4), "large": (8192, 16, 16)}
MOST_ROUNDS = 30


def _data(size):
    count, dimensions, clusters = SIZES[size]
    rng = np.random.default_rng(0)
    means = rng.normal(0, 1.5, (clusters, dimensions))
    points = means[rng.integers(clusters, size=count)] + rng.normal(size=(count, dimensions))
    return points, points[:clusters]


def _nearest(points, centres):
    distances = tf.reduce_sum(centres**2, 1) - 2 * tf.matmul(points, centres, transpose_b=True)
    return tf.argmin(distances, 1, tf.int32)


def natural(function, size):
    """Return a callable that gives the centres and each point's cluster."""
    args = [tf.constant(array) for array in _data(size)]

    @function
    def cluster(points, centres):
        labels = _nearest(points, centres)
        for _ in range(MOST_ROUNDS):
            centres = tf.math.unsorted_segment_mean(points, labels, len(centres))
            previous, labels = labels, _nearest(points, centres)
            if tf.reduce_all(labels == previous):
                break
        return centres, labels

    return lambda: cluster(*args)


def tuned(function, size):
    """The loop runs over a tensor range, so that it may break on a tensor."""
    args = [tf.constant(array) for array in _data(size)]

    @function
    def cluster(points, centres):
        labels = _nearest(points, centres)
        for _ in tf.range(MOST_ROUNDS):
            centres = tf.math.unsorted_segment_mean(points, labels, centres.shape[0])
            previous, labels = labels, _nearest(points, centres)
            if tf.reduce_all(labels == previous):
                break
        return centres, labels

    return lambda: cluster(*args)
