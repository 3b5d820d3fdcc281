"""Private names for building graphs by hand."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.autograph.core import ag_ctx
from tensorflow.python.eager import context, execute, record
from tensorflow.python.eager.polymorphic_function import eager_function_run
from tensorflow.python.framework import auto_control_deps, errors_impl, func_graph, ops
from tensorflow.python.ops import (
    cond_v2,
    control_flow_util_v2,
    control_flow_v2_func_graphs,
    handle_data_util,
    resource_variable_ops,
    tensor_array_ops,
    while_v2,
)
from tensorflow.python.util import tf_stack

from graphlift.tf_private.compiling import HOST

# Telling the two kinds of tensor apart by class is the cheapest test there is.
EagerTensor: Any = ops.EagerTensor
SymbolicTensor: Any = ops.SymbolicTensor
# What `assign` returns: a second object that stands for the same variable.
AssignedVariable: Any = resource_variable_ops._UnreadVariable
# A variable whose first value comes from the graph.
UninitializedVariable: Any = resource_variable_ops.UninitializedVariable
# Raised by a tensor that is used outside its branch or loop.
InaccessibleTensorError: Any = errors_impl.InaccessibleTensorError
# TensorFlow's gradients recognise branches and loop bodies by these classes.
FuncGraph: Any = func_graph.FuncGraph
BranchGraph: Any = control_flow_v2_func_graphs.CondBranchFuncGraph
BodyGraph: Any = control_flow_v2_func_graphs.WhileBodyFuncGraph
TestGraph: Any = control_flow_v2_func_graphs.WhileCondFuncGraph
# Lists and resources carry the type of their contents beside the tensor.
copy_handle_data: Callable[[Any, Any], None] = handle_data_util.copy_handle_data
default_graph: Callable[[], Any] = ops.get_default_graph
unique_name: Callable[[str, str], str] = control_flow_util_v2.unique_fn_name
# Helper operations must stay off the user's tape.
stop_recording: Callable[[], Any] = record.stop_recording
eager_mode: Callable[[], Any] = context.eager_mode
# Read on every call, where the public accessors cost a microsecond more.
eager_context: Any = context.context()
eager_switch: Any = eager_function_run


graph_stack: Any = ops._default_graph_stack
# Guards spell these out, since a function call is a tenth of all that they may cost.
DEVICE = "{0}._thread_local_data.device_name"
SURELY_NO_STRATEGY = (
    "(not {0}.stack and (g := {0}._global_default_graph) is not None"
    " and not g._thread_local.__dict__.get('_distribution_strategy_stack'))"
)


def is_building() -> bool:
    """Whether operations go into a function's graph. `tf.init_scope` leaves that graph the default."""
    return not eager_context._thread_local_data.is_eager and default_graph().building_function


def device_name() -> str:
    """The device that this thread has asked for, if any."""
    return eager_context._thread_local_data.device_name  # type: ignore[no-any-return]


def strategy_key() -> tuple[Any, ...]:
    """The distribution strategy that this thread has entered, and which of its replicas it runs."""
    stack = default_graph()._distribution_strategy_stack
    if not stack:
        return ()
    replica = stack[-1].replica_context
    return stack[-1].strategy, replica and replica._replica_id


def seed() -> Any:
    return eager_context._seed


def seeded_random() -> Any:
    """The generator that `tf.random.set_seed` resets, or None without a seed."""
    return None if eager_context._seed is None else eager_context._rng


def without_autograph() -> Any:
    """Stop `Dataset.map` and its kin from converting callbacks a second time."""
    return ag_ctx.ControlStatusCtx(status=ag_ctx.Status.DISABLED)


@contextmanager
def without_stack_traces() -> Iterator[None]:
    """Give this thread's new operations one stack between them. Walking it for each takes a tenth of a trace."""
    thread, extract = threading.get_ident(), tf_stack.extract_stack
    shared = extract()
    tf_stack.extract_stack = lambda *args, **kw: shared if threading.get_ident() == thread else extract(*args, **kw)
    try:
        yield
    finally:
        tf_stack.extract_stack = extract


class Watched:
    """A graph mixin that hands the creation of each operation to `watcher`."""

    watcher: Callable[..., Any] | None = None

    def _create_op_internal(
        self,
        op_type: str,
        inputs: Sequence[Any],
        dtypes: Any = None,
        input_types: Any = None,
        name: str | None = None,
        attrs: Any = None,
        op_def: Any = None,
        compute_device: bool = True,
    ) -> Any:
        inherited = super()._create_op_internal  # type: ignore[misc]

        def create(prefix: str = "") -> Any:
            # A name scope would also rename variables and summaries. A final slash marks a name that is complete.
            full = prefix + name if name and name.endswith("/") else name
            return inherited(op_type, inputs, dtypes, input_types, full, attrs, op_def, compute_device)

        return create() if self.watcher is None else self.watcher(self, create, op_type, inputs, attrs)


class Substitute:
    """What a generated wrapper asks of the operation that it thinks it made, for the sake of a tape."""

    def __init__(self, output: Any, inputs: Sequence[Any], attrs: Any) -> None:
        self.outputs, self.inputs, self._attrs = [output], inputs, attrs

    def _get_attr_int(self, name: str) -> Any:
        return self._attrs[name].i

    def _get_attr_type(self, name: str) -> Any:
        return self._attrs[name].type


