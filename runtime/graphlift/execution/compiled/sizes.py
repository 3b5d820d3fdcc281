"""Learns from the plain tier how much room the lists and growing tensors of a trace need."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.copies import Copy
from graphlift.execution.compiled.dataflow import Op, Tensor
from graphlift.execution.compiled.source import Graph, Source
from graphlift.execution.operations import Uncompilable
from graphlift.execution.plain import PlainFunction
from graphlift.tf_private import compiling

GROWING_LISTS = {"TensorListPushBack", "TensorListSetItem", "TensorListReserve", "TensorListResize"}
GROWING_TENSORS = {"ConcatV2", "Range", "Fill", "BroadcastTo", "Tile", "Pad", "PadV2"}
MOST_AXES = 8
GUESS = 16
# Unused room costs time on every call, so there is none until a size has been seen to grow.
HEADROOM = 1.0, 1.25, 2.0, 4.0


class Unobserved(Exception):
    """The compiler needs a size, and no run has been watched yet."""


def grows(tensor: Tensor) -> bool:
    kind = tensor.op.type
    return kind in GROWING_LISTS or (kind in GROWING_TENSORS and not tensor.shape.is_fully_defined())


class Sizes:
    """The largest sizes seen for some tensors of a trace, and capacities that only ever grow."""

    def __init__(self, source: Source, is_watched: Callable[[Tensor], bool], may_guess: bool) -> None:
        self._source = source
        self._sites = {id(tensor): i for i, tensor in enumerate(filter(is_watched, source.tensors()))}
        self._largest = np.zeros((len(self._sites), MOST_AXES), np.int32)
        self._capacities = self._largest + (GUESS if may_guess else 0)
        self._asked = np.zeros(self._largest.shape, bool)
        self._is_known, self._shortages = may_guess, 0
        self._watched: PlainFunction | None = None
        self._record: Any = None

    @property
    def matter(self) -> bool:
        return bool(self._asked.any())

    def _site(self, tensor: Tensor, axis: int) -> int:
        if id(tensor) not in self._sites or axis >= MOST_AXES:
            raise Uncompilable("nothing is known about the size of its result")
        with tf.init_scope():
            self._prepare()
        if not self._is_known:
            raise Unobserved
        return self._sites[id(tensor)]

    def capacity(self, op: Op, axis: int) -> int:
        """Room for one axis of an operation's result, or for the items of its list."""
        tensor = op.outputs[0]
        if tensor.shape.rank and tensor.shape[axis] is not None:
            return int(tensor.shape[axis])
        site = self._site(tensor, axis)
        self._asked[site, axis] = True
        return max(1, int(self._capacities[site, axis]))

    def largest(self, tensor: Tensor) -> list[int]:
        rank = tensor.shape.rank
        return self._largest[self._site(tensor, rank - 1), :rank].tolist()  # type: ignore[no-any-return]

    def _prepare(self) -> None:
        """Make the copy of the graph that `watch` runs."""
        if self._watched is None:
            name = compiling.unique_name("graphlift_sizes")
            self._record = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=self._largest.shape, shared_name=name)
            tf.raw_ops.AssignVariableOp(resource=self._record, value=self._largest)
            self._watched = PlainFunction(_Watching(self._source, self._source.graph, self._sites, name).make())

    def watch(self, inputs: list[Any]) -> Sequence[Any]:
        """Run on the plain tier, noting the largest size at each site."""
        assert self._watched is not None
        return self._watched.run([*inputs, *self._source.graph.external_captures])

    def learn(self) -> bool:
        """Make room for all that was seen. Returns whether a capacity in use was too small."""
        seen = self._largest = tf.raw_ops.ReadVariableOp(resource=self._record, dtype=tf.int32).numpy()
        is_short = bool(((seen > self._capacities) & self._asked).any())
        if is_short or not self._is_known:
            self._shortages += is_short
            headroom = HEADROOM[min(self._shortages, len(HEADROOM) - 1)]
            self._capacities = np.maximum(self._capacities, np.ceil(seen * headroom).astype(np.int64))
        self._is_known = True
        return is_short

    def close(self) -> None:
        if self._watched is not None:
            self._watched.close()
            with tf.init_scope():
                tf.raw_ops.DestroyResourceOp(resource=self._record)
            self._watched = None


class _Watching(Copy):
    """Each site records its size in a variable that it finds by name, so no graph needs a new input."""

    def __init__(self, source: Source, original: Graph, sites: dict[int, int], name: str) -> None:
        super().__init__(source, original)
        self._sites, self._name = sites, name

    def changes(self, op: Op) -> bool:
        return any(id(t) in self._sites for graph in self.source.called[op] for t in self.source.tensors(graph))

    def nested(self, original: Graph) -> Copy:
        return _Watching(self.source, original, self._sites, self._name)

    def fill(self, ops: Sequence[Op]) -> None:
        super().fill(ops)
        if here := [t for op in self.source.ops[self.original] for t in op.outputs if id(t) in self._sites]:
            shape = len(self._sites), MOST_AXES
            record = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=shape, shared_name=self._name)
            sizes = tf.stack([_sizes_of(tensor) for tensor in self.new(here)])
            rows = [self._sites[id(tensor)] for tensor in here]
            self.graph.control_outputs.append(
                tf.raw_ops.ResourceScatterMax(resource=record, indices=rows, updates=sizes)
            )


def _sizes_of(tensor: Tensor) -> Tensor:
    if tensor.dtype == tf.variant:
        return tf.fill([MOST_AXES], tf.raw_ops.TensorListLength(input_handle=tensor))
    return tf.concat([tf.shape(tensor), tf.zeros([MOST_AXES], tf.int32)], 0)[:MOST_AXES]
