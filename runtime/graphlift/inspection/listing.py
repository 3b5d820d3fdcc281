"""A traced graph as nested steps, without what only the machine needs.

Small constants stand where they are used, a captured value keeps its outer name, and copies and unused
operations are left out.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.compiled.source import CASES, IFS, WHILES, Source, arguments, line_of
from graphlift.execution.host_calls import Kind, host_call_of
from graphlift.guards.describe import tensor_type
from graphlift.inspection.report import SourceLine

_MOST_ITEMS_SHOWN = 4
_HOST_CALLS = {Kind.EFFECT: "CallPython", Kind.RAISE: "RaiseInPython", Kind.QUERY: "AskPython"}
# The other attributes repeat what the types of inputs and results show, or are addressed to the runtime.
_SHOWN_ATTRIBUTES = {"int", "float", "bool", "string", "list(int)", "list(float)"}
_UNSHOWN = {"N", "parallel_iterations", "token", "config", "config_proto", "executor_type", "summarize"}


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    type: str
    is_literal: bool = False


@dataclass(frozen=True)
class Block:
    label: str
    parameters: list[Value]
    steps: list["Step"]
    results: list[Value]


@dataclass(frozen=True)
class Step:
    operation: str
    operands: list[Value]
    attributes: list[str]
    results: list[Value]
    line: SourceLine | None
    blocks: list[Block]
    """The branches of an `If`, the test and body of a `While`, or the function of a call."""


def listing_of(graph: Any, name: str) -> Block:
    return _Lister(graph).function(name)


class _Lister:
    def __init__(self, graph: Any) -> None:
        self._source = Source(graph)
        self._values: dict[Any, Value] = {}
        self._numbers = itertools.count(1)

    def function(self, name: str) -> Block:
        graph = self._source.graph
        variables = {id(variable.handle): variable for variable in graph.variables}
        captured = {inner.ref(): variables.get(id(outer)) for outer, inner in graph.captures}
        inputs: list[Value] = []
        for tensor in filter(self._source.is_live, graph.inputs):
            if (variable := captured.get(tensor.ref())) is not None:
                label, kind = (
                    variable.name.removesuffix(":0"),
                    f"variable {tensor_type(variable.dtype, variable.shape)}",
                )
            else:
                label, kind = "captured" if tensor.ref() in captured else tensor.op.name, _type_of(tensor)
            taken = {value.name for value in inputs}
            names = itertools.chain([label], (f"{label}_{number}" for number in itertools.count(1)))
            inputs.append(Value(next(free for free in names if free not in taken), kind))
            self._values[tensor.ref()] = inputs[-1]
        return Block(name, inputs, self._steps(graph, None), self._known(self._source.outputs))

    def _known(self, tensors: Sequence[Any]) -> list[Value]:
        return [self._values[tensor.ref()] for tensor in tensors if tensor.ref() in self._values]

    def _fresh(self, tensors: Sequence[Any]) -> list[Value]:
        self._values.update({t.ref(): Value(f"%{next(self._numbers)}", _type_of(t)) for t in tensors})
        return self._known(tensors)

    def _alias(self, tensors: Sequence[Any], originals: Sequence[Any]) -> None:
        for tensor, original in zip(tensors, originals):
            self._values.update({tensor.ref(): value for value in self._known([original])})

    def _steps(self, graph: Any, outer_line: SourceLine | None) -> list[Step]:
        steps = []
        for op in self._source.live_ops(graph):
            if op.type == "Identity":
                self._alias(op.outputs, op.inputs)
            elif op.type == "Const" and (text := _literal(op.outputs[0])):
                self._values[op.outputs[0].ref()] = Value(text, _type_of(op.outputs[0]), is_literal=True)
            else:
                found = line_of(op)
                steps.append(self._step(op, SourceLine.at(*found) if found else outer_line))
        return steps

    def _step(self, op: Any, line: SourceLine | None) -> Step:
        source, graphs = self._source, self._source.called.get(op, [])
        for graph in graphs:
            self._alias(graph.inputs, arguments(op))
        if op.type in WHILES:
            return self._loop(op, line)
        live = [index for index, output in enumerate(op.outputs) if source.is_live(output) or not graphs]
        labels = ["then", "else"] if op.type in IFS else [f"case {index}" for index in range(len(graphs))]
        blocks = [
            Block(label, [], self._steps(graph, line), self._known([graph.outputs[index] for index in live]))
            for label, graph in zip(labels if op.type in IFS + CASES else ["call"], graphs)
        ]
        operands = op.inputs[: op.type in IFS + CASES] if graphs else op.inputs
        call = host_call_of(op)
        name = _HOST_CALLS[call.kind] if call else op.type.removeprefix("Stateless") if graphs else op.type
        results = self._fresh([op.outputs[index] for index in live])
        return Step(name, self._known(operands), _attributes(op), results, line, blocks)

    def _loop(self, op: Any, line: SourceLine | None) -> Step:
        source = self._source
        test, body = source.called[op]
        live = [index for index, tensor in enumerate(body.inputs) if source.is_live(tensor)]
        carried = [index for index in live if not source.passes_through(body, index)]
        state = self._fresh([body.inputs[index] for index in carried])
        self._alias(test.inputs, body.inputs)
        self._alias(op.outputs, op.inputs)
        blocks = [
            Block("test", state, self._steps(test, line), self._known(test.outputs)),
            Block("body", state, self._steps(body, line), self._known([body.outputs[index] for index in carried])),
        ]
        initial = self._known([op.inputs[index] for index in carried])
        return Step("While", initial, [], self._fresh([op.outputs[index] for index in carried]), line, blocks)


def _type_of(tensor: Any) -> str:
    return tensor_type(tensor.dtype, tensor.shape)


def _literal(constant: Any) -> str | None:
    if constant.shape.num_elements() > _MOST_ITEMS_SHOWN or constant.dtype in (tf.variant, tf.resource):
        return None
    return _spelled(np.asarray(tf.make_ndarray(constant.op.get_attr("value")))[()])


def _spelled(value: Any) -> str:
    if isinstance(value, np.ndarray | list):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        return repr(text if len(text) <= 40 else f"{text[:37]}...")
    return f"{value:g}" if isinstance(value, float) and not isinstance(value, np.generic) else str(value)


def _attributes(op: Any) -> list[str]:
    given = op.node_def.attr
    return [
        f"{attr.name}={_spelled(op.get_attr(attr.name))}"
        for attr in op.op_def.attr
        if attr.type in _SHOWN_ATTRIBUTES and attr.name not in _UNSHOWN and given[attr.name] != attr.default_value
    ]
