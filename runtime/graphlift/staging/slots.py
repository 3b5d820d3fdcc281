"""Slots: the tensors through which values leave a branch, go round a loop or sit in a list."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

Leaf = Any
"""What goes into a slot: a tensor, a Python number, or None where the slot is never read."""

SCALAR = tf.TensorShape([])


@dataclass(frozen=True)
class Slot:
    dtype: tf.DType
    shape: tf.TensorShape = SCALAR
    item: "Slot | None" = None
    """The slot of each item, when this one holds a tensor list."""

    def tensor(self, leaf: Leaf) -> tf.Tensor:
        if leaf is None:
            blank = self._blank()
            # The compiled tier lets a filler take whatever shape the slot's real values have.
            getattr(blank.graph, "fillers", set()).add(blank.op.name)
            return blank
        if not isinstance(leaf, tf.Tensor):
            return tf.constant(leaf, self.dtype)
        return leaf if leaf.dtype == self.dtype else tf.cast(leaf, self.dtype)

    def placeholder(self, name: str | None = None) -> tf.Tensor:
        with tf.control_dependencies(None):
            return tf.raw_ops.Placeholder(dtype=self.dtype, shape=self.shape, name=name)

    def shape_tensor(self) -> Any:
        """The shape as tensor list operations take it."""
        return -1 if self.shape.rank is None else np.array([-1 if n is None else n for n in self.shape], np.int32)

    def _blank(self) -> tf.Tensor:
        if self.dtype == tf.variant:
            item = self.item or Slot(tf.float32, tf.TensorShape(None))
            # Later items may have another shape, so the list does not fix one.
            return tf.raw_ops.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=item.dtype)
        if self.dtype == tf.resource:
            return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[])
        return tf.zeros([n or 0 for n in self.shape] if self.shape.rank else [], self.dtype)


FLAG, INDEX = Slot(tf.bool), Slot(tf.int32)


def is_cheap_to_select(slot: Slot) -> bool:
    """A select copies its result, and an If only passes it on."""
    size = slot.shape.num_elements()
    return size is not None and size <= 1024 and slot.dtype.is_numpy_compatible


def select(test: tf.Tensor, slot: Slot, a: Leaf, b: Leaf) -> Leaf:
    """`a if test else b`, for leaves that both exist already."""
    if a is None or b is None:
        return b if a is None else a
    if a is b or (not isinstance(a, tf.Tensor) and not isinstance(b, tf.Tensor) and repr(a) == repr(b)):
        return a
    if isinstance(a, bool) and isinstance(b, bool):
        return test if a else tf.logical_not(test)
    a, b = slot.tensor(a), slot.tensor(b)
    if not is_cheap_to_select(slot):
        return tf.cond(test, lambda: a, lambda: b)
    selected = tf.raw_ops.SelectV2(condition=test, t=a, e=b)
    selected.op.stands_for_a_branch = True
    return selected


def is_branch(op: tf.Operation) -> bool:
    """Whether `op` is one of these selects. Eager code computes with both sides of the user's own."""
    return hasattr(op, "stands_for_a_branch")


def column_of(item: Slot) -> Slot:
    return Slot(tf.variant, SCALAR, item)


def push(column: tf.Tensor | None, item: Slot, leaf: Leaf) -> tf.Tensor:
    # Without the identity, a While's gradient mistakes the list for its own record of that list.
    handle = tf.identity(column_of(item).tensor(column))
    return tf.raw_ops.TensorListPushBack(input_handle=handle, tensor=item.tensor(leaf))


def repeated(item: Slot, leaf: Leaf, count: Leaf) -> tf.Tensor:
    """A column that holds the same leaf `count` times."""
    value = item.tensor(leaf)
    dense = tf.broadcast_to(value, tf.concat([[INDEX.tensor(count)], tf.shape(value)], 0))
    return tf.raw_ops.TensorListFromTensor(tensor=dense, element_shape=-1)


def get_item(column: tf.Tensor, item: Slot, index: Leaf) -> tf.Tensor:
    value = tf.raw_ops.TensorListGetItem(
        input_handle=column, index=index, element_shape=item.shape_tensor(), element_dtype=item.dtype
    )
    value.set_shape(item.shape)
    return value


def stacked(column: tf.Tensor, item: Slot) -> tf.Tensor:
    value = tf.raw_ops.TensorListStack(input_handle=column, element_shape=item.shape_tensor(), element_dtype=item.dtype)
    value.set_shape(tf.TensorShape([None]).concatenate(item.shape))
    return value
