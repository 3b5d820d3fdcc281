"""Private names for changing how an operation is differentiated, and when a tape records."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import backprop
from tensorflow.python.framework import ops
from tensorflow.python.ops import handle_data_util


def set_gradient(op: Any, gradient: Callable[..., Any]) -> None:
    """Override one operation's gradient, with no name that a saved model would need registered."""
    op._gradient_function = gradient


def wrap_gradient(op: Any, wrapper: Callable[..., Any]) -> None:
    """Have `wrapper` called with the operation's gradient function and that function's arguments."""
    with suppress(LookupError):
        inner = ops.get_gradient_function(op)
        if inner is not None and getattr(inner, "func", None) is not wrapper:
            set_gradient(op, functools.partial(wrapper, inner))


def with_own_captures(differentiate: Callable[..., Any], op: Any, *upstream: Any) -> Any:
    """A custom gradient closes over outer tensors, which a branch's gradient knows only as that branch's captures."""
    graph, own = ops.get_default_graph(), {}
    if getattr(graph, "_forward_graph", None) is not getattr(op, "graph", graph):
        return differentiate(op, *upstream)
    for outer, inner in op.graph.captures:
        while outer is not None:
            own[id(outer)] = inner
            captures = getattr(outer.graph, "captures", ()) if isinstance(outer, ops.SymbolicTensor) else ()
            outer = next((further for further, placeholder in captures if placeholder is outer), None)
    capture = graph.capture
    graph.capture = lambda tensor, *args, **kwargs: capture(own.get(id(tensor), tensor), *args, **kwargs)
    try:
        return differentiate(op, *upstream)
    finally:
        del graph.capture


def with_described_lists(differentiate: Callable[..., Any], op: Any, *upstream: Any) -> Any:
    """Say what the gradient of a list holds. Adding one that does not say to two that do hangs TensorFlow."""
    results = differentiate(op, *upstream)
    for given, result in zip(op.inputs, results):
        is_list = isinstance(result, ops.SymbolicTensor) and result.dtype.name == "variant"
        if is_list and not handle_data_util.get_resource_handle_data(result).shape_and_type:
            handle_data_util.copy_handle_data(given, result)
    return results


@contextmanager
def tapes_honouring(overridden: Sequence[Any]) -> Iterator[None]:
    """A tape finds gradients by type alone, and keeps only some tensors of an operation to know it by."""
    ends = ((op, tensor) for op in overridden if op._gradient_function for tensor in (*op.inputs, *op.outputs))
    candidates = defaultdict(list)
    for op, tensor in ends:
        candidates[op.type, id(tensor)].append(op)

    def differentiate(kind: str, attrs: Any, count: int, inputs: Any, outputs: Any, upstream: Any, *rest: Any) -> Any:
        kept = [id(t) for t in (*(inputs or ()), *(outputs or ())) if isinstance(t, ops.SymbolicTensor)]
        for op in candidates.get((kind, kept[0]), ()) if kept else ():
            if set(kept) <= set(map(id, (*op.inputs, *op.outputs))):
                return op._gradient_function(backprop._MockOp(attrs, inputs, outputs, kind, rest[0]), *upstream)
        return backprop._gradient_function(kind, attrs, count, inputs, outputs, upstream, *rest)

    pywrap_tfe.TFE_Py_RegisterGradientFunction(differentiate)
    try:
        yield
    finally:
        pywrap_tfe.TFE_Py_RegisterGradientFunction(backprop._gradient_function)


@contextmanager
def recording_again(tapes: Sequence[Any]) -> Iterator[None]:
    """Record on those of `tapes` that have stopped, and can still be asked for a gradient."""
    idle = [tape for tape in tapes if tape._tape is not None and not tape._recording]
    for tape in idle:
        tape._push_tape()
    try:
        yield
    finally:
        for tape in reversed(idle):
            tape._pop_tape()


def end_recording(tape: Any) -> None:
    """What a tape that is not persistent does when asked for a gradient inside its `with`."""
    if tape._recording:
        tape._pop_tape()
