"""Runs a whole loop as one kernel, on one thread.

XLA's CPU runtime dispatches each fused operation of a loop body separately, for about 50 ns each. It
compiles a call as one piece of machine code instead if the call has the attributes below, and the only
way to set them from a TensorFlow graph is a StableHLO module that calls back into the graph.
"""

from collections.abc import Sequence

from graphlift.execution.compiled.costs import PARTIAL_READS, elements_touched, is_product
from graphlift.execution.compiled.dataflow import Loop, Node, Op, Tensor, known, size, varying
from graphlift.execution.compiled.schedule import Branch, Schedule
from graphlift.tf_private.compiling import Attrs, AttrValue

# XLA gives larger reductions to a library, which a kernel cannot call.
LARGEST_REDUCTION = 4095
LARGEST_OPERAND = 1 << 16
SPLIT_BYTES, SHORTEST_COPY = 1 << 19, 64
# With operands this large, XLA's separate kernels are sometimes the faster, so both are timed.
DOUBTFUL_OPERAND = 1024
REDUCTIONS = {"Sum", "Mean", "Max", "Min", "Prod", "Softmax", "LogSoftmax", "BiasAddGrad", "L2Loss", "Cumsum"}
REDUCTIONS |= {"SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"}
# These need XLA's runtime.
CALLS_OUT = ("Scatter", "Segment", "TopK", "Sort", "FFT", "Cholesky", "Matrix", "Pool", "Resize", "Patches", "Norm")
ELEMENT_TYPES = {"bool": "i1", "bfloat16": "bf16", "complex64": "complex<f32>", "complex128": "complex<f64>"}

# XLA aborts the process if a kernel does not use one of its parameters, so the kernel also returns them.
MODULE = """module {{
  func.func @main({parameters}) -> ({results}) {{
    %r:{total} = call @kernel({arguments})
      {{mhlo.frontend_attributes = {{xla_cpu_small_call = "true", inlineable = "false"}}}}
      : ({types}) -> ({everything})
    return {returned} : {results}
  }}
  func.func private @kernel({parameters}) -> ({everything}) {{
    %r:{count} = stablehlo.custom_call @tf.call_tf_function({arguments})
      {{api_version = 2 : i32, tf.backend_config = {{called_index = 0 : i64}}}} : ({types}) -> ({results})
    return {all_returned} : {everything}
  }}
}}"""


def fits(schedule: Schedule, node: Node) -> bool:
    """Whether a node can be part of a kernel."""
    if isinstance(node, Loop | Branch):
        regions = [schedule.bodies[node]] if isinstance(node, Loop) else node.arms
        return all(fits(schedule, inner) for region in regions for inner in region.nodes)
    if is_product(node):
        return node.type == "MatMul" and 1 in node.outputs[0].shape
    largest = LARGEST_REDUCTION if node.type in REDUCTIONS else LARGEST_OPERAND
    return elements_touched(node) <= largest and not any(word in node.type for word in CALLS_OUT)


def is_doubtful(loop: Loop) -> bool:
    nodes = varying([slot.next for slot in loop.slots], loop)
    return any(not isinstance(node, Loop) and elements_touched(node) >= DOUBTFUL_OPERAND for node in nodes)


def must_not_fuse(op: Op) -> bool:
    """In a kernel, a fused join of long rows tests each element's position, and so is not vectorised."""
    if op.type != "ConcatV2" or known(op.inputs[-1]) not in (-1, op.outputs[0].shape.rank - 1):
        return False
    return bool(op.outputs[0].shape[-1] >= SHORTEST_COPY)


def needs_own_kernel(op: Op) -> bool:
    """XLA judges a small read of a large tensor by the tensor, and spreads it over threads at 25 us a time."""
    if op.type not in PARTIAL_READS or not op.graph.depends[op]:
        return False
    whole, part = (size(tensor) * int(tensor.dtype.size) for tensor in (op.inputs[0], op.outputs[0]))
    return whole >= SPLIT_BYTES > part


def _type(tensor: Tensor) -> str:
    name = tensor.dtype.name
    element = ELEMENT_TYPES.get(name) or name.replace("float", "f").replace("int", "i")
    return f"tensor<{''.join(f'{n}x' for n in tensor.shape)}{element}>"


def call_attrs(function: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Attrs:
    """The attributes of an XlaCallModule that runs `function` as one kernel."""
    types, results = list(map(_type, inputs)), list(map(_type, outputs))
    arguments, returned = [f"%a{i}" for i in range(len(inputs))], [f"%r#{i}" for i in range(len(outputs))]
    lists = {
        "parameters": map("{}: {}".format, arguments, types),
        "arguments": arguments,
        "types": types,
        "results": results,
        "everything": results + types,
        "returned": returned,
        "all_returned": returned + arguments,
    }
    joined = {name: ", ".join(items) for name, items in lists.items()}
    module = MODULE.format(count=len(outputs), total=len(outputs) + len(inputs), **joined)
    return {
        "version": AttrValue(i=9),
        "module": AttrValue(s=module.encode()),
        "platforms": AttrValue(list={"s": [b"CPU"]}),
        "function_list": AttrValue(list={"func": [{"name": function}]}),
        "Tin": AttrValue(list={"type": [tensor.dtype.as_datatype_enum for tensor in inputs]}),
        "Tout": AttrValue(list={"type": [tensor.dtype.as_datatype_enum for tensor in outputs]}),
        "Sout": AttrValue(list={"shape": [tensor.shape.as_proto() for tensor in outputs]}),
    }
