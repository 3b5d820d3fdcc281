"""The cases for every row, in families. One family is compiled as one program."""

import numpy as np
import tensorflow as tf
from operations.rig import defers, raises, same
from operations.samples import EMPTY, INF, NAN, ROWS, bf16, edges, f16, f32, f64, i32, i64, normal, pairs, spiked


def elementwise(names, *operands, **attrs):
    for name in names.split():
        parameters = getattr(tf.raw_ops, name).__signature__.parameters
        yield same(name, **dict(zip(parameters, operands)), **attrs)


UNARY = """
    Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erfc Exp Expm1 Floor Inv IsFinite IsInf IsNan LeakyRelu
    Lgamma Log Log1p Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square
    Tan Tanh Digamma Erfinv Ndtri
"""
COMPARISONS = "Equal Greater GreaterEqual Less LessEqual NotEqual"
ARITHMETIC = "Add AddV2 Maximum Minimum Mul SquaredDifference Sub"
BINARY = f"{ARITHMETIC} {COMPARISONS} Atan2 Div DivNoNan FloorDiv FloorMod Mod MulNoNan Pow RealDiv Xdivy Xlog1py Xlogy"
SLOPES = """
    EluGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SoftplusGrad SoftsignGrad
    SqrtGrad TanhGrad
"""
DIVISIONS = "Div FloorDiv FloorMod Mod TruncateDiv TruncateMod"


def unary_floats():
    for dtype in (f32, f64):
        yield from elementwise(UNARY, edges(dtype))
    for dtype in (f16, bf16):
        yield from elementwise("Abs Exp Floor IsNan Log Neg Relu Rsqrt Sigmoid Sqrt Square Tanh", edges(dtype))
    yield from elementwise("Abs Exp Relu", EMPTY)
    yield from (same("Erf", x=values) for values in (edges(f32), edges(f64)[3:]))
    yield defers("Erf", x=f64([INF]))


def binary_floats():
    for dtype in (f32, f64):
        yield from elementwise(f"{BINARY} {SLOPES}", *pairs(edges(dtype)))
        yield from elementwise("SeluGrad", *pairs(edges(dtype), edges(dtype)[~np.isnan(edges(dtype))]))
    yield defers("SeluGrad", gradients=f32([1]), outputs=f32([NAN]))
    for dtype in (f16, bf16):
        yield from elementwise("AddV2 Less Maximum Mul RealDiv Sub", *pairs(edges(dtype)))
    yield from elementwise("AddV2 RealDiv Pow", EMPTY, f32(2))
    for constant in (0.0, 1.0, -1.0, 0.5, 2.0, 3.0, INF):
        yield from elementwise("Mul Pow RealDiv", edges(f32), constant)
    multiples = np.arange(1000, dtype=f32) * 41
    for x, y in [(multiples, 41.0), (multiples, f32(41)), (multiples.tolist(), f32(41))]:
        yield same("FloorDiv", x=x, y=y)
    yield from elementwise("SigmoidGrad", *pairs(f32([0, 0.3, 1, NAN]), edges(f32)))
    yield from elementwise("Maximum Minimum", edges(f32), 1.0)
    yield from elementwise("Maximum Minimum", [1.0], edges(f32))
    yield same("ClipByValue", t=edges(i32), clip_value_min=-1, clip_value_max=2)
    yield same("AddN", inputs=[*pairs(edges(f32)), pairs(edges(f32))[0]])
    yield same("ClipByValue", t=edges(f32), clip_value_min=f32(-1), clip_value_max=f32(2))
    yield same("ClipByValue", t=edges(f32), clip_value_min=f32(2), clip_value_max=f32(-1))
    for name in ("CheckNumerics", "CheckNumericsV2"):
        yield from (same(name, tensor=values, message="") for values in (f32([1, 3e38, 3e38]), EMPTY))
        yield from (raises(name, tensor=f32([1, bad]), message="") for bad in (NAN, -INF))


