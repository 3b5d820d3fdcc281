"""`x.shape` where the graph leaves a dimension open. Eager code sees a number there, never None."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from graphlift.operators.logic import not_
from graphlift.operators.tensors import PackedTuple
from graphlift.staging.context import current
from graphlift.staging.effects import evaluate
from graphlift.staging.values import SMALL, Host, Number, Staged, is_dynamic, is_tensor


class Shape(PackedTuple):
    """A `tf.TensorShape` with staged dimensions."""

    @classmethod
    def of(cls, sizes: Iterable[Any]) -> Any:
        sizes = tuple(sizes)
        return Shape(sizes) if any(isinstance(size, Staged | tf.Tensor) for size in sizes) else tf.TensorShape(sizes)

    @property
    def rank(self) -> int:
        return len(self)

    ndims = rank

    def as_list(self) -> list[Any]:
        return list(self)

    def num_elements(self) -> Any:
        return functools.reduce(operator.mul, self, 1)

    def is_fully_defined(self) -> bool:
        return True

    def __getattr__(self, name: str) -> Any:
        """The rest of a shape's methods need its sizes as Python has them."""
        return getattr(tf.TensorShape(list(map(int, self))) if hasattr(tf.TensorShape, name) else (), name)

    def concatenate(self, other: Any) -> "Shape":
        return Shape((*self, *other))

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return self.of(found) if isinstance(key, slice) else found

    def __add__(self, other: Any) -> "Shape":
        return self.concatenate(other)

    def __radd__(self, other: Any) -> "Shape":
        return Shape((*other, *self))

    def __eq__(self, other: Any) -> Any:
        return isinstance(other, list | tuple | tf.TensorShape) and super().__eq__(tuple(other))

    def __ne__(self, other: Any) -> Any:
        return not_(self == other)

    __hash__ = PackedTuple.__hash__


def shape_of(value: Any) -> Any:
    if isinstance(value, Host):
        outside = current().outside
        sizes = outside.hosts.compute(getattr, (value, "shape"), {})
        settled = outside.inputs.settled(f"{value.name}.shape", value.value.shape)
        return tuple(size if fixed is None else size.concrete() for size, fixed in zip(sizes, settled))
    shape = value.shape
    if not isinstance(shape, tf.TensorShape) or shape.is_fully_defined() or not is_dynamic(value):
        return shape
    if shape.rank is None:
        return evaluate(current(), getattr, (value, "shape"), {}, [tf.TensorShape([1])])
    if not is_tensor(value):
        # A ragged dimension is None in eager code too.
        return shape if shape[0] is not None else Shape([Number(value.nrows(tf.int32), SMALL), *shape[1:]])
    sizes = tf.shape(value)
    return Shape(Number(sizes[axis], SMALL) if size is None else size for axis, size in enumerate(shape))
