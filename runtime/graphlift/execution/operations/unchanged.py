"""The operations that mean the same under XLA as they stand."""

from graphlift.execution.operations.rows import Rule, safe

ELEMENTWISE = """
    Abs Acos Acosh Angle Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil Complex ComplexAbs Conj Cos
    Cosh Digamma DivNoNan Equal Erfc Erfinv Exp Expm1 Floor Greater GreaterEqual Imag Inv Invert IsFinite IsInf IsNan
    Less LessEqual Lgamma Log Log1p LogicalAnd LogicalNot LogicalOr MulNoNan Ndtri Neg NotEqual PopulationCount Real
    Reciprocal Rint Round Rsqrt SelectV2 Sigmoid Sign Sin Sinh Sqrt Square SquaredDifference Tan Tanh Xdivy Xlog1py
    Xlogy
""".split()
LAYOUT = """
    BatchToSpaceND Bitcast BroadcastArgs BroadcastGradientArgs BroadcastTo ConcatOffset ConcatV2 ConjugateTranspose
    Const DepthToSpace Diag DiagPart EnsureShape ExpandDims Fill Identity IdentityN MatrixDiagPartV3 MatrixDiagV3
    MatrixSetDiagV3 MirrorPad MirrorPadGrad OnesLike Pack Pad PadV2 Range Rank Reshape ReverseV2 Roll Select Shape
    ShapeN Size Slice Snapshot SpaceToBatchND SpaceToDepth Split SplitV Squeeze StridedSlice StridedSliceGrad Tile
    Transpose Unpack ZerosLike
""".split()
SUMS = """
    AddN All Any BatchMatMul BatchMatMulV2 BatchMatMulV3 Cross Einsum FFT FFT2D IFFT IFFT2D IRFFT L2Loss MatMul
    Prod RFFT Sum
""".split()
NETWORKS = """
    AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad BiasAdd BiasAddGrad Conv2D Conv2DBackpropFilter Conv2DBackpropInput
    Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter
    DepthwiseConv2dNativeBackpropInput Elu LeakyRelu LeakyReluGrad LogSoftmax Relu
    ResizeNearestNeighbor Selu SigmoidGrad Softplus SoftplusGrad Softsign SoftsignGrad TanhGrad
""".split()
# These matter only to a gradient or to a session, and both are past.
MARKERS = "PlaceholderWithDefault PreventGradient StopGradient".split()

ROWS: dict[str, Rule] = {
    **dict.fromkeys(ELEMENTWISE + LAYOUT + SUMS + NETWORKS, safe),
    **dict.fromkeys(MARKERS, lambda op, inputs, require: list(inputs)),
}
