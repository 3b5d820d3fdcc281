"""Rounding open dimensions up, so that one compiled program serves many shapes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from graphlift.tf_private.compiling import HOST, from_numpy, to_numpy

# Sizes round up to a multiple of the first, and from there on to one of so many steps for each doubling.
SMALLEST_STEP, STEPS_PER_DOUBLING = 16, 4

Shape = tuple[int, ...]


def _rounded(size: int) -> int:
    step = max(SMALLEST_STEP, (1 << max(size - 1, 1).bit_length() - 1) // STEPS_PER_DOUBLING)
    return max(step, -(-size // step) * step)


class Room(NamedTuple):
    """The space for one input."""

    position: int
    shape: Shape
    open_axes: tuple[int, ...]

    @classmethod
    def around(cls, position: int, declared: Any, actual: Shape) -> "Room":
        shape = tuple(_rounded(size) if fixed is None else size for fixed, size in zip(declared, actual))
        return cls(position, shape, tuple(axis for axis, fixed in enumerate(declared) if fixed is None))


Bucket = tuple[Room, ...]


def pad(bucket: Bucket, arguments: Sequence[Any]) -> list[Any]:
    """The arguments in the corners of their rooms, and after them a vector of the sizes of all open axes."""
    padded, sizes = list(arguments), []
    for room in bucket:
        array = to_numpy(padded[room.position])
        if array.shape != room.shape:
            block = np.zeros(room.shape, array.dtype)
            block[tuple(map(slice, array.shape))] = array
            padded[room.position] = from_numpy(block, HOST)
        sizes += [array.shape[axis] for axis in room.open_axes]
    return [*padded, from_numpy(np.array(sizes, np.int32), HOST)]
