"""Short descriptions of values, for saying why a trace was made. None of the user's code runs for them."""

import enum
import functools
import reprlib
import types
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.staging.values import MISSING


class Description(str):
    """Text, with the traits by which two values of one kind may differ."""

    kind: str
    traits: dict[str, str]

    def __new__(cls, text: str, kind: str = "", **traits: object) -> "Description":
        made = super().__new__(cls, text)
        made.kind, made.traits = kind, {name: str(trait) for name, trait in traits.items()}
        return made


def tensor_type(dtype: Any, shape: Any) -> str:
    """Such as `float32[?,784]`, which is also how `graphlift graph` takes it."""
    if getattr(shape, "rank", 0) is None:
        return f"{dtype.name}[...]"
    return f"{dtype.name}[{','.join('?' if size is None else str(size) for size in shape)}]"


def _shaped(kind: str) -> Callable[[Any], Description]:
    def rule(value: Any) -> Description:
        text = f"{kind} {tensor_type(value.dtype, value.shape)}".lstrip()
        return Description(text, f"{kind} tensor", dtype=value.dtype.name, shape=value.shape)

    return rule


def _sized(value: Any) -> Description:
    kind = type(value).__name__
    return Description(f"a {kind} of {len(value)}", kind, length=len(value))


def _mapping(value: dict[Any, Any]) -> Description:
    keys = [describe(key) if index < 6 else "..." for index, key in zip(range(7), dict.keys(value))]
    return Description(f"a dict of {len(value)}", "dict", keys=f"[{', '.join(keys)}]")


def _text(spell: Callable[[Any], str]) -> Callable[[Any], Description]:
    return lambda value: Description(spell(value))


_RULES: list[tuple[Any, Callable[[Any], Description]]] = [
    (type(MISSING), _text(lambda _: "absent")),
    (enum.Enum, _text(lambda member: f"{type(member).__name__}.{member.name}")),
    (tf.Variable, _text(lambda v: f"variable {v.name.removesuffix(':0')!r} {tensor_type(v.dtype, v.shape)}")),
    (tf.Tensor | tf.TensorSpec, _shaped("")),
    (tf.RaggedTensor | tf.RaggedTensorSpec, _shaped("ragged")),
    (tf.SparseTensor | tf.SparseTensorSpec, _shaped("sparse")),
    (np.ndarray, _shaped("array")),
    (np.generic, _text(lambda scalar: f"{scalar.dtype.name}({scalar})")),
    (int, _text(lambda number: repr(number) if number.bit_length() < 128 else "a very large int")),
    (str | bytes | float | complex | None | tf.DType | tf.TensorShape | range, _text(reprlib.repr)),
    (dict, _mapping),
    (list | tuple | set | frozenset | deque, _sized),
    (type | types.FunctionType | types.BuiltinFunctionType, _text(lambda named: named.__qualname__)),
    (types.ModuleType, _text(lambda module: module.__name__)),
    (object, _text(lambda value: f"<{type(value).__name__}>")),
]


@functools.lru_cache(maxsize=1024)
def _rule_of(kind: type) -> Callable[[Any], Description]:
    return next(rule for kinds, rule in _RULES if issubclass(kind, kinds))


def describe(value: Any) -> Description:
    kind: type = type(value)
    return _rule_of(kind)(value)


def describe_change(name: str, was: str, found: Any) -> str:
    now = describe(found)
    if isinstance(was, Description) and was.kind == now.kind:
        for trait, before in was.traits.items():
            if now.traits[trait] != before:
                return f"`{name}` has {trait} {now.traits[trait]}, was {before}"
    if now == was:
        return f"`{name}` has other contents" if now.kind else f"`{name}` is another object ({now})"
    return f"`{name}` changed from {was} to {now}"
