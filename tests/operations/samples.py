"""Edge values, and ordinary ones."""

import numpy as np
import tensorflow as tf

NAN, INF = float("nan"), float("inf")
f16, f32, f64, i32, i64, bf16 = np.float16, np.float32, np.float64, np.int32, np.int64, tf.bfloat16.as_numpy_dtype

EMPTY = np.zeros([0, 3], f32)
# One row for each kind of trouble.
ROWS = f32([[1, 3, 2, 3], [1, 3, 2, NAN], [NAN, 1, 3, 2], [NAN] * 4, [-INF] * 4, [INF, -INF, 0, 1], [-0.0, 0, -0.0, 0]])


def edges(dtype):
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        values = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 7, 31, 32, 40, 64, limits.max]
        return np.array([max(value, limits.min) for value in values], dtype)
    huge = 6e4 if dtype is f16 else 1e30
    return np.array([NAN, INF, -INF, 0, -0.0, 1, -1, 0.5, -0.5, 2.5, -1.5, 3, 6, 41, -100, 1e-3, huge, -huge]).astype(
        dtype
    )


def pairs(first, second=None):
    """Every element of one array beside every element of another."""
    return [grid.ravel() for grid in np.meshgrid(first, first if second is None else second, indexing="ij")]


def normal(*shape, dtype=f32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def spiked(*shape, spikes=(NAN, INF, -INF, -0.0)):
    """Ordinary numbers, with a few edge values spread among them."""
    array = normal(*shape)
    array.flat[np.linspace(1, array.size - 2, len(spikes)).astype(int)] = spikes
    return array
