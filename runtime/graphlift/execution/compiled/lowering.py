"""Interprets a traced graph for one set of input shapes, emitting a dataflow graph."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled.dataflow import Op, Tensor, known, size
from graphlift.execution.compiled.elementary import ELEMENTARY, FEWEST_ELEMENTS
from graphlift.execution.compiled.sizes import Sizes
from graphlift.execution.compiled.source import Graph, Source
from graphlift.execution.compiled.values import Filler, Foreign, Padded, Value, is_numeric
from graphlift.execution.host_calls import Kind, host_call_of
from graphlift.execution.operations import RULES, Uncompilable

# Takes the lowering, the operation and the values of its inputs. Gives one value, or a list of them.
Handler = Callable[..., Any]

# Keys of the state, beside one for each variable.
OK, FUEL = "ok", "fuel"
# Each level of loops may lower its body several times, so deep nests need a limit.
MOST_STEPS = 40_000


class Blocked(Exception):
    """An operation keeps the graph from being compiled."""

    def __init__(self, op: Op | None, reason: str) -> None:
        super().__init__(reason)
        self.op, self.reason = op, reason


class Unreachable(Blocked):
    """A run that gets to this operation belongs on the plain tier."""


@dataclasses.dataclass(frozen=True)
class Handlers:
    # For operations that have no row, or need more than their row knows.
    structural: Mapping[str, Handler]
    # For operations with a padded input.
    padded: Mapping[str, Handler]
    # The operations that only move values around, and must see fillers as such.
    moving: frozenset[str]


@dataclasses.dataclass
class Lowering:
    source: Source
    handlers: Handlers
    sizes: Sizes
    # Whether to refuse an operation that has no row even in a branch, which might never run.
    is_strict: bool
    # Whether to batch loops and use polynomials.
    is_bold: bool
    state: dict[Hashable, Tensor]
    # Host calls to make after a successful run, with their arguments.
    effects: list[tuple[Op, Callable[..., Any], list[Value]]] = dataclasses.field(default_factory=list)
    # The variables that each loop was found to write. Without this, nesting would cost 2 ** depth.
    written: dict[Op, list[Hashable]] = dataclasses.field(default_factory=dict)
    # The branches and loops around the operation being lowered.
    branch_depth: int = 0
    loop_depth: int = 0
    steps: int = 0
    # An operation that cannot be compiled, in a branch that is bet never to be taken.
    avoided: Blocked | None = None
    # What each tensor is when the padded inputs fill their rooms, or None if that depends on their values.
    largest: dict[int, Any] = dataclasses.field(default_factory=dict)

    def require(self, condition: Tensor) -> None:
        """Send the call to the plain tier unless `condition` holds."""
        if (decided := known(condition)) is None:
            self.state[OK] = tf.logical_and(self.state[OK], condition)
        elif not decided:
            raise ValueError("it fails for these inputs")

    def run(self, graph: Graph, inputs: Sequence[Value]) -> list[Value]:
        return self.run_ops(self.source.live_ops(graph), graph.inputs, inputs, graph.outputs)

    def run_ops(
        self, ops: Sequence[Op], parameters: Sequence[Tensor], inputs: Sequence[Value], outputs: Sequence[Tensor]
    ) -> list[Value]:
        values = dict(zip(map(id, parameters), inputs))
        dead = Filler()
        for op in ops:
            results = self.lower(op, [values.get(id(tensor), dead) for tensor in op.inputs])
            if op.name in getattr(op.graph, "fillers", ()):
                results = [Filler(result) for result in results]
            values.update(zip(map(id, op.outputs), results))
        return [values.get(id(tensor), dead) for tensor in outputs]

    def expand(self, function: Callable[..., Tensor], *inputs: Value) -> Value:
        """Lower what `function` does to `inputs`, so that the rows of its operations apply."""
        scratch = tf.__internal__.FuncGraph("expansion")
        with scratch.as_default():
            parameters = [_placeholder_for(value) for value in inputs]
            result = function(*parameters)
        ops = [op for op in scratch.get_operations() if op.type != "Placeholder"]
        return self.run_ops(ops, parameters, inputs, [result])[0]

    def lower(self, op: Op, inputs: list[Value]) -> list[Value]:
        self.steps += 1
        try:
            if self.steps > MOST_STEPS:
                raise Uncompilable("the graph is too large")
            if op.type not in self.handlers.moving:
                inputs = [(v.value if isinstance(v, Filler) and v.value is not None else v) for v in inputs]
                if any(isinstance(v, Foreign) for v in inputs):
                    raise Uncompilable("its input is not an array of numbers")
            results = self._handler(op, inputs)(self, op, *inputs)
        except Uncompilable as error:
            raise Blocked(op, str(error)) from None
        except (ValueError, IndexError) as error:
            # Shapes that do not fit; the kernel would say the same.
            raise Unreachable(op, str(error)) from error
        return results if isinstance(results, list) else [results]

    def _handler(self, op: Op, inputs: Sequence[Value]) -> Handler:
        if op.type in self.handlers.structural:
            return self.handlers.structural[op.type]
        if host_call_of(op) is not None:
            return Lowering._host_call
        if op.type in self.handlers.padded and any(isinstance(value, Padded) for value in inputs):
            return self.handlers.padded[op.type]
        return Lowering.dense

    def dense(self, op: Op, *inputs: Value) -> list[Tensor]:
        """Apply the operation's row."""
        if op.type not in RULES:
            raise Uncompilable("XLA has no equivalent with the same behaviour")
        if not all(is_numeric(tensor.dtype) for tensor in (*op.inputs, *op.outputs)):
            raise Uncompilable("XLA computes only with numbers")
        if any(isinstance(value, Filler) for value in inputs):
            raise ValueError("it reads a value that was never set")
        if not all(isinstance(value, tf.Tensor) for value in inputs):
            raise Uncompilable("the shape of its input depends on the data")
        if (
            self.is_bold
            and op.type in ELEMENTARY
            and inputs[0].dtype == tf.float64
            and size(inputs[0]) >= FEWEST_ELEMENTS
        ):
            return [ELEMENTARY[op.type](inputs[0], self.require)]
        results = list(RULES[op.type](op, list(inputs), self.require))
        if not all(result.shape.is_fully_defined() for result in results):
            raise Uncompilable("the shape of its result depends on the data")
        return results

    def _host_call(self, op: Op, *inputs: Value) -> list[Value]:
        call = host_call_of(op)
        assert call is not None
        if call.kind is Kind.RAISE:
            raise Unreachable(op, "it raises an exception")
        if call.kind is Kind.EFFECT and self.branch_depth:
            self.avoided = Unreachable(op, "it calls back into Python")
            raise self.avoided
        if call.kind is not Kind.EFFECT or self.loop_depth:
            raise Uncompilable("it calls back into Python")
        self.effects.append((op, call.callback, list(inputs)))
        return []


def _placeholder_for(value: Value) -> Tensor:
    if isinstance(value, Padded):
        shape = [None if (n := known(size)) is None else int(n) for size in value.sizes]
        return tf.raw_ops.Placeholder(dtype=value.data.dtype, shape=shape)
    return tf.raw_ops.Placeholder(dtype=value.dtype, shape=value.shape)