def integers():
    for dtype in (i32, i64, np.uint8):
        values = edges(dtype)
        yield from elementwise("Invert PopulationCount Square", values)
        yield from elementwise("AddV2 Maximum Minimum Mul Sub Equal Less LeftShift RightShift", *pairs(values))
        yield from elementwise("BitwiseAnd BitwiseOr BitwiseXor", *pairs(values))
        yield from elementwise("FloorDiv FloorMod", *pairs(values, values[values != 0]))
    for dtype in (i32, i64):
        values = edges(dtype)
        yield from elementwise("Abs Neg Relu Sign", values)
        # The processor traps on the lowest integer over -1.
        yield from elementwise("Div Mod TruncateDiv TruncateMod", *pairs(values[1:], values[values != 0]))
        yield from elementwise("Pow", *pairs(values, dtype([0, 1, 2, 5, 63])))
    for name in DIVISIONS.split():
        yield raises(name, x=i32([7, -7, 0]), y=i32([1, 0, 2]))
        yield raises(name, x=i32([7]), y=0)
        yield same(name, x=i32([7, -7]), y=2)
    yield raises("Pow", x=i32(2), y=i32(-1))
    yield defers("Pow", x=i32(3), y=i32(64))
    truths = pairs(np.array([False, True]))
    yield from elementwise("LogicalAnd LogicalOr Equal", *truths)
    yield from elementwise("LogicalNot", truths[0])


def casts():
    for target in (tf.bool, tf.float16, tf.bfloat16, tf.float64, tf.complex64):
        yield same("Cast", x=edges(f32), DstT=target)
    for target in (tf.bool, tf.int8, tf.uint8, tf.int32, tf.uint32, tf.uint64, tf.float32, tf.float64):
        yield same("Cast", x=edges(i64), DstT=target)
    for target, too_large in [
        (tf.int8, 128),
        (tf.uint8, 300),
        (tf.int32, 2**31),
        (tf.int64, 2**63),
        (tf.uint32, 2**32),
    ]:
        yield same("Cast", x=f32([-0.0, 0.9, 100.5, target.min]), DstT=target)
        yield from (defers("Cast", x=f32([1, bad]), DstT=target) for bad in (NAN, -INF, too_large))
    yield same("Cast", x=f16([-6e4, -1.5]), DstT=tf.int32)
    yield defers("Cast", x=f16([-INF]), DstT=tf.int32)
    yield same("Cast", x=EMPTY, DstT=tf.int32)
    yield same("Bitcast", input=edges(f32), type=tf.int32)
    yield same("Bitcast", input=edges(i64), type=tf.uint32)
    numbers = np.complex64([0, 1, -1, 2j, -3 + 4j, 0.5 - 2j])
    yield same("Complex", real=edges(f32), imag=edges(f32)[::-1])
    yield from elementwise("Angle ComplexAbs Conj Exp Imag Real", numbers)
    yield from elementwise("AddV2 Mul RealDiv", *pairs(numbers[1:]))
    yield same("ConjugateTranspose", x=numbers.reshape(2, 3), perm=[1, 0])
    yield same("Cast", x=numbers, DstT=tf.int32)


def reductions():
    long = np.tile(ROWS, [1, 2000])
    for name in "Max Mean Min Prod Sum".split():
        for values, axis in [(ROWS, 1), (ROWS.T, 0), (EMPTY, 0), (edges(i32), 0), (ROWS.astype(f16), 1)]:
            if not (name == "Mean" and values.dtype == i32):
                yield same(name, input=values, axis=axis)
        yield same(name, input=ROWS, axis=[0, -1], keep_dims=True)
    yield same("Mean", input=i32([[-7, 2], [7, 2]]), axis=1)
    yield defers("Mean", input=i32([2**31 - 1] * 2), axis=0)
    yield from (same(name, input=long, axis=1) for name in ("Max", "Min"))
    for name in ("All", "Any"):
        yield from (same(name, input=values > 0, axis=0) for values in (ROWS.T, EMPTY))
    for name in ("ArgMax", "ArgMin"):
        for values in (
            ROWS,
            -ROWS,
            long,
            ROWS.astype(f64),
            ROWS.astype(bf16),
            edges(i32),
            np.array([False, True, True]),
        ):
            yield same(name, input=values, dimension=-1)
        yield same(name, input=ROWS.T, dimension=0, output_type=tf.int32)
    for name in ("Cumsum", "Cumprod"):
        yield from (same(name, x=values, axis=0) for values in (ROWS.T, EMPTY, edges(i32)))
        yield same(name, x=ROWS, axis=1, exclusive=True, reverse=True)
    yield from (same("L2Loss", t=values) for values in (normal(5), ROWS, EMPTY))
    yield from (same("TopKV2", input=values, k=k) for values in (ROWS[[0, 4, 6]], edges(i32)) for k in (0, 1, 3, 4))
    yield same("TopKV2", input=f32([INF, 2, INF]), k=2)
    yield defers("TopKV2", input=ROWS[1], k=2)
    yield same("InTopKV2", predictions=ROWS[[0, 0, 0, 0, 6]], targets=i32([0, 1, 2, 3, 1]), k=1)
    yield defers("InTopKV2", predictions=ROWS[1:2], targets=i32([0]), k=3)
    yield defers("InTopKV2", predictions=ROWS[:1], targets=i32([4]), k=3)
    for name in ("LowerBound", "UpperBound"):
        yield same(name, sorted_inputs=f32([[-INF, -1, 0, 0, 3, INF]]), values=edges(f32)[None, 1:])
        yield same(name, sorted_inputs=i32([[1, 2, 2]]), values=edges(i32)[None], out_type=tf.int64)
        yield defers(name, sorted_inputs=f32([[3, 1, 2]]), values=f32([[2]]))
        yield defers(name, sorted_inputs=f32([[1, 2, 3]]), values=f32([[NAN]]))


