"""The whole way from traced operations to the function definitions of one XLA program."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.buckets import Bucket
from graphlift.execution.compiled.arrays import elements
from graphlift.execution.compiled.control_flow import CONTROL_FLOW
from graphlift.execution.compiled.dataflow import (
    Dataflow,
    Op,
    Tensor,
    in_order,
    ints,
    known,
    operands,
    parameter,
    producer,
)
from graphlift.execution.compiled.fast_forms import speed_up, update_in_place
from graphlift.execution.compiled.lists import LISTS
from graphlift.execution.compiled.lowering import FUEL, OK, Blocked, Handlers, Lowering
from graphlift.execution.compiled.padded import PADDED, PADDING
from graphlift.execution.compiled.schedule import Schedule
from graphlift.execution.compiled.shapes import SHAPES
from graphlift.execution.compiled.simplify import SIMPLIFICATIONS
from graphlift.execution.compiled.sizes import Sizes
from graphlift.execution.compiled.slices import SLICES
from graphlift.execution.compiled.source import Source
from graphlift.execution.compiled.values import Filler, Foreign, Padded, Value, Variable, data_of, is_numeric, padded
from graphlift.execution.compiled.variables import VARIABLES
from graphlift.execution.compiled.writer import Function, Writer, type_attr
from graphlift.tf_private import compiling

# A status vector starts with 0 for success, 1 for a failed check, or this.
OUT_OF_FUEL = 2


def _assert(lowering: Lowering, op: Op, condition: Tensor, *message: Value) -> list[Value]:
    lowering.require(tf.reshape(condition, []))
    return []


IDENTITIES = ["Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot"]
HANDLERS = Handlers(
    structural={
        **dict.fromkeys(IDENTITIES, lambda lowering, op, *inputs: list(inputs)),
        "NoOp": lambda lowering, op: [],
        "Assert": _assert,
        **CONTROL_FLOW,
        **VARIABLES,
        **LISTS,
        **SLICES,
        **SHAPES,
        **PADDING,
    },
    padded=PADDED,
    moving=frozenset(
        [*IDENTITIES, *CONTROL_FLOW, "Assert", "OptionalFromValue", "OptionalGetValue", "TensorListPushBack"]
    ),
)


@dataclasses.dataclass(frozen=True)
class Options:
    fuel: int
    # Whether to use the optimisations that rest on more than plain XLA: batches, kernels and fast forms.
    is_bold: bool = True
    has_kernels: bool = True
    # Whether an operation that cannot be compiled is an error even in a branch.
    is_strict: bool = False
    # The inputs that come padded. Their sizes are then one more input.
    bucket: Bucket = ()


@dataclasses.dataclass(frozen=True)
class Piece:
    """Operations of one graph, and the tensors at their boundary."""

    ops: Sequence[Op]
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    # A graph calls it. So in place of a status it returns each padded result's sizes, and the ok flag.
    is_island: bool = False


@dataclasses.dataclass(frozen=True)
class Translation:
    """The program returns the piece's outputs, the arguments of its effects, and perhaps a status vector."""

    # The first is the one to call.
    definitions: list[Any]
    # Which inputs of the piece it takes.
    taken: list[bool]
    # The ranks of the padded results, by position. Their sizes follow the code in the status vector.
    trimmed: dict[int, int]
    effects: list[tuple[Callable[..., Any], int]]
    has_status: bool
    # An operation in a branch that the program bets is never taken.
    avoided: Blocked | None
    has_doubtful_kernel: bool


