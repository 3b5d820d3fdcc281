"""`is` for tensors. What comes out of a branch is a new tensor here, and in eager code the very one that went in."""

import functools
from typing import Any

import tensorflow as tf

from graphlift.staging.context import current, refusal
from graphlift.staging.slots import is_branch
from graphlift.tf_private.tracing import BodyGraph, SymbolicTensor, made_at, subgraphs

Origins = dict[int, tuple[tf.Tensor, Any]]
"""Each tensor that another may be, with the condition for that, or None where the condition is out of reach."""


def _outermost(tensor: tf.Tensor) -> tf.Tensor:
    captures = getattr(tensor.graph, "captures", ()) if tensor.op.type == "Placeholder" else ()
    outer = next((outer for outer, inner in captures if inner is tensor and isinstance(outer, SymbolicTensor)), None)
    return tensor if outer is None else _outermost(outer)


def _sides(tensor: tf.Tensor) -> list[tf.Tensor]:
    op = tensor.op
    if is_branch(op):
        return list(op.inputs[1:])
    return [graph.outputs[tensor.value_index] for graph in subgraphs(op)] if op.type.endswith("If") else []


def _is_of_unknown_origin(tensor: tf.Tensor) -> bool:
    op = tensor.op
    is_carried = op.type == "Placeholder" and isinstance(tensor.graph, BodyGraph)
    return is_carried or op.type == "TensorListGetItem" or bool(subgraphs(op)) or hasattr(op, "stands_for_an_item")


def _combine(function: Any, a: Any, b: Any) -> Any:
    return None if a is None or b is None else function(a, b)


def _origins(tensor: tf.Tensor, known: dict[int, Origins]) -> Origins:
    if not isinstance(tensor, SymbolicTensor):
        return {id(tensor): (tensor, True)}
    tensor = _outermost(tensor)
    if id(tensor) not in known:
        sides, found = _sides(tensor), Origins()
        test = _outermost(tensor.op.inputs[0]) if sides else None
        tests = (test, ~test) if test is not None and test.graph in current().graphs else (None, None)
        for side, taken in zip(sides, tests):
            for key, (origin, condition) in _origins(side, known).items():
                condition = _combine(tf.logical_and, taken, condition)
                found[key] = origin, _combine(tf.logical_or, found.get(key, (origin, False))[1], condition)
        known[id(tensor)] = found or {id(tensor): (tensor, True)}
    return known[id(tensor)]


def _may_hide(holder: tf.Tensor, other: tf.Tensor) -> bool:
    is_symbolic = isinstance(holder, SymbolicTensor)
    return is_symbolic and made_at(holder) > made_at(other) and _is_of_unknown_origin(holder)


def same_tensor(a: tf.Tensor, b: tf.Tensor) -> Any:
    """`a is b`, as False or as a boolean tensor."""
    known: dict[int, Origins] = {}
    left, right = _origins(a, known), _origins(b, known)
    conditions = [_combine(tf.logical_and, left[key][1], right[key][1]) for key in left if key in right]
    pairs = ((x, y) for x, _ in left.values() for y, _ in right.values())
    if any(condition is None for condition in conditions) or any(_may_hide(x, y) or _may_hide(y, x) for x, y in pairs):
        raise refusal(
            "a graph cannot tell whether these are the same tensor, after nested branches, a loop or a list",
            "Keep a flag or an index that says which tensor it is.",
        )
    return functools.reduce(tf.logical_or, conditions) if conditions else False