def layout():
    cube, image, words = spiked(2, 3, 4), spiked(1, 4, 4, 4), edges(i64)
    for values in (cube, EMPTY):
        yield from elementwise(
            "Identity OnesLike PreventGradient Rank Shape Size Snapshot StopGradient ZerosLike", values
        )
        yield from elementwise("IdentityN ShapeN Pack", [values, values])
        yield same("ConcatV2", values=[values, values], axis=-1)
        yield same("ExpandDims", input=values, axis=-1)
        yield same("Reshape", tensor=values, shape=[-1])
        yield same("ReverseV2", tensor=values, axis=[0])
        yield same("Unpack", value=values, num=3, axis=1)
        yield same("Split", axis=1, value=values, num_split=3)
        yield same("SplitV", value=values, size_splits=[0, -1, 1], axis=1, num_split=3)
        yield same("EnsureShape", input=values, shape=values.shape)
        yield same("StridedSlice", input=values, begin=[0, 9], end=[9, -9], strides=[1, -2])
    yield same("PlaceholderWithDefault", input=cube, shape=cube.shape)
    yield same("BroadcastTo", input=cube, shape=[2, 2, 3, 4])
    yield same("Fill", dims=[2, 0], value=f32(NAN))
    yield same("Fill", dims=[2], value=f32(-0.0))
    yield same("Squeeze", input=image)
    yield same("Tile", input=cube, multiples=[2, 1, 3])
    yield same("Transpose", x=cube, perm=[2, 0, 1])
    yield same("Slice", input=cube, begin=[1, 0, 4], size=[1, -1, 0])
    yield same("Slice", input=words, begin=[1], size=[-1])
    bounds = {"begin": [-1, 0], "end": [0, 3], "strides": [1, 2], "shrink_axis_mask": 1}
    yield same("StridedSlice", input=cube, **bounds)
    yield same("StridedSliceGrad", shape=[2, 3, 4], dy=spiked(2, 4), **bounds)
    yield same("Pad", input=ROWS, paddings=[[1, 0], [0, 2]])
    yield same("PadV2", input=EMPTY, paddings=[[1, 0], [0, 2]], constant_values=f32(NAN))
    for mode in ("REFLECT", "SYMMETRIC"):
        yield from (
            same(name, input=ROWS, paddings=[[2, 1], [0, 1]], mode=mode) for name in ("MirrorPad", "MirrorPadGrad")
        )
    yield from (same("Roll", input=ROWS, shift=i32([shift, 1]), axis=[0, -1]) for shift in (-9, 0, 2**31 - 1))
    yield same("Select", condition=ROWS[:, 0] > 0, x=ROWS, y=-ROWS)
    yield same("SelectV2", condition=ROWS > 1, t=ROWS, e=f32(-0.0))
    yield same("OneHot", indices=edges(i32), depth=3, on_value=f32(INF), off_value=f32(-0.0))
    yield same("OneHot", indices=i64([2**32, 1, -1]), depth=3, on_value=1, off_value=0, axis=0)
    yield same("OneHot", indices=np.uint8([1, 255]), depth=300, on_value=1, off_value=0)
    yield from (same("Range", start=a, limit=b, delta=c) for a, b, c in [(0, 0, 1), (5, -4, -3)])
    yield from elementwise("BroadcastArgs BroadcastGradientArgs", [2, 1, 3], [4, 1])
    yield same("ConcatOffset", concat_dim=1, shape=[[2, 3], [2, 0], [2, 1]])
    yield same("InvertPermutation", x=[2, 0, 1])
    yield same("ListDiff", x=[0, 1, 2, 3], y=[2, 0])
    yield same("DynamicStitch", indices=[[0, 1, 2], [1]], data=[f32([1, 2, NAN]), f32([-0.0])])
    yield from (same(name, input=image, block_size=2) for name in ("DepthToSpace", "SpaceToDepth"))
    yield same("SpaceToBatchND", input=image, block_shape=[2, 3], paddings=[[0, 0], [1, 1]])
    yield same("BatchToSpaceND", input=spiked(4, 2, 2, 1), block_shape=[2, 2], crops=[[0, 1], [0, 0]])
    yield same("Diag", diagonal=edges(f32))
    yield same("DiagPart", input=spiked(4, 4))
    yield same("MatrixDiagV3", diagonal=ROWS, k=1, num_rows=-1, num_cols=-1, padding_value=f32(7))
    yield same("MatrixDiagPartV3", input=cube, k=[-1, 1], padding_value=f32(7))
    yield same("MatrixSetDiagV3", input=cube, diagonal=spiked(2, 3), k=0)
    yield from (same("MatrixBandPart", input=cube, num_lower=i32(a), num_upper=i32(b)) for a, b in [(-1, 0), (1, 4)])
    yield raises("MatrixBandPart", input=cube, num_lower=i32(4), num_upper=i32(0))


