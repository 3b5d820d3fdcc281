"""The plain tier: a graph on TensorFlow's executor, with the kernels that eager code uses."""

import functools
import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.interrupts import interruptibly
from graphlift.tf_private import running
from graphlift.tf_private.tracing import subgraphs

# Grappler takes about as long as tracing, which a function that runs once would never earn back.
RUNS_BEFORE_OPTIMISING = 2
# Letting Ctrl-C stop a run costs two switches of thread. Loops that are this short, and were this quick, are spared.
SHORT_LOOP_STEPS, QUICK_SECONDS = 50_000, 0.01
# Operations whose bodies are not searched, and so may hold anything.
_OPAQUE = "PartitionedCall", "Case"


def _operations(graph: Any) -> Iterator[tf.Operation]:
    for op in graph.get_operations():
        yield op
        if op.type.endswith(("If", "While")):
            for inner in subgraphs(op):
                yield from _operations(inner)


def _most_steps(graph: Any) -> float:
    """How many operations a run can execute. Every While has its limit, or -1, as its second input."""
    steps = 0.0
    for op in graph.get_operations():
        if op.type.endswith("While"):
            limit = tf.get_static_value(op.inputs[1]) if op.inputs[1].op.type == "Const" else -1
            if limit < 0 or not subgraphs(op):
                return math.inf
            steps += max(int(limit), 1) * sum(map(_most_steps, subgraphs(op)))
        elif op.type.endswith(_OPAQUE):
            return math.inf
        steps += 1 + (sum(map(_most_steps, subgraphs(op))) if op.type.endswith("If") else 0)
    return steps


def _may_draw_from_a_seed(op: tf.Operation) -> bool:
    if running.keeps_a_generator(op.type):
        return bool(op.get_attr("seed") or op.get_attr("seed2"))
    return op.type.endswith(_OPAQUE) and op.op_def.is_stateful  # type: ignore[no-any-return]


_options = functools.cache(running.call_options)


class PlainFunction:
    def __init__(self, graph: Any, original: Any = None) -> None:
        """`original` is the traced graph, if `graph` is a copy of it."""
        self._graph, self._count = graph, len(graph.outputs)
        self._captures = list(graph.external_captures)
        operations = list(_operations(graph))
        steps = _most_steps(original or graph) - len(list(_operations(original)) if original else operations)
        self._may_take_long, self._is_short = steps > 0, steps < SHORT_LOOP_STEPS
        # New options mean new kernels, and a seeded one among them would repeat its draws.
        self._runs = RUNS_BEFORE_OPTIMISING if any(map(_may_draw_from_a_seed, operations)) else 0

    @functools.cached_property
    def _function(self) -> Any:
        # Threads may race here, and the loser's function is unregistered as soon as it is dropped.
        return vars(self).setdefault("_function", running.register(self._graph))

    @functools.cached_property
    def _name(self) -> str:
        return self._function.name.decode()  # type: ignore[no-any-return]

    @functools.cached_property
    def concrete(self) -> Any:
        return vars(self).setdefault("concrete", running.as_concrete(self._function))

    def _with_captures(self, inputs: list[Any]) -> list[Any]:
        return inputs + (self.concrete.captured_inputs if self._graph.deferred_external_captures else self._captures)

    def run(self, inputs: list[Any]) -> Sequence[Any]:
        """Run eagerly, unseen by any tape. `inputs` leave out the captures."""
        return self._execute(self._name, self._with_captures(inputs), self._count)

    def _execute(self, name: str, inputs: list[Any], count: int) -> Sequence[Any]:
        self._runs += 1
        device, options = running.device(), _options(self._runs > RUNS_BEFORE_OPTIMISING)
        if not self._may_take_long:
            return running.execute(name, device, inputs, options, count)
        start = time.perf_counter()
        results = interruptibly(lambda stop: running.execute(name, device, inputs, options, count, stop))
        self._may_take_long = not self._is_short or time.perf_counter() - start > QUICK_SECONDS
        return results

    def record(self, inputs: list[Any], vet: running.Vet | None = None) -> Sequence[Any] | None:
        """Run eagerly for the active tapes. If none of them watches the call, it is not run."""
        return running.record(self.concrete, self._with_captures(inputs), self._execute, vet)

    def attach(self, inputs: list[Any]) -> Sequence[Any]:
        """Add a call to the graph that is being built."""
        return running.call_in_graph(self.concrete, [tf.convert_to_tensor(tensor) for tensor in inputs])

    def close(self) -> None:
        if "concrete" in vars(self):
            running.release_gradients(self.concrete)
        if "_function" in vars(self):
            running.release(self._function)
        for name in "_function", "_name", "concrete":
            vars(self).pop(name, None)
