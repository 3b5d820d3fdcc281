"""Private names for passing as one of TensorFlow's own functions, and for asking what surrounds a call."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import attr_value_pb2
from tensorflow.core.function import trace_type
from tensorflow.core.function.polymorphism import function_type
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function import concrete_function, function_type_utils
from tensorflow.python.framework import convert_to_constants
from tensorflow.python.saved_model import save_context

# SavedModel, TFLite and `strategy.run` find functions by `isinstance`, and silently drop any other callable.
NativeFunction: Any = tf.__internal__.function.Function
NativeConcrete: Any = concrete_function.ConcreteFunction
# The instance attributes that the methods of `NativeConcrete` read.
CONCRETE_STATE = frozenset(
    "_arg_keywords _num_positional_args _func_graph _captured_inputs _function_type _output_shapes _attrs "
    "_garbage_collector _delayed_rewrite_functions _first_order_tape_functions _higher_order_tape_functions "
    "_inference_function".split()
)
# Its `is_eager` is read on every call, where `tf.executing_eagerly()` costs three Python frames.
thread_data: Any = context.context()._thread_local_data
# What a SavedModel stores of a function's parameters.
function_spec: Callable[[Any, Any], Any] = function_type_utils.FunctionSpec.from_function_and_signature
# True while `tf.saved_model.save` runs.
is_saving: Callable[[], bool] = save_context.in_save_context


def as_native(graph: Any, bound: inspect.BoundArguments, names: Sequence[str]) -> Any:
    """A concrete function for a finished graph. `bound` holds specs, and `names` has one for each input."""
    declared = function_type.FunctionType(
        [function_type.Parameter(p.name, p.kind, False, None) for p in bound.signature.parameters.values()]
    )
    inputs, known = function_type_utils.make_canonicalized_monomorphic_type(bound.args, bound.kwargs, {}, declared)
    whole = function_type.FunctionType(
        inputs.parameters.values(),
        graph.function_captures.capture_types,
        return_annotation=trace_type.from_value(graph.structured_outputs, known),
    )
    graph.structured_input_signature = bound.args, bound.kwargs
    for tensor, name in zip(graph.inputs, names):
        tensor.op._set_attr("_user_specified_name", attr_value_pb2.AttrValue(s=name.encode()))
    native = NativeConcrete.from_func_graph(graph, whole, {})
    native._arg_keywords, native._num_positional_args = list(names), len(names)
    return native


def input_names(native: Any) -> list[str]:
    """The names of a loaded signature's inputs, which a TensorFlow 1 model keeps nowhere else."""
    return list(native._arg_keywords)


def call_flat(native: Any, tensors: list[Any]) -> Any:
    """Call by position, which a loaded signature otherwise refuses."""
    return native._call_flat(tensors, native.captured_inputs)


def with_constants(native: Any) -> Any:
    """A flat function with its variables' values in their place. TensorFlow has no public way to freeze."""
    return convert_to_constants.convert_variables_to_constants_v2(native, lower_control_flow=False)


def owner_of(handle: Any) -> Any:
    """The variable or table behind a captured handle, which a SavedModel has to track."""
    reference = getattr(handle, "_distributed_container", None) or getattr(handle, "_parent_trackable", None)
    return reference and reference()


def take_handles(variable: Any, complain: Callable[[Any], Any]) -> list[Any]:
    """Part a variable from its storage, which TensorFlow frees with the last handle. Any use then calls `complain`."""
    handles = []
    for part in getattr(variable, "values", [variable]):
        if "_handle" in vars(part):
            handles.append(vars(part).pop("_handle"))
            part.__class__ = _without_handle(part.__class__, complain)
    return handles


@functools.cache
def _without_handle(kind: type, complain: Callable[[Any], Any]) -> type:
    members = {"_handle": property(complain), "__repr__": lambda self: f"<released variable {self.name!r}>"}
    return type(kind.__name__, (kind,), members)