def indices():
    table, updates = spiked(3, 2), f32([[1, INF], [-0.0, 2], [3, 4]])
    choices = [
        (same, i32([2, 0, 2])),
        (raises, i32([0, 1, 3])),
        (raises, i32([0, -1, 1])),
        (raises, i64([0, 1, 2**32])),
    ]
    for expect, chosen in choices:
        yield expect("GatherV2", params=table, indices=chosen, axis=0)
        yield expect("GatherV2", params=table.T, indices=np.stack([chosen] * 2), axis=-1, batch_dims=1)
        yield expect("GatherNd", params=table, indices=chosen[:, None])
        yield expect("ScatterNd", indices=chosen[:, None].clip(-1, 3).astype(i32), updates=updates, shape=[3, 2])
        for name in ("Update", "Add", "Sub"):
            yield expect(f"TensorScatter{name}", tensor=table, indices=chosen[:, None], updates=updates)
        for name in ("Max", "Min"):
            yield expect(f"TensorScatter{name}", tensor=normal(3, 2), indices=chosen[:, None], updates=updates)
    yield same("GatherV2", params=table, indices=[2, 0], axis=0)
    yield raises("GatherV2", params=table, indices=[3], axis=0)
    yield same("GatherV2", params=EMPTY, indices=i32([]), axis=0)
    yield same("GatherV2", params=table, indices=np.int16([1]), axis=1)
    yield same("GatherNd", params=table, indices=i32([[2, 1], [0, 0]]))
    yield raises("GatherNd", params=table, indices=i32([[1, 2]]))
    yield same("GatherNd", params=table, indices=np.zeros([2, 0], i32))
    for name in (f"UnsortedSegment{name}" for name in ("Sum", "Prod", "Max", "Min")):
        yield same(name, data=updates, segment_ids=i32([2, -1, 2]), num_segments=4)
        yield same(name, data=edges(i32)[:3], segment_ids=i64([0, -(2**32), 0]), num_segments=2)
        yield same(name, data=EMPTY, segment_ids=i32([]), num_segments=2)
        yield raises(name, data=updates, segment_ids=i32([0, 1, 4]), num_segments=4)
    yield same("UnsortedSegmentSum", data=ROWS.T, segment_ids=i32([0, 0, 1, 1]), num_segments=2)
    for name in ("Max", "Min"):
        yield defers(f"UnsortedSegment{name}", data=f32([1, NAN, 2]), segment_ids=i32([0, 0, 0]), num_segments=1)
        yield same(f"UnsortedSegment{name}", data=f32([INF, -INF]), segment_ids=i32([0, 1]), num_segments=2)
        yield defers(f"TensorScatter{name}", tensor=f32([1, 2]), indices=i32([[0]]), updates=f32([NAN]))
    for expect, lengths in [(same, [0, 2, 1]), (raises, [0, 3, 1]), (raises, [-1, 0, 0])]:
        yield expect("ReverseSequence", input=table, seq_lengths=i32(lengths), seq_dim=1)


