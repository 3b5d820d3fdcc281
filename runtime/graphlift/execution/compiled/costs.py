"""Rough run times of dataflow operations, in nanoseconds."""

from collections.abc import Iterable

from graphlift.execution.compiled.dataflow import Loop, Node, Op, size

FREE = {"Const", "Placeholder", "Reshape", "BroadcastTo", "Squeeze"}
# These touch only as much of their first input as they produce.
PARTIAL_READS = {"GatherV2", "GatherNd", "Slice", "StridedSlice", "XlaDynamicSlice"}
PRODUCTS = {"MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"}
KERNEL, ELEMENTS_PER_NANOSECOND, PRODUCTS_PER_NANOSECOND = 10, 8, 64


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
    total = KERNEL + elements_touched(node) // ELEMENTS_PER_NANOSECOND
    if is_product(node):
        # For matrices of m x k, k x n and m x n elements, this is m * k * n.
        sizes = [size(tensor) for tensor in (*node.inputs[-2:], node.outputs[0])]
        total += int((sizes[0] * sizes[1] * sizes[-1]) ** 0.5) // PRODUCTS_PER_NANOSECOND
    return total


def total_cost(nodes: Iterable[Node]) -> int:
    return sum(map(cost, nodes))
