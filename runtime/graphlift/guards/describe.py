"""Short descriptions of values, for saying why a trace was made."""

import reprlib
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.staging.values import MISSING


def describe(value: Any) -> str:
    if value is MISSING:
        return "absent"
    if isinstance(value, tf.Tensor | tf.TensorSpec | np.ndarray):
        return f"{value.dtype.name} {'array' if isinstance(value, np.ndarray) else 'tensor'} of shape {value.shape}"
    if isinstance(value, str | bytes | int | float | complex | None | np.generic | tf.DType | range):
        return reprlib.repr(value)
    if isinstance(value, list | tuple | dict | set):
        return f"{type(value).__name__} of length {len(value)}"
    return str(getattr(value, "__qualname__", None) or f"a {type(value).__name__}")


def describe_change(name: str, was: str, found: Any) -> str:
    return f"`{name}` changed from {was} to {describe(found)}"