def products():
    yield from elementwise("MatMul", spiked(4, 5), normal(5, 3))
    yield from elementwise("MatMul", EMPTY, normal(3, 2))
    yield from elementwise("MatMul", EMPTY.T, EMPTY)
    yield from elementwise("MatMul", edges(i32).reshape(2, -1), edges(i32).reshape(2, -1), transpose_a=True)
    yield from elementwise("BatchMatMul BatchMatMulV2", spiked(2, 4, 5), normal(2, 3, 5), adj_y=True)
    yield from elementwise("BatchMatMulV3", spiked(2, 4, 5), normal(5, 3), Tout=tf.float32)
    yield from elementwise("Cross", spiked(6, 3), normal(6, 3))
    yield same("Einsum", inputs=[spiked(2, 4, 5), normal(5, 3)], equation="abc,cd->dab")
    yield same("Einsum", inputs=[spiked(4, 4)], equation="ii->i")
    regular, singular, sides = f32([[4, 1], [1, 3]]), f32([[1, 2], [2, 4]]), normal(2, 3)
    yield from elementwise("Cholesky MatrixInverse", regular)
    yield from elementwise("MatrixSolve MatrixTriangularSolve", regular, sides)
    yield same("MatrixSolve", matrix=normal(2, 3, 3, dtype=f64), rhs=normal(2, 3, 1, dtype=f64), adjoint=True)
    yield raises("MatrixInverse", input=singular)
    yield raises("MatrixSolve", matrix=singular, rhs=sides)
    yield defers("Cholesky", input=f32([[1, 2], [2, 1]]))
    yield defers("MatrixTriangularSolve", matrix=f32([[0, 0], [1, 1]]), rhs=sides)
    signal = normal(2, 8) + 1j * normal(8)
    yield from elementwise("FFT IFFT FFT2D IFFT2D", signal)
    yield from (same("RFFT", input=normal(2, 8), fft_length=[length]) for length in (6, 8))
    yield same("IRFFT", input=signal[:, :5], fft_length=[8])


def layers():
    images, volumes = spiked(2, 6, 6, 2), spiked(1, 4, 4, 4, 2)
    yield same("LogSoftmax", logits=ROWS)
    yield from (defers("Softmax", logits=row) for row in ROWS[1:6])
    yield from elementwise("Softmax LogSoftmax", f32([[0, 200, -INF]]))
    yield from elementwise("Softmax BiasAddGrad", EMPTY)
    yield from elementwise("BiasAdd", images, f32([1, -INF]))
    yield from elementwise("BiasAddGrad", images)
    yield same("SoftmaxCrossEntropyWithLogits", features=ROWS[:4], labels=np.eye(4, dtype=f32))
    yield defers("SoftmaxCrossEntropyWithLogits", features=f32([[0, 1, -INF]]), labels=f32([[0, 1, 0]]))
    yield same("SparseSoftmaxCrossEntropyWithLogits", features=ROWS, labels=i32([0, 1, 2, 3, 0, 1, 2]))
    yield same("SparseSoftmaxCrossEntropyWithLogits", features=f32([[0, 1, -INF]] * 2), labels=i64([1, 2]))
    for label in (-1, 4):
        yield raises("SparseSoftmaxCrossEntropyWithLogits", features=ROWS[:1], labels=i32([label]))
    yield from convolutions("Conv2D", "", images, normal(3, 3, 2, 4), [2, 3, 3, 4])
    yield from convolutions("Conv3D", "V2", volumes, normal(2, 2, 2, 2, 3), [1, 2, 2, 2, 3])
    yield from convolutions("DepthwiseConv2dNative", "", images, normal(3, 3, 2, 2), [2, 3, 3, 4])
    patches = {"ksizes": [1, 2, 2, 1], "strides": [1] * 4, "rates": [1] * 4, "padding": "SAME"}
    yield same("ExtractImagePatches", images=normal(1, 3, 3, 2), **patches)
    yield defers("ExtractImagePatches", images=images, **patches)
    for centred in (False, True):
        for size in ([4, 9], [12, 12]):
            yield from elementwise("ResizeNearestNeighbor", images, size, half_pixel_centers=centred)
            yield from elementwise("ResizeBilinear", normal(*images.shape), size, half_pixel_centers=centred)
        yield same("ResizeBilinearGrad", grads=normal(2, 4, 9, 2), original_image=images, half_pixel_centers=centred)
    yield defers("ResizeBilinear", images=images, size=[4, 9])
    yield defers("ResizeBilinearGrad", grads=spiked(2, 4, 9, 2), original_image=images)


