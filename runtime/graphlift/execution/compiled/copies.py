"""Copies a traced graph for the plain tier, with changes."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled.dataflow import Op, Tensor, in_order
from graphlift.execution.compiled.source import CALLS, CASES, IFS, WHILES, Graph, Source, predecessors
from graphlift.tf_private import compiling
from graphlift.tf_private.tracing import run_after

FUNCTION_ATTRS = {
    **dict.fromkeys(IFS, ("then_branch", "else_branch")),
    **dict.fromkeys(WHILES, ("cond", "body")),
    **dict.fromkeys(CALLS, ("f",)),
    **dict.fromkeys(CASES, ()),
}


class Copy:
    """One graph being copied. Subclasses say what to change. Captures become ordinary inputs."""

    def __init__(self, source: Source, original: Graph) -> None:
        self.source, self.original = source, original
        self.graph = tf.__internal__.FuncGraph(compiling.unique_name(original.name))
        self.tensors: dict[int, Tensor] = {}
        self.outputs = source.outputs if original is source.graph else original.outputs
        stateful = filter(compiling.is_stateful, source.ops[original])
        roots = [*(tensor.op for tensor in self.outputs), *original.control_outputs, *stateful]
        self.needed = set(in_order([*roots, *source.live_ops(original)], predecessors))
        # The new operations that stand for an old one in control edges.
        self.ops: dict[Op, list[Op]] = {}

    def changes(self, op: Op) -> bool:
        """Whether the graphs that `op` calls need copies of their own."""
        raise NotImplementedError

    def nested(self, original: Graph) -> "Copy":
        raise NotImplementedError

    def fill(self, ops: Sequence[Op]) -> None:
        for op in ops:
            self.copy(op)

    def make(self) -> Graph:
        original, graph = self.original, self.graph
        with graph.as_default():
            for tensor in original.inputs:
                self.copy(tensor.op)
            self.fill([op for op in self.source.ops[original] if op in self.needed and op not in self.ops])
        graph.inputs = self.new(original.inputs)
        graph.outputs = self.new(self.outputs)
        graph.structured_outputs = list(graph.outputs)
        graph.control_outputs = list(dict.fromkeys(graph.control_outputs + self.new_ops(original.control_outputs)))
        return graph

    def new(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [self.tensors[id(tensor)] for tensor in tensors]

    def new_ops(self, ops: Sequence[Op]) -> list[Op]:
        return list(dict.fromkeys(new for op in ops for new in self.ops.get(op, ())))

    def copy(self, op: Op) -> Op:
        attrs: dict[str, Any] = {key: value for key, value in op.node_def.attr.items() if key != "_class"}
        kind = op.type
        if is_changed := op in self.source.called and self.changes(op):
            # Its graphs may have gained effects, which a stateless operation would lose.
            kind = "StatefulPartitionedCall" if kind in CALLS else kind.removeprefix("Stateless")
            names = [compiling.add_function(self.nested(graph).make()) for graph in self.source.called[op]]
            functions = [{"name": name} for name in names]
            attrs |= {key: compiling.AttrValue(func=f) for key, f in zip(FUNCTION_ATTRS[op.type], functions)}
            if op.type in CASES:
                attrs["branches"] = compiling.AttrValue(list={"func": functions})
        else:
            compiling.share_functions(op)
        earlier = [o for o in self.new_ops(op.control_inputs) if o.graph is tf.compat.v1.get_default_graph()]
        with tf.device(op.device or None):
            new = compiling.copy_op(op, kind, self.new(op.inputs), attrs)
        # `tf.control_dependencies` would drop an edge from a branch that also gives an input, and with it the wait for
        # that branch's effects.
        run_after(new, earlier)
        if is_changed:
            self.graph.control_outputs.append(new)
        self.ops[op] = [new]
        self.tensors.update(zip(map(id, op.outputs), new.outputs))
        return new
