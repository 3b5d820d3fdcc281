"""Private names for rewriting graphs and handing them to XLA."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops import gen_xla_ops
from tensorflow.core.framework import attr_value_pb2, function_pb2
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, record
from tensorflow.python.framework import config, func_graph, ops
from tensorflow.python.ops import control_flow_util_v2, handle_data_util, resource_variable_ops
from tensorflow.python.ops.parallel_for import pfor

# Writing a function as a message is ten times faster than building it operation by operation.
FunctionDef: Any = function_pb2.FunctionDef
AttrValue: Any = attr_value_pb2.AttrValue
# Runs a registered function by name, below all of TensorFlow's Python call layers.
execute: Any = pywrap_tfe.TFE_Py_Execute
# What it raises. The call layers would turn the first into the second.
ExecutionFailure: Any = core._NotOkStatusException, tf.errors.OpError
# Owns the registered functions, and prints what XLA makes of one.
eager_context: Any = context.context()
# Slices at run-time offsets. The public forms compile again for each offset.
dynamic_slice: Any = gen_xla_ops.xla_dynamic_slice
dynamic_update_slice: Any = gen_xla_ops.xla_dynamic_update_slice
# Keeps XLA from undoing a rewrite.
optimization_barrier: Any = gen_xla_ops.xla_optimization_barrier
# Rewires a graph in place, which saves rebuilding all that follows.
replace_input: Callable[[Any, int, Any], None] = ops.Operation._update_input
# The operations that the compiler emits must stay off the user's tape.
stop_recording: Callable[[], Any] = record.stop_recording
# Convert without the copy that `numpy()` adds, and without the dispatch of `tf.constant`.
to_numpy: Callable[[Any], Any] = ops.EagerTensor._numpy
from_numpy: Any = ops.EagerTensor
# The device to give it. With an empty name it makes a needless copy, which takes four times as long.
HOST = "/device:CPU:0"
# A plain tuple, in a tenth of the time that building a TensorShape takes.
shape_of: Callable[[Any], tuple[int, ...]] = ops.EagerTensor._shape_tuple

Attrs = Mapping[str, Any]


class InterceptingGraph(func_graph.FuncGraph):  # type: ignore[misc]
    """A graph that decides for itself what each requested operation becomes."""

    def intercept(self, kind: str, inputs: Sequence[Any], attrs: Attrs, dtypes: Any) -> Any:
        """Return an operation, or any object with `outputs`."""
        raise NotImplementedError

    def create(self, kind: str, inputs: Sequence[Any], attrs: Attrs, dtypes: Any = None) -> Any:
        """Add the operation as asked, on no device."""
        return ops.Graph._create_op_internal(self, kind, inputs, dtypes, None, None, dict(attrs), None, False)

    def _create_op_internal(
        self,
        op_type: str,
        inputs: Sequence[Any],
        dtypes: Any = None,
        input_types: Any = None,
        name: str | None = None,
        attrs: Attrs | None = None,
        op_def: Any = None,
        compute_device: bool = True,
    ) -> Any:
        public = {key: value for key, value in (attrs or {}).items() if not key.startswith("_")}
        return self.intercept(op_type, inputs, public, dtypes)


class Batcher:
    """The converters behind `tf.vectorized_map`, applied to one existing operation at a time."""

    def __init__(self, graph: InterceptingGraph, count: int) -> None:
        attrs = {"dtype": AttrValue(type=tf.int32.as_datatype_enum), "shape": AttrValue(shape={})}
        unused = graph.create("PlaceholderWithDefault", [tf.constant(0)], attrs).outputs[0]
        self._context = pfor.PFor(unused, count, [], fallback_to_while_loop=False)

    @staticmethod
    def supports(op: Any) -> bool:
        # The converters for random numbers only write a loop.
        return op.type in pfor._pfor_converter_registry and "Random" not in op.type

    def convert(self, op: Any, inputs: Sequence[Any], are_batched: Sequence[bool]) -> list[Any]:
        """The outputs of `op` in all iterations. Raises ValueError if the converter declines."""
        wrapped = pfor._PforInput(self._context, op, list(map(pfor.wrap, inputs, are_batched)))
        try:
            outputs = pfor._pfor_converter_registry[op.type](wrapped)
        except pfor.ConversionNotImplementedError as error:
            raise ValueError(error) from None
        outputs = [outputs] if isinstance(outputs, pfor.WrappedTensor) else outputs
        return [self._context._unwrap_or_tile(output) for output in outputs]


def evaluate(op: Any, arrays: Sequence[Any]) -> list[Any]:
    """Run a graph operation on NumPy arrays, whatever the mode."""
    inputs = [ops.EagerTensor(a, HOST, t.dtype.as_datatype_enum) for a, t in zip(arrays, op.inputs)]
    attrs = tuple(part for attr in op.op_def.attr for part in (attr.name, op.get_attr(attr.name)))
    return [to_numpy(t) for t in execute(context_handle(), "", op.type, inputs, attrs, len(op.outputs))]


def context_handle() -> Any:
    eager_context.ensure_initialized()
    return eager_context._handle


def is_stateful(op: Any) -> bool:
    return bool(op._is_stateful)


def called_graph(op: Any, cached_as: str, function_name: str, inputs: Sequence[Any]) -> Any:
    """The graph behind a function attribute: the one it was built from, if that is still around."""
    if (graph := getattr(op, cached_as, None)) is not None:
        return graph
    return control_flow_util_v2.get_func_graph(op, [tensor.shape for tensor in inputs], function_name)


def variable_spec(handle: Any) -> Any:
    """The declared shape and dtype behind an eager resource handle, or None if it is no variable."""
    described = resource_variable_ops.get_eager_safe_handle_data(handle)
    if described is None or not described.shape_and_type:
        return None
    contents = described.shape_and_type[0]
    return tf.TensorSpec(tf.TensorShape(contents.shape), contents.dtype)


def determinism_enabled() -> bool:
    """Whether `enable_op_determinism` was called; the public API only sets it."""
    return bool(config.is_op_determinism_enabled())


def unique_name(stem: str) -> str:
    """A function name that nothing else in the process has."""
    return f"{stem}_{ops.uid()}"


def add_function(graph: Any) -> str:
    """Make a finished graph callable from the default one, and return its name."""
    return str(control_flow_util_v2.create_new_tf_function(graph))


def share_functions(op: Any) -> None:
    """Make the functions that `op` calls callable from the default graph too."""
    named = (f.name for value in op.node_def.attr.values() for f in (value.func, *value.list.func) if f.name)
    for name in (op.type, *named):
        if (function := op.graph._get_function(name)) is not None:
            ops.get_default_graph()._add_function_recursive(function)


def copy_op(op: Any, kind: str, inputs: Sequence[Any], attrs: Attrs) -> Any:
    """Add an operation like `op` to the default graph, keeping all that is known about its outputs."""
    dtypes = [tensor.dtype for tensor in op.outputs]
    new = ops.get_default_graph()._create_op_internal(kind, inputs, dtypes, name=op.name, attrs=dict(attrs))
    for old, output in zip(op.outputs, new.outputs):
        describe_like(output, old)
    return new


def describe_like(tensor: Any, model: Any) -> None:
    """Copy a tensor's shape, and what is known of the list or variable behind it."""
    tensor.set_shape(model.shape)
    handle_data_util.copy_handle_data(model, tensor)


def call_compiled(name: str, inputs: Sequence[Any], dtypes: Sequence[Any]) -> Any:
    """Add an operation that has XLA run a registered function."""
    attrs = {
        "f": AttrValue(func={"name": name}),
        "Tin": AttrValue(list={"type": [tensor.dtype.as_datatype_enum for tensor in inputs]}),
        "Tout": AttrValue(list={"type": [dtype.as_datatype_enum for dtype in dtypes]}),
        "_XlaMustCompile": AttrValue(b=True),
    }
    return ops.get_default_graph()._create_op_internal("StatefulPartitionedCall", inputs, dtypes, attrs=attrs)


def anonymous_variable(spec: Any) -> Any:
    """A handle whose variable dies with it. `tf.Variable` would answer to the user's creator scopes."""
    return tf.raw_ops.VarHandleOp(dtype=spec.dtype, shape=spec.shape, shared_name=context.anonymous_name())
