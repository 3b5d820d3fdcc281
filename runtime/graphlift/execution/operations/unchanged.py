"""The operations that mean the same under XLA as they stand."""

from graphlift.execution.operations.rows import Rule, safe

ELEMENTWISE = """
    Abs Acos Acosh Asin Asinh Atan Atan2 Atanh BitwiseAnd BitwiseOr BitwiseXor Ceil ClipByValue Complex ComplexAbs Conj
    Cos Cosh Equal Erf Erfc Exp Expm1 Floor Greater GreaterEqual Imag Invert IsFinite IsInf IsNan Less LessEqual Log
    Log1p LogicalAnd LogicalNot LogicalOr Maximum Minimum Neg NotEqual Real Reciprocal Inv Rint Round Rsqrt Select
    SelectV2 Sigmoid SigmoidGrad Sign Sin Sinh Sqrt Square SquaredDifference Tan Tanh TanhGrad AddN
    DivNoNan MulNoNan Xdivy Xlog1py Xlogy Angle Lgamma Digamma Erfinv Ndtri PopulationCount NextAfter
""".split()
LAYOUT = """
    BatchToSpaceND Bitcast BroadcastArgs BroadcastGradientArgs BroadcastTo ConcatOffset ConcatV2 ConjugateTranspose
    Const DepthToSpace Diag DiagPart EnsureShape ExpandDims Fill Identity IdentityN InvertPermutation MatrixBandPart
    MatrixDiagPartV3 MatrixDiagV3 MatrixSetDiagV3 MirrorPad MirrorPadGrad OneHot OnesLike Pack Pad PadV2 Range Rank
    Reshape ReverseV2 Shape ShapeN Size Slice Snapshot SpaceToBatchND SpaceToDepth Split SplitV Squeeze StopGradient
    PreventGradient StridedSlice StridedSliceGrad Tile Transpose Unpack ZerosLike Roll TensorStridedSliceUpdate
""".split()
SUMS = "All Any BatchMatMul BatchMatMulV2 BatchMatMulV3 Cross Einsum L2Loss MatMul Mean Prod Sum".split()
NETWORKS = """
    AvgPool AvgPool3D AvgPool3DGrad AvgPoolGrad BiasAdd BiasAddGrad Conv2D Conv2DBackpropFilter Conv2DBackpropInput
    Conv3D Conv3DBackpropFilterV2 Conv3DBackpropInputV2 DepthwiseConv2dNative DepthwiseConv2dNativeBackpropFilter
    DepthwiseConv2dNativeBackpropInput Elu EluGrad ExtractImagePatches LeakyRelu LeakyReluGrad LogSoftmax MaxPool
    MaxPool3D Relu Relu6 Relu6Grad ReluGrad ResizeBilinear ResizeBilinearGrad ResizeNearestNeighbor Selu SeluGrad
    Softmax SoftmaxCrossEntropyWithLogits Softplus SoftplusGrad Softsign SoftsignGrad
""".split()

ROWS: dict[str, Rule] = dict.fromkeys(ELEMENTWISE + LAYOUT + SUMS + NETWORKS, safe)
