"""What a traced graph calls, and which of its operations matter."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from graphlift.execution.compiled.dataflow import Op, Tensor, in_order
from graphlift.execution.host_calls import Kind, host_call_of
from graphlift.tf_private import compiling

Graph = Any

IFS = "If", "StatelessIf"
CASES = "Case", "StatelessCase"
WHILES = "While", "StatelessWhile"
CALLS = "PartitionedCall", "StatefulPartitionedCall"
# Stateful, but of no consequence unless someone uses the result.
READS = {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "DisableCopyOnRead"}


def arguments(op: Op) -> list[Tensor]:
    """The inputs that an operation passes to the graphs it calls."""
    return list(op.inputs[1:] if op.type in IFS + CASES else op.inputs)


def predecessors(op: Op) -> list[Op]:
    return [*(tensor.op for tensor in op.inputs), *op.control_inputs]


def _called_by(op: Op) -> list[Graph]:
    if op.type in IFS:
        functions = {"_true_graph": op.get_attr("then_branch"), "_false_graph": op.get_attr("else_branch")}
    elif op.type in CASES:
        functions = {f"_branch_graph_{i}": branch for i, branch in enumerate(op.get_attr("branches"))}
    elif op.type in WHILES:
        functions = {"_cond_graph": op.get_attr("cond"), "_body_graph": op.get_attr("body")}
    else:
        functions = {"": op.get_attr("f")}
    inputs = op.outputs if op.type in WHILES else arguments(op)
    return [compiling.called_graph(op, cache, function.name, inputs) for cache, function in functions.items()]


def is_checkpoint(op: Op) -> bool:
    return (call := host_call_of(op)) is not None and call.kind is Kind.CHECKPOINT


def line_of(op: Op) -> tuple[str, int] | None:
    return getattr(op.graph, "lines", {}).get(op.name)


class Source:
    """A traced graph with the graphs below it."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # Taken now, because a gradient taken later appends to them.
        self.outputs = list(graph.outputs)
        # The operations of each graph, in program order.
        self.ops: dict[Graph, list[Op]] = {}
        self.called: dict[Op, list[Graph]] = {}
        # Operations that write, print or fail, and those that call one.
        self.effects: set[Op] = set()
        self._bodies: set[Graph] = set()
        self._needs: dict[Any, list[Any]] = defaultdict(list)
        self._survey(graph)
        # A stateful operation with a seed of its own, if there is one.
        self.seeded = next((op for op in self.effects if "seed" in op.node_def.attr and op.get_attr("seed")), None)
        self._live = set(in_order([*self.effects, *map(self._key, self.outputs)], self._needs.__getitem__))

    def live_ops(self, graph: Graph) -> list[Op]:
        return [op for op in self.ops[graph] if op in self._live and op.type != "Placeholder"]

    def is_live(self, tensor: Tensor) -> bool:
        return self._key(tensor) in self._live

    def walk(self, graph: Graph) -> Iterator[Op]:
        """The live operations of a graph and of all below it."""
        for op in self.live_ops(graph):
            yield op
            for called in self.called.get(op, ()):
                yield from self.walk(called)

    def tensors(self, graph: Graph | None = None) -> Iterator[Tensor]:
        """The live tensors of a graph and of all below it, once each."""
        graphs = in_order(
            [graph or self.graph], lambda g: [c for op in self.live_ops(g) for c in self.called.get(op, ())]
        )
        return (t for g in graphs for op in self.ops[g] for t in op.outputs if self.is_live(t))

    def passes_through(self, graph: Graph, index: int) -> bool:
        tensor = graph.outputs[index]
        while tensor.op.type == "Identity":
            tensor = tensor.op.inputs[0]
        return tensor is graph.inputs[index]

    def origin(self, handle: Tensor) -> Tensor:
        """Where a variable's handle first appears. Loops hand it on, and their gradients read it from them."""
        op = handle.op
        if op.type == "Identity" or op.type in WHILES:
            return self.origin(op.inputs[handle.value_index])
        caller = next((caller for caller, graphs in self.called.items() if op.graph in graphs), None)
        if op.type != "Placeholder" or caller is None:
            return handle
        return self.origin(next(outer for inner, outer in zip(op.graph.inputs, arguments(caller)) if inner is handle))

    def is_only_indexed(self, vector: Tensor) -> bool:
        """Whether all that happens to a vector is `len(vector)` and `vector[i]`."""
        if any(vector is output for output in vector.graph.outputs) and not self._is_unused_slot(vector):
            return False
        return all(self._only_indexes(op, vector) for op in vector.consumers() if op in self._live)

    def _is_unused_slot(self, tensor: Tensor) -> bool:
        return tensor.graph in self._bodies and all(
            self.passes_through(tensor.graph, i) for i, output in enumerate(tensor.graph.outputs) if output is tensor
        )

    def _only_indexes(self, op: Op, vector: Tensor) -> bool:
        if op.type == "StridedSlice":
            is_index = op.get_attr("shrink_axis_mask") == 1 and op.inputs[1].shape == [1]
            return bool(is_index) and all(vector is not bound for bound in op.inputs[1:])
        if op.type == "Identity":
            return self.is_only_indexed(op.outputs[0])
        if op.type not in WHILES:
            return op.type in ("Shape", "Size")
        slots = [i for i, tensor in enumerate(op.inputs) if tensor is vector]
        test, body = self.called[op]
        inside = (tensor for i in slots for tensor in (*test.inputs[i : i + 1], body.inputs[i], op.outputs[i]))
        return all(self.passes_through(body, i) for i in slots) and all(map(self.is_only_indexed, inside))

    @staticmethod
    def _key(tensor: Tensor) -> Any:
        return tensor.op, tensor.value_index

    def _link(self, user: Any, *tensors: Tensor) -> None:
        self._needs[user] += map(self._key, tensors)

    def _survey(self, graph: Graph) -> bool:
        """Note what each operation and tensor needs. Returns whether the graph has effects."""
        before = len(self.effects)
        # A gradient gives a loop new inputs, which are younger than the loop.
        self.ops[graph] = in_order(graph.get_operations(), predecessors)
        for op in self.ops[graph]:
            for output in op.outputs:
                self._needs[self._key(output)].append(op)
            if op.type in IFS + CASES + WHILES + CALLS:
                self.called[op] = _called_by(op)
                if sum(map(self._survey, self.called[op])):
                    self.effects.add(op)
                self._link_call(op)
            elif not is_checkpoint(op):
                # The message of an assertion matters only to the plain tier.
                self._link(op, *(op.inputs[:1] if op.type == "Assert" else op.inputs))
                if op.type == "CheckNumerics" or (compiling.is_stateful(op) and op.type not in READS):
                    self.effects.add(op)
        return len(self.effects) > before

    def _link_call(self, op: Op) -> None:
        graphs = self.called[op]
        for graph in graphs:
            for inner, outer in zip(graph.inputs, arguments(op)):
                self._link(self._key(inner), outer)
        if op.type in WHILES:
            test, body = graphs
            self._bodies.add(body)
            self._link(op, *test.outputs)
            # A gradient adds slots to the body, and may leave the test as it was.
            for tested, carried in zip(test.inputs, body.inputs):
                self._link(self._key(tested), carried)
            for result, carried, following in zip(op.outputs, body.inputs, body.outputs):
                self._link(self._key(result), carried)
                self._link(self._key(carried), following)
            return
        if op.type not in CALLS:
            self._link(op, op.inputs[0])
        for graph in graphs:
            for result, output in zip(op.outputs, graph.outputs):
                self._link(self._key(result), output)
