"""Which operations can raise at run time on the plain tier.

It is asked of every traced operation, so it reads only types, static shapes and constants. An operation that it
does not know is taken to be fallible.
"""

from collections.abc import Callable

from graphlift.execution.operations import unchanged
from graphlift.execution.operations.philox import AUTO_SELECT, PHILOX
from graphlift.execution.operations.rows import Inputs, Tensor, known_elements

_SHAPE_ARITHMETIC = frozenset(
    "BroadcastGradientArgs Cast ConcatOffset ConcatV2 FloorMod Pack Prod Range StridedSlice".split()
)


def _is_static(tensor: Tensor) -> bool:
    return bool(tensor.shape.is_fully_defined())


def _is_fixed(tensor: Tensor) -> bool:
    """Whether a small integer input was settled while tracing, so that shape inference has checked it."""
    op = tensor.op
    if op.type in ("Shape", "ShapeN", "Size", "Rank"):
        return all(map(_is_static, op.inputs))
    return op.type == "Const" or (op.type in _SHAPE_ARITHMETIC and all(map(_is_fixed, op.inputs)))


def _never(inputs: Inputs) -> bool:
    return False


def _shapes_may_clash(inputs: Inputs) -> bool:
    return not all(map(_is_static, inputs))


def _may_not_broadcast(inputs: Inputs) -> bool:
    if not _shapes_may_clash(inputs):
        return False
    shapes = [tensor.shape for tensor in inputs if tensor.shape.rank != 0]
    if any(shape.rank is None for shape in shapes):
        return len(shapes) > 1
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != 1]
        if len(sizes) > 1 and None in sizes:
            return True
    return False


def _configured_by(positions: slice) -> Callable[[Inputs], bool]:
    """For an operation whose inputs at `positions` are axes, sizes or bounds."""
    return lambda inputs: _shapes_may_clash(inputs) or not all(map(_is_fixed, inputs[positions]))


def _axes_may_be_wrong(inputs: Inputs) -> bool:
    return inputs[0].shape.rank is None or not _is_fixed(inputs[1])


def _is_positive(tensor: Tensor) -> bool:
    """The gradient of a mean divides by `maximum(size, 1)`."""
    if tensor.op.type == "Maximum":
        return any(map(_is_positive, tensor.op.inputs))
    return (known := known_elements(tensor)) is not None and bool((known > 0).all())


def _second_may_be(is_bad: Callable[[Tensor], Tensor]) -> Callable[[Inputs], bool]:
    def test(inputs: Inputs) -> bool:
        if inputs[1].dtype.is_integer and not _is_positive(inputs[1]):
            if (known := known_elements(inputs[1])) is None or is_bad(known).any():
                return True
        return _may_not_broadcast(inputs)

    return test


def _keyed_draw_may_fail(inputs: Inputs) -> bool:
    shape, _, _, algorithm = inputs
    is_supported = algorithm.op.type == "StatelessRandomGetAlg" or known_elements(algorithm) in (PHILOX, AUTO_SELECT)
    return not (is_supported and _is_fixed(shape))


def _may_be_empty(inputs: Inputs) -> bool:
    return _shapes_may_clash(inputs) or 0 in inputs[0].shape or not _is_fixed(inputs[1])


_DRAWS = "StatelessRandomNormal StatelessRandomUniform StatelessRandomUniformFullInt StatelessTruncatedNormal".split()
_TESTS_BY_NAMES: list[tuple[Callable[[Inputs], bool], str]] = [
    (
        _may_not_broadcast,
        " ".join(unchanged.ELEMENTWISE) + " Add AddV2 Erf Maximum Minimum Mul Sub LeftShift RightShift",
    ),
    (
        _shapes_may_clash,
        """
        AddN AssignAddVariableOp AssignSubVariableOp AvgPool AvgPool3D BatchMatMul BatchMatMulV2 BatchMatMulV3 BiasAdd
        BiasAddGrad Bitcast BroadcastGradientArgs ClipByValue ConcatOffset Conv2D Conv2DBackpropFilter
        Conv2DBackpropInput Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 AvgPoolGrad AvgPool3DGrad Cross
        DepthToSpace DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter DepthwiseConv2dNativeBackpropInput Diag
        DiagPart Einsum EluGrad EnsureShape ExtractImagePatches FusedBatchNormGradV3 FusedBatchNormV3 LeakyReluGrad
        MatMul MaxPool MaxPool3D MaxPool3DGrad MaxPoolGrad Pack ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad Select
        SeluGrad SigmoidGrad SoftmaxCrossEntropyWithLogits SoftplusGrad SoftsignGrad SpaceToDepth SqrtGrad Squeeze
        TanhGrad Unpack
        """,
    ),
    (
        _never,
        """
        AssignVariableOp Cast Const Elu EmptyTensorList Identity IdentityN L2Loss LeakyRelu LogSoftmax NoOp OnesLike
        OptionalFromValue OptionalHasValue OptionalNone Placeholder PlaceholderWithDefault PreventGradient Rank
        ReadVariableOp Relu Relu6 RngReadAndSkip Selu Shape ShapeN Size Snapshot Softmax Softplus Softsign
        StatelessRandomGetAlg StatelessRandomGetKeyCounter StopGradient TensorListElementShape TensorListFromTensor
        TensorListLength TensorListPushBack VarHandleOp VariableShape VarIsInitializedOp Where ZerosLike AsString
        StringFormat PrintV2 Timestamp
        """,
    ),
    (_axes_may_be_wrong, "All Any Cumprod Cumsum ExpandDims Max Mean Min Prod ReverseV2 Sum Transpose"),
    (_may_be_empty, "ArgMax ArgMin"),
    (_second_may_be(lambda divisor: divisor == 0), "Div FloorDiv FloorMod Mod RealDiv TruncateDiv TruncateMod"),
    (_second_may_be(lambda exponent: exponent < 0), "Pow"),
    (
        _configured_by(slice(1, None)),
        "BatchToSpaceND BroadcastTo MirrorPad Pad Reshape Slice SpaceToBatchND SplitV StridedSlice Tile TopKV2",
    ),
    (_configured_by(slice(1, 2)), "OneHot PadV2"),
    (_configured_by(slice(-1, None)), "ConcatV2"),
    (_configured_by(slice(4)), "StridedSliceGrad"),
    (_configured_by(slice(None)), "Range"),
    (_configured_by(slice(1)), "Fill Split " + " ".join(_DRAWS)),
    (_keyed_draw_may_fail, " ".join(f"{name}V2" for name in _DRAWS)),
]
_TESTS = {name: test for test, names in _TESTS_BY_NAMES for name in names.split()}


def can_fail(op_type: str, inputs: Inputs) -> bool:
    test = _TESTS.get(op_type)
    return test is None or test(inputs)
