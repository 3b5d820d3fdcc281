"""Rows for operations that take indices. XLA clamps or drops one that is out of range, where eager raises."""

import tensorflow as tf

from graphlift.execution.operations.rows import Op, Rule, Tensor, below, checked, constant


def _gathers_inside(op: Op, params: Tensor, indices: Tensor, axis: Tensor) -> Tensor | None:
    return below(indices, params.shape[int(constant(axis, "axis"))])


def _points_inside(op: Op, tensor: Tensor, indices: Tensor, updates: Tensor | None = None) -> Tensor | None:
    return below(indices, tensor.shape.as_list()[: indices.shape[-1]])


def _scatters_inside(op: Op, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor | None:
    return below(indices, constant(shape, "shape")[: indices.shape[-1]].tolist())


def _segments_exist(op: Op, data: Tensor, ids: Tensor, count: Tensor) -> Tensor | None:
    """Both drop the rows whose id is negative."""
    return ids < tf.cast(count, ids.dtype)


SCATTERS = [f"TensorScatter{name}" for name in ("Update", "Add", "Sub")]

ROWS: dict[str, Rule] = {
    "GatherV2": checked(_gathers_inside),
    **dict.fromkeys(["GatherNd", *SCATTERS], checked(_points_inside)),
    "ScatterNd": checked(_scatters_inside),
    **dict.fromkeys(["UnsortedSegmentSum", "UnsortedSegmentProd"], checked(_segments_exist)),
}
