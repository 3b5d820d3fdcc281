"""Arguments with specs where their tensors were."""

import inspect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.guards.describe import describe
from graphlift.staging.structures import leaves, map_leaves
from graphlift.tf_private.tracing import FuncGraph

PLAIN = str, bytes, int, float, type(None), tf.DType, tf.TensorShape
"""The Python values that a SavedModel can store in a signature."""


@dataclass(frozen=True)
class Unsaved:
    """Stands for an object in a remembered signature, which must not keep it alive."""

    text: str

    def __repr__(self) -> str:
        return f"<{self.text}>"


def spec_of(leaf: Any) -> Any:
    """The spec of a tensor or an array. Anything else stands for itself."""
    if isinstance(leaf, np.ndarray | np.generic):
        return tf.TensorSpec(leaf.shape, tf.string if leaf.dtype.kind in "OSU" else leaf.dtype)
    if isinstance(leaf, tf.Tensor):
        return tf.TensorSpec(leaf.shape, leaf.dtype)
    if isinstance(leaf, tf.__internal__.CompositeTensor) and not isinstance(leaf, tf.Variable):
        return tf.type_spec_from_value(leaf)
    return leaf


def is_savable(value: Any) -> bool:
    return all(isinstance(leaf, (tf.TypeSpec, *PLAIN)) for leaf in leaves(value))


def has_specs(value: Any) -> bool:
    return any(isinstance(leaf, tf.TypeSpec) for leaf in leaves(value))


def without_objects(specs: Any) -> Any:
    return map_leaves(lambda leaf: leaf if is_savable(leaf) else Unsaved(describe(leaf)), specs)


def components(value: Any) -> list[Any]:
    """The dense tensors or specs in `value`, in TensorFlow's order."""
    flat = tf.nest.flatten(value, expand_composites=True)
    return [part for part in flat if isinstance(part, tf.Tensor | tf.TensorSpec)]


def placeholders(specs: Any, graph: Any = None) -> Any:
    """`specs` with a symbolic value for each spec. A trace made with them takes any values that fit."""

    def make(part: Any) -> Any:
        return part and tf.compat.v1.placeholder(part.dtype, part.shape)

    def replace(leaf: Any) -> Any:
        return tf.nest.map_structure(make, leaf, expand_composites=True) if isinstance(leaf, tf.TypeSpec) else leaf

    with (graph or FuncGraph("signature")).as_default():
        return map_leaves(replace, specs)


def flat_names(bound: inspect.BoundArguments) -> list[str]:
    """A name for each dense input: its spec's or its parameter's, numbered where they repeat."""
    seen: Counter[str] = Counter()
    names = []
    for parameter, value in by_name(bound):
        for part in components(value):
            name = part.name or parameter
            names.append(f"{name}_{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return names


def by_name(bound: inspect.BoundArguments) -> Iterator[tuple[str, Any]]:
    """The arguments in the order of TensorFlow's inputs, with `*args` and `**kwargs` spread out."""
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            yield from ((f"{name}_{index}", item) for index, item in enumerate(value))
        elif kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD:
            yield name, value
    yield from sorted(bound.kwargs.items())