def convolutions(name, version, x, kernel, result_shape):
    window = {"strides": [1, *[2] * (x.ndim - 2), 1], "padding": "SAME"}
    yield from elementwise(name, x, kernel, **window)
    yield from elementwise(f"{name}BackpropFilter{version}", x, list(kernel.shape), normal(*result_shape), **window)
    yield from elementwise(f"{name}BackpropInput{version}", list(x.shape), kernel, spiked(*result_shape), **window)


def pooling():
    for x, suffix in [(spiked(2, 6, 7, 2), ""), (spiked(1, 4, 4, 4, 2), "3D")]:
        for size, stride, padding in [(2, 2, "VALID"), (3, 2, "SAME"), (2, 3, "SAME")]:
            sides = x.ndim - 2
            window = {"ksize": [1, *[size] * sides, 1], "strides": [1, *[stride] * sides, 1], "padding": padding}
            tied = np.round(normal(*x.shape)) + 0
            pooled = getattr(tf.raw_ops, f"MaxPool{suffix}")(input=tied, **window).numpy()
            yield from elementwise(f"AvgPool{suffix}", x, **window)
            yield same(f"MaxPool{suffix}", input=tied, **window)
            yield defers(f"MaxPool{suffix}", input=np.full_like(x, NAN if size == 2 else -INF), **window)
            yield from elementwise(f"AvgPool{suffix}Grad", list(x.shape), spiked(*pooled.shape), **window)
            if not suffix:
                yield from elementwise("MaxPoolGrad", tied, pooled, spiked(*pooled.shape), **window)
                found = tf.raw_ops.MaxPool(input=x, **window).numpy()
                yield defers("MaxPoolGrad", orig_input=x, orig_output=found, grad=pooled, **window)


def draws():
    seed = i64([-3, 2**40])
    stream = {"key": np.uint64([2**63 + 5]), "counter": np.uint64([2**64 - 2, 7]), "alg": 1}
    for suffix, source in [("", {"seed": seed}), ("V2", stream)]:
        for name in ("StatelessRandomUniform", "StatelessRandomNormal", "StatelessTruncatedNormal"):
            for dtype in (tf.float32, tf.float64) if suffix else (tf.float32, tf.float16, tf.bfloat16):
                yield same(name + suffix, shape=[3, 37], dtype=dtype, **source)
            yield same(name + suffix, shape=[0], dtype=tf.float32, **source)
        for dtype in (tf.int32, tf.uint64):
            yield same(f"StatelessRandomUniformFullInt{suffix}", shape=[7], dtype=dtype, **source)
        for expect, low, high in [
            (same, i32(-(2**31)), i32(2**31 - 1)),
            (same, i64(-5), i64(2**40)),
            (raises, i32(3), i32(3)),
        ]:
            yield expect(f"StatelessRandomUniformInt{suffix}", shape=[7], minval=low, maxval=high, **source)
    yield same("StatelessRandomUniform", shape=[], seed=i32([-1, 2]))
    yield same("StatelessRandomUniformV2", shape=[2], **stream | {"alg": i32(3)})
    yield raises("StatelessRandomUniformV2", shape=[2], **stream | {"alg": i32(2)})
    yield from (same("StatelessRandomGetKeyCounter", seed=given) for given in (seed, i32([-1, 2])))
    yield same("StatelessRandomGetAlg")
    yield same("StatelessMultinomial", logits=ROWS, num_samples=9, seed=seed)
    yield same("StatelessMultinomial", logits=normal(1, 5000), num_samples=30, seed=seed, output_dtype=tf.int32)
    yield same("StatelessMultinomial", logits=normal(16, 100), num_samples=1, seed=seed)


FAMILIES = [unary_floats, binary_floats, integers, casts, reductions, layout, indices, products, layers, pooling, draws]
