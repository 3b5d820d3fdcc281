"""Rows for max pooling. XLA's own gradient is slow, and gives a tie to another pixel than eager does."""

import itertools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import (
    Inputs,
    Op,
    Require,
    Rule,
    Tensor,
    Uncompilable,
    checked,
    scalar,
    widened,
)

LARGEST_WINDOW = 64


class Windows(NamedTuple):
    """The windows of a pooling. Each pair is for height and width."""

    size: list[int]
    strides: list[int]
    # The padding before the first row and column.
    before: list[int]
    # For each position within a window, row by row, that pixel of every window.
    pixels: list[Tensor]

    @staticmethod
    def of(op: Op, images: Tensor) -> "Windows":
        size, strides, padding = map(op.get_attr, ("ksize", "strides", "padding"))
        if op.get_attr("data_format") != b"NHWC" or size[::3] + strides[::3] != [1] * 4 or padding == b"EXPLICIT":
            raise Uncompilable("it pools across channels or with explicit padding")
        if not images.dtype.is_floating or size[1] * size[2] > LARGEST_WINDOW or 0 in images.shape:
            raise Uncompilable("its window is large, or its images are empty or not floats")
        size, strides, sides = size[1:3], strides[1:3], images.shape[1:3]
        counts = [(n - (k if padding == b"VALID" else 1)) // s + 1 for n, k, s in zip(sides, size, strides)]
        spans = [(count - 1) * s + 1 for count, s in zip(counts, strides)]
        missing = [max(0, span + k - 1 - n) for span, k, n in zip(spans, size, sides)]
        if any(missing):
            edges = [[0, 0], *([n // 2, n - n // 2] for n in missing), [0, 0]]
            images = tf.pad(images, edges, constant_values=scalar(-np.inf, images))
        pixels = [
            images[:, i : i + spans[0] : strides[0], j : j + spans[1] : strides[1]]
            for i, j in itertools.product(*map(range, size))
        ]
        return Windows(size, strides, [n // 2 for n in missing], pixels)


def _placed(cells: Tensor, offsets: list[int], images: Tensor) -> Tensor:
    """Lay out `cells`, one block of pixels for each window, on images that start at minus `offsets`."""
    batch, rows, tall, columns, wide, channels = cells.shape
    flat = tf.reshape(cells, [batch, rows * tall, columns * wide, channels])
    (top, left), (height, width) = (max(0, -offset) for offset in offsets), images.shape[1:3]
    edges = [
        [max(0, offset), max(0, n - have - offset)]
        for offset, n, have in zip(offsets, (height, width), flat.shape[1:3])
    ]
    return tf.pad(flat, [[0, 0], *edges, [0, 0]])[:, top : top + height, left : left + width]


def _is_finite(op: Op, images: Tensor) -> Tensor | None:
    """Eager's maximum skips NaN and minus infinity, and its gradient does not. A layer and its gradient share this."""
    return tf.math.is_finite(tf.reduce_sum(widened(images))) if images.dtype.is_floating else None


def _max_pool_gradient(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    images, pooled, gradient = inputs
    windows = Windows.of(op, images)
    require(_is_finite(op, images))
    winner = tf.fill(pooled.shape, len(windows.pixels) - 1)
    for position in reversed(range(len(windows.pixels) - 1)):
        winner = tf.where(tf.equal(windows.pixels[position], pooled), position, winner)
    winner, gradient = (tensor[:, :, None, :, None] for tensor in (winner, gradient))
    # Cut into blocks as large as the strides, the windows no longer overlap.
    (tall, wide), (down, across) = windows.size, windows.strides
    positions = np.pad(np.arange(tall * wide).reshape(tall, wide), [[0, down], [0, across]], constant_values=-1)
    parts = []
    for i, j in itertools.product(range(0, tall, down), range(0, wide, across)):
        block = tf.constant(positions[i : i + down, None, j : j + across, None], tf.int32)
        cells = tf.where(tf.equal(winner, block), gradient, scalar(0, gradient))
        parts.append(_placed(cells, [i - windows.before[0], j - windows.before[1]], images))
    return [tf.add_n(parts)]


ROWS: dict[str, Rule] = {
    **dict.fromkeys(["MaxPool", "MaxPool3D"], checked(_is_finite)),
    "MaxPoolGrad": _max_pool_gradient,
}
