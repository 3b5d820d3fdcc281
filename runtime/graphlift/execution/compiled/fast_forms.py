"""Equivalents of operations that XLA's CPU backend compiles badly.

They are applied last, because they hide the structure that `batching` looks for.
"""

import functools
import itertools
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled.arrays import reshape
from graphlift.execution.compiled.dataflow import (
    Loop,
    Node,
    Op,
    Tensor,
    dims,
    in_order,
    known,
    operands,
    producer,
    size,
)
from graphlift.execution.operations import Uncompilable
from graphlift.execution.operations.pooling import Windows
from graphlift.tf_private import compiling

# An axis shorter than this does not fill the vector registers.
NARROW = 32
SHORTEST_UNROLLED = 4
# Below this many elements, the dispatch of extra kernels costs more than they save.
WORTHWHILE = 2048
MOST_TAPS, FEWEST_PATCHES = 27, 1 << 14


def _stored(tensor: Tensor) -> Tensor:
    """The tensor as it stands, in memory. Flat, it leaves XLA no layout to choose and copy from."""
    (flat,) = compiling.optimization_barrier([reshape(tensor, [size(tensor)])])
    return reshape(flat, dims(tensor))


def _transposed(matrix: Tensor) -> Tensor:
    """A real transposition, which XLA cannot fold back into the product."""
    return _stored(tf.linalg.matrix_transpose(matrix))


def _matmul(op: Op) -> Tensor | None:
    """Only products of untransposed operands with long rows get XLA's fast kernels."""
    (a, b), (m, n) = op.inputs, op.outputs[0].shape[-2:]
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    flips_a, flips_b = map(op.get_attr, flags)
    k = a.shape[-2 if flips_a else -1]
    if not a.dtype.is_floating or 1 in (m, n, k):
        return None
    depends = op.graph.depends
    if flips_a and not flips_b and n < NARROW and m >= 4 * n:
        return tf.linalg.matrix_transpose(_stored(tf.matmul(_transposed(b), a)))
    if flips_a:
        return tf.matmul(_transposed(a), b, transpose_b=flips_b)
    if flips_b and depends[b.op] < depends[op]:
        return tf.matmul(a, _transposed(b))  # Once, before the loop.
    return None


def _arg_extreme(op: Op) -> Tensor | None:
    """Two plain reductions are vectorised, and one over pairs of value and position is not."""
    values, axis = op.inputs[0], int(known(op.inputs[1]))
    count = values.shape[axis]
    if values.dtype not in (tf.float32, tf.float64) or not 2 * NARROW <= count < 1 << 24:
        return None
    extreme = (tf.reduce_max if op.type == "ArgMax" else tf.reduce_min)(values, axis, keepdims=True)
    shape = [count] + [1] * (values.shape.rank - 1 - axis % values.shape.rank)
    positions = reshape(tf.range(count, dtype=tf.float32), shape)
    return tf.cast(
        tf.reduce_min(tf.where(tf.equal(values, extreme), positions, count - 1.0), axis), op.outputs[0].dtype
    )


