"""Lowers slices whose bounds are only known at run time, and slices of padded tensors.

Left to XLA, such a bound either becomes a compile-time constant or is silently clamped.
"""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from graphlift.execution.compiled.arrays import as_index, elements, in_range, overwrite, reshape, take, window
from graphlift.execution.compiled.dataflow import Op, Tensor, dims, filled, ints, known
from graphlift.execution.compiled.loops import difference
from graphlift.execution.compiled.lowering import Handler, Lowering
from graphlift.execution.compiled.values import Padded, Progression, Value, data_of, masked, padded, sizes_of
from graphlift.execution.operations import Uncompilable


@dataclasses.dataclass(frozen=True)
class Span:
    """What a slice keeps of one axis."""

    start: Tensor
    size: Tensor
    is_index: bool = False
    is_reversed: bool = False


def _bound(bound: Tensor, size: Tensor) -> Tensor:
    bound = as_index(bound)
    if (value := known(bound)) is not None:
        return tf.maximum(bound + size, 0) if value < 0 else tf.minimum(bound, size) if value else bound
    return tf.minimum(tf.maximum(tf.where(bound < 0, bound + size, bound), 0), size)


def _index(lowering: Lowering, index: Tensor, size: Tensor) -> Span:
    index = as_index(index)
    index = tf.where(index < 0, index + size, index)
    lowering.require(in_range(index, size))
    return Span(index, ints(1), is_index=True)


def _range(lowering: Lowering, begin: Tensor | None, end: Tensor | None, size: Tensor) -> Span:
    if begin is not None and end is not None and known(begin) is None:
        # x[i : i + n] has a fixed size, unless it is cut short.
        widened = [
            t.op.inputs[0] if t.op.type == "Cast" and t.op.inputs[0].dtype.is_integer else t for t in (end, begin)
        ]
        if (length := difference(*widened)) is not None and 0 < length <= tf.int32.max:
            lowering.require(in_range(as_index(begin), size - (length - 1)))
            return Span(as_index(begin), ints(length))
    start = ints(0) if begin is None else _bound(begin, size)
    if end is None and begin is not None and (skipped := known(begin)) is not None and skipped >= 0:
        start = as_index(begin) if known(size) is None else start
    stop = size if end is None else _bound(end, size)
    return Span(start, stop if known(start) == 0 else tf.maximum(stop - start, 0))


def _parse(
    lowering: Lowering, op: Op, sizes: Sequence[Tensor], begin: Tensor, end: Tensor, strides: Tensor
) -> tuple[list[Span], list[int | None]]:
    """A span for each axis of the input, and for each axis of the result the one it comes from."""
    masks = {name: op.get_attr(f"{name}_mask") for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")}
    entries = list(zip(elements(begin), elements(end), map(known, elements(strides))))
    consuming = sum(not (masks["ellipsis"] | masks["new_axis"]) >> i & 1 for i in range(len(entries)))
    spans: list[Span] = []
    layout: list[int | None] = []

    def keep(span: Span) -> None:
        if not span.is_index:
            layout.append(len(spans))
        spans.append(span)

    for i, (first, last, stride) in enumerate(entries):
        has = {name: mask >> i & 1 for name, mask in masks.items()}
        if has["ellipsis"]:
            for size in sizes[len(spans) :][: len(sizes) - consuming]:
                keep(Span(ints(0), size))
        elif has["new_axis"]:
            layout.append(None)
        elif stride == -1 and has["begin"] and has["end"] and not has["shrink_axis"]:
            keep(Span(ints(0), sizes[len(spans)], is_reversed=True))
        elif stride != 1:
            raise Uncompilable("it has a step, and bounds or a shape that depend on the data")
        elif has["shrink_axis"]:
            keep(_index(lowering, first, sizes[len(spans)]))
        else:
            keep(_range(lowering, None if has["begin"] else first, None if has["end"] else last, sizes[len(spans)]))
    for size in sizes[len(spans) :]:
        keep(Span(ints(0), size))
    return spans, layout


def _cut(data: Tensor, spans: Sequence[Span]) -> Tensor:
    # Indices first, since they leave the least to copy.
    for axis, span in sorted(enumerate(spans), key=lambda item: not item[1].is_index):
        shape, start, size = dims(data), known(span.start), known(span.size)
        if span.is_reversed:
            data = take(data, tf.maximum(span.size - 1 - tf.range(shape[axis]), 0), axis)
        elif start is not None:
            start = min(int(start), shape[axis])
            shape[axis] = shape[axis] - start if size is None else int(size)
            data = tf.slice(data, [start * (a == axis) for a in range(len(shape))], shape)
        elif span.is_index:
            shape[axis] = 1
            data = reshape(take(data, span.start, axis), shape)
        elif size is not None:
            shape[axis] = int(size)
            data = window(data, [span.start if a == axis else ints(0) for a in range(len(shape))], shape)
        else:
            data = take(data, span.start + tf.range(shape[axis]), axis)
    return data


def _has_steps(strides: Tensor) -> bool:
    return (steps := known(strides)) is None or bool((steps != 1).any())


def _strided_slice(lowering: Lowering, op: Op, value: Value, *bounds: Tensor) -> Value:
    if isinstance(value, Progression):
        index = _index(lowering, elements(bounds[0])[0], value.size).start
        return value.start + value.step * tf.cast(index, value.step.dtype)
    if _has_steps(bounds[2]) and not isinstance(value, Padded) and all(known(t) is not None for t in bounds):
        return lowering.dense(op, value, *bounds)
    spans, layout = _parse(lowering, op, sizes_of(value), *bounds)
    data = _cut(data_of(value), spans)
    data = reshape(data, [1 if axis is None else data.shape[axis] for axis in layout])
    return padded(data, [1 if axis is None else spans[axis].size for axis in layout])


def _strided_slice_gradient(lowering: Lowering, op: Op, shape: Tensor, *inputs: Value) -> Value:
    *bounds, gradient = inputs
    if known(shape) is None:
        raise Uncompilable("the shape of its result depends on the data")
    if all(known(tensor) is not None for tensor in bounds):
        return lowering.dense(op, shape, *inputs)
    spans, layout = _parse(lowering, op, [ints(n) for n in known(shape).tolist()], *bounds)
    if any(span.is_reversed or (known(span.size) is None and known(span.start) is None) for span in spans):
        raise Uncompilable("the start and size of its slice both depend on the data")
    part = masked(gradient, 0)
    part = reshape(part, [part.shape[layout.index(axis)] if axis in layout else 1 for axis in range(len(spans))])
    return overwrite(filled(known(shape).tolist(), 0, part.dtype), part, [span.start for span in spans])


def _slice(lowering: Lowering, op: Op, value: Value, begin: Tensor, wanted: Tensor) -> Value:
    spans = []
    for start, size, whole in zip(elements(begin), elements(wanted), sizes_of(value), strict=True):
        start, size = as_index(start), as_index(size)
        size = whole - start if known(size) == -1 else size
        lowering.require(in_range(start, whole + 1) & in_range(size, whole - start + 1))
        spans.append(Span(start, size))
    return padded(_cut(data_of(value), spans), [span.size for span in spans])


SLICES: dict[str, Handler] = {
    "StridedSlice": _strided_slice,
    "StridedSliceGrad": _strided_slice_gradient,
    "Slice": _slice,
}
