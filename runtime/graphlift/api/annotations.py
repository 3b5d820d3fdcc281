"""Reading jaxtyping annotations as rules for tensors. jaxtyping itself is never imported."""

import contextlib
import sys
import types
import typing
from typing import Any

import tensorflow as tf

from graphlift.api.signatures import Dense

# A list gets the first dtype of its annotation that can hold it.
_DTYPES = "float32 int32 bool float64 int64 complex64 complex128 float16 bfloat16 int16 int8 uint32 uint64 uint16 uint8"


def rule_of(annotation: Any, namespace: dict[str, Any]) -> Dense | None:
    """The rule for `Float32[tf.Tensor, "batch 784"]` or `... | None`. Any other annotation gives none."""
    if "jaxtyping" not in sys.modules:
        return None
    if isinstance(annotation, str):
        with contextlib.suppress(Exception):  # It may name what only a type checker imports.
            annotation = eval(annotation, namespace)
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    options = typing.get_args(annotation) if is_union else (annotation,)
    typed, *others = [option for option in options if option is not types.NoneType] or [None]
    if others or getattr(typed, "array_type", None) is not tf.Tensor:
        return None
    names = _DTYPES.split()
    names = [name for name in names if name in typed.dtypes] if isinstance(typed.dtypes, tuple) else [*names, "string"]
    dimensions, run_at = list(map(_dimension, typed.dims)), typed.index_variadic
    run_name: Any = None if run_at is None else dimensions.pop(run_at)
    return Dense(tuple(map(tf.as_dtype, names)), tuple(dimensions), run_at, run_name, is_union) if names else None


def _dimension(dimension: Any) -> int | str | None:
    """Broadcastable and computed dimensions take any size."""
    if getattr(dimension, "broadcastable", False):
        return None
    return getattr(dimension, "size", getattr(dimension, "name", None))