def _fold(op: Op, values: Tensor, axes: Sequence[int]) -> Tensor | None:
    """Sum many short rows as fewer long ones."""
    shape = dims(values)
    rows, width = math.prod(shape[: len(axes)]), math.prod(shape[len(axes) :])
    if list(axes) != list(range(len(axes))) or not 1 < width < NARROW or size(values) < 4 * WORTHWHILE:
        return None
    together = math.gcd(rows, 32)
    if together == 1 or values.dtype not in (tf.float32, tf.float64):
        return None
    partial = _stored(tf.reduce_sum(reshape(values, [rows // together, together * width]), 0))
    total = tf.reduce_sum(reshape(partial, [together, width]), 0)
    return reshape(total / rows if op.type == "Mean" else total, dims(op.outputs[0]))


COMBINERS = {"Sum": tf.add, "Prod": tf.multiply, "All": tf.logical_and, "Any": tf.logical_or}


def _reduction(op: Op) -> Tensor | None:
    values, rank = op.inputs[0], op.inputs[0].shape.rank
    if op.type == "BiasAddGrad":
        return _fold(op, values, range(rank - 1)) if op.get_attr("data_format") == b"NHWC" else None
    axes = sorted({axis % rank for axis in known(op.inputs[1]).ravel().tolist()})
    if (
        op.type in COMBINERS
        and axes == [rank - 1]
        and 1 < values.shape[-1] <= SHORTEST_UNROLLED
        and values.dtype.size != 2
    ):
        # A few columns fuse with the operations around them, which a reduction does not.
        return reshape(functools.reduce(COMBINERS[op.type], tf.unstack(values, axis=-1)), dims(op.outputs[0]))
    return _fold(op, values, axes) if op.type in ("Sum", "Mean") else None


def _max_pool(op: Op) -> Tensor | None:
    try:
        return functools.reduce(tf.maximum, Windows.of(op, op.inputs[0]).pixels)
    except Uncompilable:
        return None


def _is_ordinary(op: Op, images: Tensor, depth: int) -> bool:
    settings = op.get_attr("data_format"), op.get_attr("dilations"), images.shape[3]
    is_float = images.dtype in (tf.float32, tf.float64)
    return is_float and settings == (b"NHWC", [1, 1, 1, 1], depth) and op.get_attr("padding") != b"EXPLICIT"


def _with_margins(images: Tensor, height: int, width: int) -> Tensor:
    missing = max(0, height - images.shape[1]), max(0, width - images.shape[2])
    return tf.pad(images, [[0, 0], *([n // 2, n - n // 2] for n in missing), [0, 0]]) if any(missing) else images


def _convolution(op: Op) -> Tensor | None:
    """With so few weights for each output, shifted copies beat the gathering of patches."""
    images, kernel = op.inputs
    (tall, wide, depth, _), (_, rows, columns, _) = dims(kernel), dims(op.outputs[0])
    if not _is_ordinary(op, images, depth) or op.get_attr("strides") != [1, 1, 1, 1] or tall * wide * depth > MOST_TAPS:
        return None
    images = _with_margins(images, rows + tall - 1, columns + wide - 1)
    taps = itertools.product(range(tall), range(wide), range(depth))
    return tf.add_n([images[:, i : i + rows, j : j + columns, c : c + 1] * kernel[i, j, c] for i, j, c in taps])


def _kernel_gradient(op: Op) -> Tensor | None:
    """For a first layer, one product with the patches. XLA would convolve with an image-sized window."""
    images, _, gradient = op.inputs
    (tall, wide, depth, filters), (_, down, across, _) = dims(op.outputs[0]), op.get_attr("strides")
    batch, rows, columns, _ = dims(gradient)
    count = batch * rows * columns
    if not _is_ordinary(op, images, depth) or tall * wide * depth > MOST_TAPS or count < FEWEST_PATCHES:
        return None
    spans = (rows - 1) * down + 1, (columns - 1) * across + 1
    images = _with_margins(images, spans[0] + tall - 1, spans[1] + wide - 1)
    taps = itertools.product(range(tall), range(wide))
    shifted = [images[:, i : i + spans[0] : down, j : j + spans[1] : across] for i, j in taps]
    patches = tf.stack([tf.transpose(reshape(part, [count, depth])) for part in shifted])
    product = tf.matmul(_stored(reshape(patches, [-1, count])), reshape(gradient, [count, filters]))
    return reshape(product, dims(op.outputs[0]))


def _top_k(op: Op) -> list[Tensor] | None:
    """The best few of many lie in the few blocks with the greatest maxima, which are found with vectors."""
    values, k = op.inputs[0], int(known(op.inputs[1]))
    *outer, count = dims(values)
    blocks = -(-count // NARROW)
    if values.dtype != tf.float32 or not 0 < 16 * k <= blocks:
        return None
    last = len(outer)
    values = tf.pad(values, [[0, 0]] * last + [[0, blocks * NARROW - count]], constant_values=-math.inf)
    values = reshape(values, [*outer, blocks, NARROW])
    # In their old order, so that ties still go to the lower position.
    chosen = tf.math.top_k(-tf.cast(tf.math.top_k(tf.reduce_max(values, -1), k)[1], tf.float32), k)[0]
    chosen = tf.cast(-chosen, tf.int32)
    best, at = tf.math.top_k(reshape(tf.gather(values, chosen, batch_dims=last), [*outer, k * NARROW]), k)
    positions = tf.gather(chosen, at // NARROW, batch_dims=last) * NARROW + at % NARROW
    return [best, tf.cast(positions, op.outputs[1].dtype)]


FAST_FORMS: dict[str, Callable[[Op], Any]] = {
    **dict.fromkeys(["MatMul", "BatchMatMulV2"], _matmul),
    **dict.fromkeys(["ArgMax", "ArgMin"], _arg_extreme),
    **dict.fromkeys([*COMBINERS, "Mean", "BiasAddGrad"], _reduction),
    "TopKV2": _top_k,
    "MaxPool": _max_pool,
    "Conv2D": _convolution,
    "Conv2DBackpropFilter": _kernel_gradient,
}


def speed_up(outputs: Sequence[Tensor]) -> list[Tensor]:
    """Put fast forms in place of the operations that `outputs` need."""
    faster: dict[int, Any] = {}

    def newest(tensor: Tensor) -> Tensor:
        return faster.get(id(tensor), tensor)

    for node in in_order(map(producer, outputs), lambda node: map(producer, operands(node))):
        if isinstance(node, Loop):
            node.slots = [slot._replace(first=newest(slot.first), next=newest(slot.next)) for slot in node.slots]
            node.limit = None if node.limit is None else newest(node.limit)
            continue
        for position, tensor in enumerate(node.inputs):
            if id(tensor) in faster:
                compiling.replace_input(node, position, newest(tensor))
        if node.type in FAST_FORMS and size(node.inputs[0]) and (result := FAST_FORMS[node.type](node)) is not None:
            for old, new in zip(node.outputs, result if isinstance(result, list) else [result]):
                new.set_shape(old.shape)
                faster[id(old)] = new
    # XLA would transpose a result into one layout, and then copy it into another.
    return [_stored(tensor) if tensor.op.type == "Transpose" else tensor for tensor in map(newest, outputs)]


def update_in_place(new: Tensor, written: Tensor, needed_earlier: Collection[Node]) -> Tensor:
    """Have the users of a variable's `new` value read it from where it is `written`.

    XLA would compute it again inside each of them, and copy the old value for that, as with Adam's moments.
    """
    users = [op for op in new.consumers() if op is not written.op]
    # Another variable's old value must stay as it is, for the call that fails.
    is_computed = new.op.type not in ("ReadVariableOp", "Placeholder", "Const")
    if not (users and is_computed) or size(new) < WORTHWHILE or new.op in needed_earlier:
        return written
    (stored,) = compiling.optimization_barrier([written])
    for op in users:
        for position, tensor in enumerate(op.inputs):
            if tensor is new:
                compiling.replace_input(op, position, stored)
    return stored