def translate(source: Source, piece: Piece, specs: Sequence[Any], sizes: Sizes, options: Options) -> Translation:
    """`specs` describes each input of the piece, or the contents of the variable that it is."""
    graph = Dataflow(SIMPLIFICATIONS)
    with compiling.stop_recording(), graph.as_default():
        lowering = Lowering(source, HANDLERS, sizes, options.is_strict, options.is_bold, {})
        lowering.state |= {OK: tf.constant(True), FUEL: tf.constant(options.fuel, tf.int64)}
        inputs = [_input(lowering, tensor, spec) for tensor, spec in zip(piece.inputs, specs, strict=True)]
        if options.bucket:
            inputs.append(_pad_inputs(lowering, inputs, options.bucket))
        before = dict(lowering.state)
        values = lowering.run_ops(piece.ops, piece.inputs, inputs, piece.outputs)
        results = [_result(tensor.op, tensor, value) for tensor, value in zip(piece.outputs, values)]
        results += [_result(op, *pair) for op, _, arguments in lowering.effects for pair in zip(op.inputs, arguments)]
        trimmed = {i: len(value.sizes) for i, value in enumerate(results) if isinstance(value, Padded)}
        outputs = list(map(data_of, results))

        has_fuel = lowering.state[FUEL] >= 0
        ok = lowering.state[OK] & has_fuel
        has_status = bool(trimmed) or not known(ok)
        if piece.is_island:
            outputs += [*(tf.where(ok, tf.stack(results[i].sizes), 0) for i in trimmed), ok]
        elif has_status:
            code = tf.where(has_fuel, tf.cast(~ok, tf.int32), ints(OUT_OF_FUEL))
            outputs.append(tf.stack([code, *(size for i in trimmed for size in results[i].sizes)]))
        writes = {
            key: tf.where(ok, value, before[key])
            for key, value in lowering.state.items()
            if isinstance(key, Variable) and value is not before[key]
        }
        if options.is_bold:
            checked = set(in_order([producer(ok)], lambda node: map(producer, operands(node))))
            writes = {key: update_in_place(lowering.state[key], value, checked) for key, value in writes.items()}
            faster = speed_up([*outputs, *writes.values()])
            outputs, writes = faster[: len(outputs)], dict(zip(writes, faster[len(outputs) :]))

    taken = [not isinstance(value, Foreign) for value in inputs]
    writer = _write(graph, list(itertools.compress(inputs, taken)), outputs, writes, options)
    effects = [(callback, len(arguments)) for _, callback, arguments in lowering.effects]
    bets = lowering.avoided, writer.has_doubtful_kernel
    return Translation(writer.definitions, taken, trimmed, effects, has_status, *bets)


def _write(
    graph: Dataflow,
    inputs: Sequence[Value],
    outputs: Sequence[Tensor],
    writes: dict[Variable, Tensor],
    options: Options,
) -> Writer:
    writer = Writer(Schedule(graph, [*outputs, *writes.values()]), options.is_bold and options.has_kernels)
    main = Function(writer, [value.handle if isinstance(value, Variable) else data_of(value) for value in inputs])
    main.write(writer.schedule.root)
    readers = defaultdict(list)
    for node in main.definition.node_def:
        for name in node.input:
            readers[name].append(f"^{node.name}")
    for variable, value in writes.items():
        # A new value need not depend on the old one, and then only this keeps the read first.
        handle = main.name_of(variable.handle)
        named = [handle, main.name_of(value), *readers[handle]]
        write = main.node("AssignVariableOp", named, {"dtype": type_attr(value.dtype)})
        main.definition.signature.control_output.append(write)
        main.definition.control_ret[write] = write
    main.finish(outputs)
    main.definition.signature.is_stateful = any(isinstance(value, Variable) for value in inputs)
    main.definition.attr["_XlaMustCompile"].b = True
    return writer


def _input(lowering: Lowering, tensor: Tensor, spec: Any) -> Value:
    if spec is None or not spec.shape.is_fully_defined() or not is_numeric(spec.dtype):
        return Foreign()
    if tensor.dtype != tf.resource:
        return parameter(None, spec.dtype, spec.shape)
    variable = Variable(parameter(None, tf.resource, []))
    lowering.state[variable] = tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=spec.dtype)
    lowering.state[variable].set_shape(spec.shape)
    return variable


def _pad_inputs(lowering: Lowering, inputs: list[Value], bucket: Bucket) -> Tensor:
    """Replace the inputs that `bucket` has rooms for, and give the vector of their sizes."""
    largest = [room.shape[axis] for room in bucket for axis in room.open_axes]
    vector = parameter(None, tf.int32, [len(largest)])
    lowering.largest[id(vector)] = np.array(largest, np.int32)
    sizes = iter(elements(vector))
    for room in bucket:
        own = [next(sizes) if axis in room.open_axes else size for axis, size in enumerate(room.shape)]
        inputs[room.position] = padded(parameter(None, inputs[room.position].dtype, room.shape), own)
    return vector


def _result(op: Op, tensor: Tensor, value: Value) -> Value:
    value = value.value if isinstance(value, Filler) else value
    # An optional is lowered to its contents, which cannot stand for it outside.
    if not isinstance(value, tf.Tensor | Padded) or not is_numeric(tensor.dtype):
        raise Blocked(op, "its result leaves the graph, and is not an array of numbers")
    return value
