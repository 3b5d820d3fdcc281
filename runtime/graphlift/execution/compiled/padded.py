"""Lowers operations on padded tensors: the row runs on the data, and the sizes are worked out here."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.arrays import overwrite, positions, resize, take
from graphlift.execution.compiled.dataflow import Op, Tensor, dims, ints, known
from graphlift.execution.compiled.lowering import Handler, Lowering
from graphlift.execution.compiled.shapes import capacities
from graphlift.execution.compiled.values import Padded, Value, data_of, masked, padded, padded_axes, sizes_of
from graphlift.execution.operations import Uncompilable

ELEMENTWISE = """
    Abs Acos Acosh Add AddV2 Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil ClipByValue Cos
    Cosh DivNoNan Elu EluGrad Equal Erf Erfc Exp Expm1 Floor Greater GreaterEqual Invert IsFinite IsInf IsNan
    LeakyRelu LeakyReluGrad LeftShift Less LessEqual Log Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Mul
    MulNoNan Neg NotEqual OnesLike RealDiv Reciprocal ReciprocalGrad Relu Relu6 Relu6Grad ReluGrad RightShift Rint
    Round Rsqrt RsqrtGrad SelectV2 Selu SeluGrad Sigmoid SigmoidGrad Sign Sin Sinh Softplus SoftplusGrad Softsign
    Sqrt SqrtGrad Square SquaredDifference Sub Tan Tanh TanhGrad Xdivy Xlog1py Xlogy BiasAdd