def nested_graph(kind: Any, name: str) -> Any:
    return kind(unique_name("", name), collections=default_graph()._collections)


@contextmanager
def building(graph: Any) -> Iterator[None]:
    """Make `graph` the default, and keep its stateful operations alive and in order."""
    with graph.as_default(), auto_control_deps.AutomaticControlDependencies() as order:
        yield
    graph.control_outputs.extend(order.ops_which_must_run)
    graph.collective_manager_ids_used = order.collective_manager_ids_used


def is_stateful(op: Any) -> bool:
    return bool(op._is_stateful)


def run_after(op: Any, earlier: Sequence[Any]) -> None:
    op._add_control_inputs(earlier)


def clear_caching_device(scope: Any) -> None:
    """The public setter refuses to run eagerly."""
    scope._caching_device = None


def watched_variables(graph: Any) -> list[Any]:
    return list(graph._watched_variables)


def seal(graph: Any, parameters: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Give a graph its inputs and outputs."""
    with graph.as_default():
        graph.outputs = [graph.capture(output) for output in outputs]
    graph.structured_outputs = list(graph.outputs)
    graph.inputs = [*parameters, *graph.internal_captures, *graph.deferred_internal_captures]
    graph.variables = graph._watched_variables


def build_if(test: Any, then: Any, orelse: Any) -> list[Any]:
    """An If over graphs that are already traced, which `tf.cond` cannot make."""
    captures = then.external_captures, orelse.external_captures
    with tf.name_scope("if") as name:
        return _built_from(
            [then, orelse],
            cond_v2._build_cond(test, then, orelse, *captures, False, add_identities=False, name=name),
        )


def build_while(test: Any, body: Any, initial: Sequence[Any], shapes: Sequence[Any]) -> list[Any]:
    """A While over graphs that are already traced. The test captures nothing."""
    deferred = tf.nest.flatten([get() for get in body.deferred_external_captures], expand_composites=True)
    captures = [*body.external_captures, *deferred]
    passed_on = [*body.internal_captures, *body.deferred_internal_captures]
    body.outputs.extend(passed_on)
    with test.as_default():
        while_v2._duplicate_body_captures_in_cond(test, captures)
    shapes = [*shapes, *(tensor.shape for tensor in passed_on)]
    with tf.name_scope("while") as name:
        outputs = while_v2._build_while_op([*initial, *captures], test, body, shapes, 10, name, len(shapes))
    outputs[0].op._loop_inputs = [*initial, *captures]
    return _built_from([test, body], outputs[: len(initial)])


def loop_inputs(op: Any) -> Sequence[Any]:
    """The first value of each input of a loop's body."""
    return getattr(op, "_loop_inputs", op.inputs)  # type: ignore[no-any-return]


def _built_from(graphs: list[Any], outputs: Sequence[Any]) -> list[Any]:
    # Under nested tapes the operation is wrapped in a call, which would hide its graphs.
    for output in outputs[:1]:
        output.op._built_from = graphs
    return list(outputs)


def subgraphs(op: Any) -> list[Any]:
    """The graphs that an If or While was built from."""
    names = "_true_graph", "_false_graph", "_cond_graph", "_body_graph"
    return getattr(op, "_built_from", None) or [getattr(op, name) for name in names if hasattr(op, name)]


def made_at(tensor: Any) -> int:
    """A number that is higher for a tensor that was made later."""
    return tensor._id  # type: ignore[no-any-return]


def run_eagerly(op: Any, inputs: Sequence[Any]) -> Sequence[Any]:
    """Run one graph operation on eager tensors."""
    attributes = [part for attr in op.op_def.attr for part in (attr.name, _attribute(op, attr))]
    return execute.execute(op.type.encode(), len(op.outputs), inputs, tuple(attributes), eager_context)  # type: ignore[no-any-return]


def _attribute(op: Any, attr: Any) -> Any:
    value = op.get_attr(attr.name)
    return value.as_datatype_enum if attr.type == "type" else value


def eager_tensor(array: Any, dtype: Any) -> Any:
    """An eager tensor in any mode, past the cache that keeps every Python scalar it has seen."""
    return EagerTensor(array, eager_context._thread_local_data.device_name or HOST, dtype.as_datatype_enum)


def is_graph_array(array: Any) -> bool:
    return isinstance(array._implementation, tensor_array_ops._GraphTensorArrayV2)


def set_items(items: list[Any], new: list[Any]) -> None:
    """Replace a list's items. The list of a `tf.Module` would compare them, and so ask tensors for their truth."""
    if hasattr(items, "_last_wrapped_list_snapshot"):
        vars(items)["_storage"][:] = vars(items)["_last_wrapped_list_snapshot"] = list(new)
    else:
        items[:] = new


def set_flow(array: Any, flow: Any) -> None:
    """Change a TensorArray in place, as its eager methods do."""
    array._implementation._flow = flow


array_with_flow: Callable[[Any, Any], Any] = tensor_array_ops.build_ta_with_new_flow
