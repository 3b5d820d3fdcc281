"""Private names for running a graph by name, putting it on a tape, and calling Python from it."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import rewriter_config_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import cancellation, context, core
from tensorflow.python.eager.polymorphic_function import atomic_function, concrete_function
from tensorflow.python.framework import ops
from tensorflow.python.ops import gradients_util, handle_data_util, resource_variable_ops, script_ops

_context = context.context()

Cancellation: Any = cancellation.CancellationManager
# True unless a tape or a forward accumulator is active on this thread.
nothing_records: Callable[[], bool] = pywrap_tfe.TFE_Py_TapeSetIsEmpty


def register(graph: Any) -> Any:
    """Make `graph` callable by name, for as long as the result lives."""
    return atomic_function.from_func_graph(f"__inference_{graph.name}_{ops.uid()}", graph, {})


def release(function: Any) -> None:
    """Cut the cycles that would keep the functions inside `function` registered until a collection."""
    for registered in (function, *function.children):
        if (graph := registered._cached_graph) is not None:
            graph._functions.clear()


def as_concrete(function: Any) -> Any:
    return concrete_function.ConcreteFunction(function)


def call_options(optimise: bool) -> tuple[Any, ...]:
    """Run with no Grappler, or without the three passes that change values."""
    config = _context.config
    rewrites, off = config.graph_options.rewrite_options, rewriter_config_pb2.RewriterConfig.OFF
    rewrites.disable_meta_optimizer = not optimise
    rewrites.remapping = rewrites.arithmetic_optimization = rewrites.constant_folding = off
    return "config_proto", config.SerializeToString(deterministic=True)


def device() -> str:
    return _context._thread_local_data.device_name  # type: ignore[no-any-return]


def execute(name: str, on: str, inputs: list[Any], options: Any, count: int, stop: Any = None) -> Sequence[Any]:
    try:
        if stop is None:
            return pywrap_tfe.TFE_Py_Execute(_context._handle, on, name, inputs, options, count)  # type: ignore[no-any-return]
        return pywrap_tfe.TFE_Py_ExecuteCancelable(_context._handle, on, name, inputs, options, stop._impl, count)  # type: ignore[no-any-return]
    except core._NotOkStatusException as failure:
        raise core._status_to_exception(failure) from None


def call_in_graph(concrete: Any, inputs: list[Any]) -> Sequence[Any]:
    return concrete._call_flat(inputs, concrete.captured_inputs)  # type: ignore[no-any-return]


def record(concrete: Any, inputs: list[Any], run: Callable[[str, list[Any], int], Sequence[Any]]) -> Sequence[Any] | None:
    """`run` the variant that saves what gradients need, and tell the tapes. None if no tape watches the call."""
    for variable in concrete.graph.variables:
        resource_variable_ops.variable_accessed(variable)
    order = gradients_util.PossibleTapeGradientTypes(inputs)
    if order == gradients_util.POSSIBLE_GRADIENT_TYPES_NONE:
        return None
    call = concrete._select_forward_and_backward_functions(inputs, order, True)
    forward, inputs = call.forward()
    if not hasattr(forward, "described"):
        kinds = (output.dtype._handle_data for output in forward.function_type.flat_outputs)
        forward.described = [data and data.shape_inference for data in kinds]
    outputs = run(forward.name.decode(), inputs, len(forward.described))
    for output, described in zip(outputs, forward.described):
        if described:
            handle_data_util.set_handle_data(output, described)
    call.record(outputs)
    return outputs


class Callback(script_ops.EagerFunc):  # type: ignore[misc]
    """What an EagerPyFunc calls, without the tape and the conversions of `tf.py_function`."""

    def __init__(self, owner: Any, function: Callable[[list[Any]], Any]) -> None:
        self.owner, self._function = owner, function
        self.token = script_ops._py_funcs.insert(self)

    def __call__(self, device: Any, token: Any, inputs: Sequence[Any]) -> Any:
        try:
            with context.eager_mode():
                return self._function(list(inputs))
        except BaseException:
            # The one exception that TensorFlow turns into a failed run without logging it.
            raise StopIteration from None


def callback_of(op: tf.Operation) -> Any:
    return script_ops._py_funcs.get(op.get_attr("token").decode())