""".split()
# Their rows check each element, and ones pass every check.
CHECKED = "Cast CheckNumerics Div FloorDiv FloorMod Mod Pow TruncateDiv TruncateMod".split()

# Where the indices and the updates are among the inputs.
SCATTERED = {"ScatterNd": (0, 1), "TensorScatterAdd": (1, 2), "TensorScatterSub": (1, 2), "UnsortedSegmentSum": (1, 0)}


def _lowest(dtype: tf.DType) -> Any:
    return -np.inf if dtype.is_floating else dtype.min


def _highest(dtype: tf.DType) -> Any:
    return np.inf if dtype.is_floating else dtype.max


# The padding that leaves each reduction as it is.
NEUTRAL = {
    **dict.fromkeys(["Sum", "Any"], lambda dtype: 0),
    **dict.fromkeys(["Prod", "All"], lambda dtype: 1),
    **dict.fromkeys(["Max", "ArgMax"], _lowest),
    **dict.fromkeys(["Min", "ArgMin"], _highest),
}


def _constant(tensor: Value) -> Any:
    if not isinstance(tensor, tf.Tensor) or known(tensor) is None:
        raise Uncompilable("its axes depend on the data")
    return known(tensor)


def _axes(tensor: Tensor, rank: int) -> list[int]:
    return [range(rank)[axis] for axis in _constant(tensor).ravel().tolist()]


def _agreed(lowering: Lowering, sizes: Sequence[Tensor]) -> Tensor:
    """The one size that all of these must be."""
    size = min(sizes, key=lambda size: known(size) is None)
    for other in sizes:
        if other is not size:
            lowering.require(tf.equal(other, size))
    return size


def _align(lowering: Lowering, values: Sequence[Value], axes: Sequence[int]) -> tuple[list[Value], list[Tensor]]:
    """Give one size and one capacity to each of the (negative) `axes`, but where a constant 1 broadcasts."""
    shapes, sizes, common = [dims(data_of(v)) for v in values], [sizes_of(v) for v in values], []
    for axis in axes:
        having = [i for i, own in enumerate(sizes) if len(own) >= -axis and known(own[axis]) != 1]
        common.append(_agreed(lowering, [sizes[i][axis] for i in having] or [ints(1)]))
        capacity = min((shapes[i][axis] for i in having), default=1) if known(common[-1]) is None else known(common[-1])
        for i in having:
            shapes[i][axis], sizes[i][axis] = int(capacity), common[-1]
    return [padded(resize(data_of(v), shape), own) for v, shape, own in zip(values, shapes, sizes)], common


def _elementwise(lowering: Lowering, op: Op, *values: Value) -> Value:
    rank = max(data_of(value).shape.rank for value in values)
    aligned, sizes = _align(lowering, values, range(-rank, 0))
    data = [masked(value, 1) if op.type in CHECKED else data_of(value) for value in aligned]
    return padded(lowering.dense(op, *data)[0], sizes)


def _bitcast(lowering: Lowering, op: Op, value: Padded) -> Value:
    if value.data.dtype.size != op.outputs[0].dtype.size:
        raise Uncompilable("it changes the rank of a tensor whose shape depends on the data")
    return _elementwise(lowering, op, value)


def _reduce(lowering: Lowering, op: Op, value: Value, axes: Tensor) -> Value:
    data, sizes = data_of(value), sizes_of(value)
    reduced = _axes(axes, len(sizes))
    if op.type.startswith("Arg"):
        lowering.require(sizes[reduced[0]] > 0)
    keeps = not op.type.startswith("Arg") and op.get_attr("keep_dims")
    (result,) = lowering.dense(op, masked(value, NEUTRAL[op.type](data.dtype), reduced), axes)
    return padded(result, [1 if a in reduced else size for a, size in enumerate(sizes) if keeps or a not in reduced])


def _mean(lowering: Lowering, op: Op, value: Padded, axes: Tensor) -> Value:
    if not value.data.dtype.is_floating or value.data.dtype.size < 4:
        raise Uncompilable("it averages integers or halves along a dimension that depends on the data")
    reduced = _axes(axes, len(value.sizes))
    count = functools.reduce(tf.multiply, [value.sizes[axis] for axis in reduced], ints(1))

    def mean(x: Tensor, count: Tensor) -> Tensor:
        return tf.reduce_sum(x, reduced, op.get_attr("keep_dims")) / tf.cast(count, x.dtype)

    return lowering.expand(mean, value, count)


def _softmax(lowering: Lowering, op: Op, value: Padded) -> Value:
    return padded(lowering.dense(op, masked(value, -np.inf, [len(value.sizes) - 1]))[0], value.sizes)


def _cumulate(lowering: Lowering, op: Op, value: Padded, axis: Tensor) -> Value:
    data = masked(value, op.type == "Cumprod", _axes(axis, len(value.sizes)))
    return padded(lowering.dense(op, data, axis)[0], value.sizes)


def _top_k(lowering: Lowering, op: Op, value: Value, k: Tensor) -> list[Value]:
    if isinstance(value, tf.Tensor) and known(k) is not None:
        return lowering.dense(op, value, k)
    data, (*sizes, size) = data_of(value), sizes_of(value)
    lowering.require((k >= 0) & (tf.cast(k, tf.int32) <= size))
    # Ties go to the lower position, so the padding comes last.
    most = ints(data.shape[-1]) if known(k) is None else k
    results = lowering.dense(op, masked(value, _lowest(data.dtype)), most)
    return [padded(result, [*sizes, tf.cast(k, tf.int32)]) for result in results]


def _gather(lowering: Lowering, op: Op, params: Value, indices: Value, axis: Tensor) -> Value:
    if op.get_attr("batch_dims"):
        raise Uncompilable("it has batch dimensions, and a shape that depends on the data")
    sizes = sizes_of(params)
    (along,) = _axes(axis, len(sizes))
    chosen = data_of(indices)
    if chosen.op.type == "Cast" and (chosen.op.inputs[0].dtype, chosen.dtype) == (tf.int32, tf.int64):
        chosen = chosen.op.inputs[0]
    inside = (chosen >= 0) & (chosen < tf.cast(sizes[along], chosen.dtype))
    lowering.require(tf.reduce_all(masked(padded(inside, sizes_of(indices)), True)))
    result = take(data_of(params), chosen, along)
    return padded(result, [*sizes[:along], *sizes_of(indices), *sizes[along + 1 :]])


def _gather_nd(lowering: Lowering, op: Op, params: Value, indices: Value) -> Value:
    sizes, (*outer, depth) = sizes_of(params), sizes_of(indices)
    depth, chosen = int(_constant(depth)), data_of(indices)
    inside = (chosen >= 0) & (chosen < tf.cast(tf.stack(sizes[:depth]), chosen.dtype))
    lowering.require(tf.reduce_all(masked(padded(inside, sizes_of(indices)), True)))
    return padded(tf.gather_nd(data_of(params), chosen), [*outer, *sizes[depth:]])


def _concat(lowering: Lowering, op: Op, *inputs: Value) -> Value:
    *parts, axis = inputs
    rank = data_of(parts[0]).shape.rank
    (along,) = _axes(axis, rank)
    sizes = [_agreed(lowering, of_each) if a != along else sum(of_each[1:], of_each[0])
             for a, of_each in enumerate(zip(*map(sizes_of, parts), strict=True))]  # fmt: skip
    shape = [max(data_of(part).shape[a] for part in parts) for a in range(rank)]
    blocks = [resize(data_of(p), [*shape[:along], data_of(p).shape[along], *shape[along + 1 :]]) for p in parts]
    if not any(along in padded_axes(part) for part in parts):
        return padded(tf.concat(blocks, along), sizes)
    # In a loop the sum of the capacities could grow with every iteration.
    shape[along] = sum(block.shape[along] for block in blocks)
    if lowering.loop_depth:
        shape[along] = lowering.sizes.capacity(op, along)
        lowering.require(sizes[along] <= shape[along])
    result, offset = resize(blocks[0], shape), sizes_of(parts[0])[along]
    for part, block in zip(parts[1:], blocks[1:]):
        if along in padded_axes(part):
            at = positions(shape, along)
            result = tf.where(at >= offset, take(block, tf.reshape(at, [-1]) - offset, along), result)
        else:
            result = overwrite(result, block, [offset if a == along else ints(0) for a in range(rank)])
        offset += sizes_of(part)[along]
    return padded(result, sizes)


def _pack(lowering: Lowering, op: Op, *values: Value) -> Value:
    sizes = [_agreed(lowering, of_each) for of_each in zip(*map(sizes_of, values), strict=True)]
    shape = [max(of_each) for of_each in zip(*(data_of(value).shape for value in values))]
    (result,) = lowering.dense(op, *(resize(data_of(value), shape) for value in values))
    sizes.insert(range(len(sizes) + 1)[op.get_attr("axis")], ints(len(values)))
    return padded(result, sizes)


def _split(lowering: Lowering, op: Op, *inputs: Value) -> list[Value]:
    """Unpack, Split and SplitV, along an axis of constant size."""
    (value,) = (value for value in inputs if isinstance(value, Padded))
    axis = ints(op.get_attr("axis")) if op.type == "Unpack" else inputs[0 if op.type == "Split" else 2]
    (along,) = _axes(axis, len(value.sizes))
    if along in padded_axes(value):
        raise Uncompilable("it splits a dimension that depends on the data")
    before, after = value.sizes[:along], value.sizes[along + 1 :]
    parts = lowering.dense(op, *map(data_of, inputs))
    return [padded(part, [*before, *([] if op.type == "Unpack" else [part.shape[along]]), *after]) for part in parts]


def _expand_dims(lowering: Lowering, op: Op, value: Padded, axis: Tensor) -> Value:
    (at,) = _axes(axis, len(value.sizes) + 1)
    return padded(tf.expand_dims(value.data, at), [*value.sizes[:at], 1, *value.sizes[at:]])


def _squeeze(lowering: Lowering, op: Op, value: Padded) -> Value:
    axes = [range(len(value.sizes))[axis] for axis in op.get_attr("squeeze_dims")]
    for axis in padded_axes(value):
        if axis in axes or not axes:
            lowering.require(tf.equal(tf.equal(value.sizes[axis], 1), axis in axes))
    axes = axes or [axis for axis, size in enumerate(value.sizes) if known(size) == 1]
    data = resize(
        value.data, [1 if a in axes and a in padded_axes(value) else n for a, n in enumerate(value.data.shape)]
    )
    return padded(tf.squeeze(data, axes) if axes else data, [s for a, s in enumerate(value.sizes) if a not in axes])


def _transpose(lowering: Lowering, op: Op, value: Padded, order: Tensor) -> Value:
    sizes = [value.sizes[axis] for axis in _axes(order, len(value.sizes))]
    return padded(lowering.dense(op, value.data, order)[0], sizes)


def _reverse(lowering: Lowering, op: Op, value: Padded, axes: Tensor) -> Value:
    data = value.data
    for axis in _axes(axes, len(value.sizes)):
        data = take(data, value.sizes[axis] - 1 - tf.range(data.shape[axis]), axis)
    return padded(data, value.sizes)


def _pad(lowering: Lowering, op: Op, value: Value, amounts: Tensor, fill: Tensor | None = None) -> Value:
    if isinstance(value, tf.Tensor) and known(amounts) is not None:
        return lowering.dense(op, value, amounts, *([] if fill is None else [fill]))
    data, old = data_of(value), sizes_of(value)
    amounts = tf.cast(amounts, tf.int32)
    lowering.require(tf.reduce_all(amounts >= 0))
    sizes = [amounts[axis, 0] + size + amounts[axis, 1] for axis, size in enumerate(old)]
    shape = capacities(lowering, op, sizes)
    for axis, size in enumerate(old):
        at = positions([*shape[: axis + 1], *dims(data)[axis + 1 :]], axis) - amounts[axis, 0]
        moved = take(data, tf.reshape(at, [-1]), axis)
        data = tf.where((at >= 0) & (at < size), moved, tf.zeros([], data.dtype) if fill is None else fill)
    return padded(data, sizes)


def _matmul(lowering: Lowering, op: Op, a: Value, b: Value) -> Value:
    flags = ("transpose_a", "transpose_b") if op.type == "MatMul" else ("adj_x", "adj_y")
    inner_a, inner_b = (-2 if op.get_attr(flags[0]) else -1), (-1 if op.get_attr(flags[1]) else -2)
    (a, b), batch = _align(lowering, [a, b], range(-max(len(sizes_of(a)), len(sizes_of(b))), -2))
    _agreed(lowering, [sizes_of(a)[inner_a], sizes_of(b)[inner_b]])
    depth, operands = min(data_of(a).shape[inner_a], data_of(b).shape[inner_b]), []
    for value, inner in ((a, inner_a), (b, inner_b)):
        shape = dims(data_of(value))
        shape[inner] = depth
        operands.append(resize(masked(value, 0, [len(shape) + inner]), shape))
    return padded(lowering.dense(op, *operands)[0], [*batch, sizes_of(a)[-3 - inner_a], sizes_of(b)[-3 - inner_b]])


def _einsum(lowering: Lowering, op: Op, *values: Value) -> Value:
    given, wanted = op.get_attr("equation").decode().split("->")
    terms = given.split(",")
    # Digits stand for the axes of an ellipsis, counted from its end.
    extra = [len(sizes_of(value)) - len(term.replace("...", "")) for term, value in zip(terms, values)]
    terms = [term.replace("...", "9876543210"[10 - n :]) for term, n in zip(terms, extra)]
    wanted = wanted.replace("...", "9876543210"[10 - max(extra) :])
    having = defaultdict(list)
    for term, value in zip(terms, values):
        for label, size, capacity in zip(term, sizes_of(value), data_of(value).shape, strict=True):
            having[label].append((size, capacity))
    if any(label.isdigit() and len({id(size) for size, _ in pairs}) > 1 for label, pairs in having.items()):
        raise Uncompilable("it broadcasts a dimension that may depend on the data")
    sizes = {label: _agreed(lowering, [size for size, _ in pairs]) for label, pairs in having.items()}
    operands = [
        resize(masked(value, 0), [min(capacity for _, capacity in having[label]) for label in term])
        for term, value in zip(terms, values)
    ]
    return padded(lowering.dense(op, *operands)[0], [sizes[label] for label in wanted])


def _band(lowering: Lowering, op: Op, value: Padded, *widths: Tensor) -> Value:
    for width, size in zip(widths, value.sizes[-2:]):
        lowering.require(width <= tf.cast(size, width.dtype))
    return padded(lowering.dense(op, value.data, *widths)[0], value.sizes)


def _of_zero_padded(lowering: Lowering, op: Op, value: Padded) -> list[Tensor]:
    if op.type == "BiasAddGrad":
        _constant(value.sizes[-1 if op.get_attr("data_format") == b"NHWC" else 1])
    return lowering.dense(op, masked(value, 0))


def _scatter_add(lowering: Lowering, op: Op, *inputs: Value) -> list[Tensor]:
    """The padding adds zeros to the first element."""
    places = SCATTERED[op.type]
    pair = [inputs[place] for place in places]
    if any(padded_axes(value) not in ([], [0]) for value in pair):
        raise Uncompilable("more than its first dimension depends on the data")
    count, room = _agreed(lowering, [sizes_of(v)[0] for v in pair]), min(data_of(v).shape[0] for v in pair)
    data = list(inputs)
    for place, value in zip(places, pair):
        rest = dims(data_of(value))[1:]
        data[place] = masked(padded(resize(data_of(value), [room, *rest]), [count, *rest]), 0)
    return lowering.dense(op, *data)


def _one_hot(lowering: Lowering, op: Op, indices: Padded, *others: Tensor) -> Value:
    (result,) = lowering.dense(op, indices.data, *others)
    at = range(len(indices.sizes) + 1)[op.get_attr("axis")]
    return padded(result, [*indices.sizes[:at], result.shape[at], *indices.sizes[at:]])


def _cross_entropy(lowering: Lowering, op: Op, logits: Value, labels: Value) -> list[Value]:
    rows, classes = _agreed(lowering, [sizes_of(logits)[0], sizes_of(labels)[0]]), sizes_of(logits)[1]
    count = min(data_of(logits).shape[0], data_of(labels).shape[0])
    data = resize(data_of(logits), [count, int(_constant(classes))])
    losses, slopes = lowering.dense(op, data, resize(masked(labels, 0), [count]))
    return [padded(losses, [rows]), padded(slopes, [rows, classes])]


PADDED: dict[str, Handler] = {
    **dict.fromkeys(ELEMENTWISE + CHECKED, _elementwise),
    **dict.fromkeys(NEUTRAL, _reduce),
    **dict.fromkeys(["Softmax", "LogSoftmax"], _softmax),
    **dict.fromkeys(["Cumsum", "Cumprod"], _cumulate),
    **dict.fromkeys(["Unpack", "Split", "SplitV"], _split),
    **dict.fromkeys(["MatMul", "BatchMatMulV2", "BatchMatMulV3"], _matmul),
    **dict.fromkeys(["L2Loss", "BiasAddGrad"], _of_zero_padded),
    **dict.fromkeys(SCATTERED, _scatter_add),
    "Bitcast": _bitcast,
    "Einsum": _einsum,
    "MatrixBandPart": _band,
    "Mean": _mean,
    "GatherV2": _gather,
    "GatherNd": _gather_nd,
    "ConcatV2": _concat,
    "Pack": _pack,
    "ExpandDims": _expand_dims,
    "Squeeze": _squeeze,
    "Transpose": _transpose,
    "ReverseV2": _reverse,
    "OneHot": _one_hot,
    "SparseSoftmaxCrossEntropyWithLogits": _cross_entropy,
}
# These can also give a dense input a result whose shape depends on the data.
PADDING: dict[str, Handler] = {"Pad": _pad, "PadV2": _pad, "TopKV2": _top_k}
