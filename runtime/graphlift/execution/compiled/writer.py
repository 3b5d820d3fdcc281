"""Writes a scheduled dataflow graph as TensorFlow function definitions."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled import kernels
from graphlift.execution.compiled.dataflow import Loop, Node, Op, Tensor, known
from graphlift.execution.compiled.schedule import Branch, Region, Schedule, is_repeatable
from graphlift.tf_private.compiling import Attrs, AttrValue, FunctionDef

_serial_numbers = itertools.count()


def type_attr(dtype: Any) -> Any:
    return AttrValue(type=dtype.as_datatype_enum)


def _types_attr(tensors: Sequence[Tensor]) -> Any:
    return AttrValue(list={"type": [tensor.dtype.as_datatype_enum for tensor in tensors]})


def _output_names(op: Op) -> list[str]:
    attrs = op.graph.attrs[op]
    names = []
    for output in op.op_def.output_arg:
        count = attrs[output.number_attr].i if output.number_attr else 1
        count = len(attrs[output.type_list_attr].list.type) if output.type_list_attr else count
        names += [f"{output.name}:{index}" for index in range(count)]
    return names


class Function:
    """One definition. A tensor that it uses and does not compute becomes one more of its `arguments`."""

    def __init__(self, writer: Writer, arguments: Sequence[Tensor], is_kernel: bool = False) -> None:
        self.writer = writer
        # Whether it is, or is called by, a single kernel.
        self._is_kernel = is_kernel
        self.definition = FunctionDef()
        self.name = self.definition.signature.name = f"graphlift_compiled_{next(_serial_numbers)}"
        self.attr = AttrValue(func={"name": self.name})
        self.arguments: list[Tensor] = []
        self._names: dict[int, str] = {}
        writer.definitions.append(self.definition)
        for argument in arguments:
            self._accept(argument)

    def _accept(self, tensor: Tensor) -> None:
        self._names[id(tensor)] = f"argument_{id(tensor):x}"
        self.arguments.append(tensor)

    def name_of(self, tensor: Tensor) -> str:
        if id(tensor) not in self._names:
            (self._op(tensor.op) if is_repeatable(tensor.op) else self._accept(tensor))
        return self._names[id(tensor)]

    def node(self, kind: str, inputs: Sequence[str], attrs: Attrs) -> str:
        node = self.definition.node_def.add(name=f"{kind}_{len(self.definition.node_def)}", op=kind, input=inputs)
        for key, value in attrs.items():
            node.attr[key].CopyFrom(value)
        return str(node.name)

    def finish(self, outputs: Sequence[Tensor]) -> None:
        self.returning([(self.name_of(tensor), tensor.dtype) for tensor in outputs], self.arguments)

    def returning(self, results: Sequence[tuple[str, Any]], arguments: Sequence[Tensor]) -> None:
        """`arguments` may hold more than this function needs, if a sibling does."""
        signature = self.definition.signature
        for tensor in arguments:
            signature.input_arg.add(name=f"argument_{id(tensor):x}", type=tensor.dtype.as_datatype_enum)
        for index, (name, dtype) in enumerate(results):
            signature.output_arg.add(name=f"result_{index}", type=dtype.as_datatype_enum)
            self.definition.ret[f"result_{index}"] = name

    def write(self, region: Region) -> None:
        for node in region.nodes:
            is_loop = isinstance(node, Loop)
            if isinstance(node, Branch):
                self._branch(node)
            elif (
                self.writer.makes_kernels
                and not self._is_kernel
                and (kernels.fits(self.writer.schedule, node) if is_loop else kernels.needs_own_kernel(node))
            ):
                self._kernel(node, node.results if is_loop else node.outputs)
            else:
                (self._loop if is_loop else self._op)(node)

    def _nested(self, arguments: Sequence[Tensor] = ()) -> Function:
        return Function(self.writer, arguments, self._is_kernel)

    def _call(self, kind: str, inputs: Sequence[Tensor], attrs: Attrs, outputs: Sequence[Tensor]) -> None:
        name = self.node(kind, [self.name_of(tensor) for tensor in inputs], attrs)
        self._names.update((id(tensor), f"{name}:output:{index}") for index, tensor in enumerate(outputs))

    def _op(self, op: Op) -> None:
        inputs, attrs = [self.name_of(tensor) for tensor in op.inputs], op.graph.attrs[op]
        if is_apart := self._is_kernel and kernels.must_not_fuse(op):
            inputs[:-1] = map(self._barrier, inputs[:-1], op.inputs)
        name = self.node(op.type, inputs, attrs)
        for tensor, port in zip(op.outputs, _output_names(op)):
            self._names[id(tensor)] = self._barrier(f"{name}:{port}", tensor) if is_apart else f"{name}:{port}"

    def _barrier(self, name: str, tensor: Tensor) -> str:
        return self.node("XlaOptimizationBarrier", [name], {"T": _types_attr([tensor])}) + ":output:0"

    def _branch(self, branch: Branch) -> None:
        arms = self._nested(), self._nested()
        results = []
        for position, (arm, region) in enumerate(zip(arms, branch.arms), 1):
            arm.write(region)
            results.append([(arm.name_of(op.inputs[position]), op.outputs[0].dtype) for op in branch.selects])
        shared = list({id(tensor): tensor for arm in arms for tensor in arm.arguments}.values())
        for arm, returned in zip(arms, results):
            arm.returning(returned, shared)
        outputs = [op.outputs[0] for op in branch.selects]
        attrs = {"Tcond": type_attr(tf.bool), "Tin": _types_attr(shared), "Tout": _types_attr(outputs)}
        attrs |= {"then_branch": arms[0].attr, "else_branch": arms[1].attr}
        self._call("StatelessIf", [branch.selects[0].inputs[0], *shared], attrs, outputs)

    def _loop(self, loop: Loop) -> None:
        parameters = [slot.parameter for slot in loop.slots]
        body, test = self._nested(parameters), self._nested(parameters)
        body.write(self.writer.schedule.bodies[loop])
        for tensor in [slot.next for slot in loop.slots]:
            body.name_of(tensor)
        if loop.limit is None:
            going = test.name_of(parameters[1])
        else:
            if known(loop.limit) is None:
                body.name_of(loop.limit)
            compared = [test.name_of(parameters[0]), test.name_of(loop.limit)]
            going = test.node("Less", compared, {"T": type_attr(tf.int32)}) + ":z:0"
        captured = body.arguments[len(parameters) :]
        body.finish([*(slot.next for slot in loop.slots), *captured])
        test.returning([(going, tf.bool)], body.arguments)
        attrs = {"T": _types_attr(body.arguments), "cond": test.attr, "body": body.attr}
        self._call("StatelessWhile", [*(slot.first for slot in loop.slots), *captured], attrs, loop.results)

    def _kernel(self, node: Node, results: Sequence[Tensor]) -> None:
        kernel = Function(self.writer, (), is_kernel=True)
        self.writer.has_doubtful_kernel |= isinstance(node, Loop) and kernels.is_doubtful(node)
        kernel.write(Region(nodes=[node]))
        kernel.finish(results)
        self._call(
            "XlaCallModule", kernel.arguments, kernels.call_attrs(kernel.name, kernel.arguments, results), results
        )


@dataclasses.dataclass
class Writer:
    """Collects the definitions of one program. The first is the one to call."""

    schedule: Schedule
    makes_kernels: bool
    has_doubtful_kernel: bool = False
    definitions: list[Any] = dataclasses.field(default_factory=list)
