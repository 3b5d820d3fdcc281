"""Rough run times of dataflow operations, in nanoseconds."""

import functools
from collections.abc import Iterable

from graphlift.execution.compiled.dataflow import Loop, Node, Op, size

FREE = {"Const", "Placeholder", "Reshape", "BroadcastTo", "Squeeze"}
# These touch only as much of their first input as they produce.
PARTIAL_READS = {"GatherV2", "GatherNd", "Slice", "StridedSlice", "XlaDynamicSlice"}
PRODUCTS = {"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"}
KERNEL, LIBRARY_CALL, ELEMENTS_PER_NANOSECOND, PRODUCTS_PER_NANOSECOND = 10, 500, 8, 64
# Nanoseconds for each element, where XLA does not use vectors. Keyed by a part of the operation's name.
SCALAR_COSTS = {
    **dict.fromkeys(["Sin", "Cos", "sin", "cos", "tan", "Pow", "Erf", "gamma", "Log1p", "Softplus", "Random"], 4),
    **dict.fromkeys(["Scatter", "Segment", "TopK", "Cum", "Arg", "Floor", "Mod", "Pool", "Resize"], 1),
    **dict.fromkeys(["Cholesky", "Solve", "Inverse", "Bound", "FFT"], 20),
}


@functools.cache
def _per_element(kind: str) -> float:
    return max((ns for part, ns in SCALAR_COSTS.items() if part in kind), default=1 / ELEMENTS_PER_NANOSECOND)


def elements_touched(op: Op) -> int:
    if op.type in FREE:
        return 0
    if op.type == "XlaDynamicUpdateSlice":
        return size(op.inputs[1])
    return max(map(size, op.outputs if op.type in PARTIAL_READS else [*op.inputs, *op.outputs]), default=0)


def is_product(op: Op) -> bool:
    return op.type in PRODUCTS or "Conv" in op.type


def cost(node: Node) -> int:
    if isinstance(node, Loop):
        return node.work
    if node.type in FREE:
        return 0
    total = KERNEL + int(elements_touched(node) * _per_element(node.type))
    if is_product(node):
        # For matrices of m x k, k x n and m x n elements, this is m * k * n.
        sizes = [size(tensor) for tensor in (*node.inputs[-2:], node.outputs[0])]
        total += int((sizes[0] * sizes[1] * sizes[-1]) ** 0.5) // PRODUCTS_PER_NANOSECOND
        total += 0 if 1 in node.outputs[0].shape else LIBRARY_CALL
    return total


def total_cost(nodes: Iterable[Node]) -> int:
    return sum(map(cost, nodes))
