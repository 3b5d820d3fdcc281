"""Private names for running a graph by name, putting it on a tape, and calling Python from it."""

import functools
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import rewriter_config_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import cancellation, context, core, imperative_grad
from tensorflow.python.eager.polymorphic_function import atomic_function, concrete_function
from tensorflow.python.framework import op_def_registry, ops
from tensorflow.python.ops import gradients_util, handle_data_util, resource_variable_ops, script_ops

_context = context.context()

# Runs a registered function, given its name, its inputs and how many outputs it has.
Run = Callable[[str, list[Any], int], Sequence[Any]]
# Is told which outputs of a call a tape wants gradients for, and the gradients that have reached each output.
Vet = Callable[[list[int], Sequence[Any]], None]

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


def release_gradients(concrete: Any) -> None:
    """`release` the forward and backward functions that tapes made `concrete` build."""
    for pair in (*concrete._first_order_tape_functions.values(), *concrete._higher_order_tape_functions.values()):
        if pair._forward is not None:
            release(pair._forward)
            release(pair._backward.inference_fn)
            release_gradients(pair._backward)


@functools.cache
def keeps_a_generator(op_type: str) -> bool:
    """Whether each kernel made for such an operation starts a random stream of its own."""
    definition = op_def_registry.get(op_type)
    return definition is not None and {"seed", "seed2"} <= {attr.name for attr in definition.attr}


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


def record(concrete: Any, inputs: list[Any], run: Run, vet: Vet | None = None) -> Sequence[Any] | None:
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
        backward = call._functions._backward
        backward._call_flat = functools.partial(_call_backward, weakref.proxy(backward), run)
        if vet:
            call._functions._wrap_backward_function = functools.partial(_vetted, weakref.proxy(call._functions), vet)
    outputs = run(forward.name.decode(), inputs, len(forward.described))
    for output, described in zip(outputs, forward.described):
        if described:
            handle_data_util.set_handle_data(output, described)
    call.record(outputs)
    return outputs


def _vetted(functions: Any, vet: Vet, graph: Any, backward: Any, outputs: Sequence[Any]) -> tuple[Any, Any]:
    differentiate, recorded = functions.__class__._wrap_backward_function(functions, graph, backward, outputs)
    positions = {output._id: index for index, output in enumerate(outputs[: functions._num_inference_outputs])}

    def vetting(*upstream: Any) -> Any:
        # A tape tells nobody what it was asked for, but it calls this straight from the function that it was told in.
        caller = sys._getframe(1)
        sources = caller.f_locals["sources"] if caller.f_code is imperative_grad.imperative_grad.__code__ else ()
        if asked := [positions[source._id] for source in sources if source._id in positions]:
            vet(asked, upstream[: len(positions)])
        return differentiate(*upstream)

    return vetting, recorded


def _call_backward(backward: Any, run: Run, gradients: list[Any], captures: list[Any]) -> Any:
    """Stands in for TensorFlow's own call, which would use every Grappler pass and ignore Ctrl-C."""
    if not _context.executing_eagerly():
        return concrete_function.ConcreteFunction._call_flat(backward, gradients, captures)
    inputs, kind = gradients + captures, backward.function_type
    outputs = None if nothing_records() else record(backward, inputs, run)
    return kind.pack_output(outputs or run(backward.name.decode(), inputs, len(kind.flat_outputs)))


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
