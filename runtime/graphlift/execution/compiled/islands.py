"""Compiles the numeric parts of a graph that XLA cannot run whole, and leaves the rest plain.

Each island speculates on its own. If its shapes are not the expected ones or a check fails, it has
changed nothing, and a plain copy of its operations runs in its place.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution import budget
from graphlift.execution.compiled.copies import Copy
from graphlift.execution.compiled.dataflow import Op, Tensor
from graphlift.execution.compiled.lowering import Blocked
from graphlift.execution.compiled.program import register, spec_of
from graphlift.execution.compiled.sizes import Sizes, grows
from graphlift.execution.compiled.source import WHILES, Graph, Source, predecessors
from graphlift.execution.compiled.translation import HANDLERS, Options, Piece, Translation, translate
from graphlift.execution.compiled.values import is_numeric
from graphlift.execution.host_calls import Kind, host_call_of
from graphlift.execution.operations import RULES
from graphlift.execution.plain import PlainFunction
from graphlift.tf_private import compiling

# Entering XLA from the plain tier costs about as much as this many small operations.
FEWEST_OPS = 12
MOST_RETRIES = 8
TRIVIAL = {"Const", "Identity", "NoOp", "ReadVariableOp", "Reshape", "Shape"}


def is_watched(tensor: Tensor) -> bool:
    """Any tensor of unknown size might turn out to be the input of an island."""
    is_open = is_numeric(tensor.dtype) and tensor.shape.rank and not tensor.shape.is_fully_defined()
    return bool(is_open) or grows(tensor)


def _might_compile(op: Op) -> bool:
    if (call := host_call_of(op)) is not None:
        return call.kind is Kind.RAISE
    has_text = op.type not in HANDLERS.moving and any(t.dtype == tf.string for t in (*op.inputs, *op.outputs))
    return (op.type in RULES or op.type in HANDLERS.structural) and not has_text


class Islands:
    """A plain function with compiled parts."""

    def __init__(self, source: Source, sizes: Sizes, options: Options) -> None:
        self.sizes, self.options = sizes, options
        self.calls = 0
        # One for each island.
        self.releases: list[Callable[[], Any]] = []
        self._captures = list(source.graph.external_captures)
        graph = _Splitting(source, source.graph, self).make()
        if not self.releases:
            raise Blocked(None, "no part of it is worth compiling")
        self._plain = PlainFunction(graph, source.graph)

    def run(self, inputs: list[Any]) -> Sequence[Any]:
        self.calls += 1
        return self._plain.run(inputs + self._captures)

    def close(self) -> None:
        self._plain.close()
        for release in self.releases:
            release()


@dataclasses.dataclass(frozen=True)
class _Island:
    piece: Piece
    specs: list[Any]
    translation: Translation


class _Splitting(Copy):
    def __init__(self, source: Source, original: Graph, owner: Islands) -> None:
        super().__init__(source, original)
        self._owner = owner
        self._is_falling_back = False

    def changes(self, op: Op) -> bool:
        inner = (inner for graph in self.source.called[op] for inner in self.source.walk(graph))
        return not self._is_falling_back and self._weight(list(inner)) >= FEWEST_OPS

    def nested(self, original: Graph) -> Copy:
        return _Splitting(self.source, original, self._owner)

    def _weight(self, ops: Sequence[Op]) -> int:
        return sum(FEWEST_OPS if op.type in WHILES else op.type not in TRIVIAL for op in ops if _might_compile(op))

    def _within(self, op: Op) -> list[Op]:
        return [op, *(inner for graph in self.source.called.get(op, ()) for inner in self.source.walk(graph))]

    def fill(self, ops: Sequence[Op]) -> None:
        live = set(self.source.live_ops(self.original))
        numeric = {op for op in ops if op in live and op.type != "Const" and all(map(_might_compile, self._within(op)))}
        for retries_left in reversed(range(MOST_RETRIES)):
            stages, islands, refused = _stages(ops, numeric), {}, set()
            for index, stage in enumerate(stages):
                if index % 2 and self._weight([inner for op in stage for inner in self._within(op)]) >= FEWEST_OPS:
                    try:
                        islands[index] = self._translate(stage)
                    except Blocked as blocked:
                        refused |= {op for op in stage if blocked.op in self._within(op)} or set(stage)
            if not refused or not retries_left:
                break
            numeric -= refused
        for index, stage in enumerate(stages):
            if index in islands and self._compiles(islands[index]):
                self._call(stage, islands[index])
            else:
                super().fill(stage)

    def _translate(self, stage: Sequence[Op]) -> _Island:
        inside, returned = set(stage), set(map(id, self.outputs))
        used = {id(t): t for op in stage for t in op.inputs if t.op not in inside}.values()
        inputs = [t for t in used if t.op.type != "Const"]
        constants = [t.op for t in used if t.op.type == "Const" and is_numeric(t.dtype)]
        outside = self.needed - inside
        outputs = [t for op in stage for t in op.outputs if id(t) in returned or not outside.isdisjoint(t.consumers())]
        if dead := [t for t in outputs if not self.source.is_live(t)]:
            raise Blocked(dead[0].op, "only the plain tier needs its result")
        handles = {id(t): id(self.source.origin(t)) for t in inputs if t.dtype == tf.resource}
        origins = list(handles.values())
        for op in stage:
            if any(origins.count(handles.get(id(t), 0)) > 1 for t in op.inputs):
                raise Blocked(op, "XLA cannot be given one variable twice")
        piece, specs = Piece([*constants, *stage], inputs, outputs, is_island=True), list(map(self._spec, inputs))
        return _Island(piece, specs, translate(self.source, piece, specs, self._owner.sizes, self._owner.options))

    def _spec(self, tensor: Tensor) -> Any:
        if is_numeric(tensor.dtype) and is_watched(tensor) and self.source.is_live(tensor):
            seen = self._owner.sizes.largest(tensor)
            return tf.TensorSpec([n if fixed is None else fixed for fixed, n in zip(tensor.shape, seen)], tensor.dtype)
        return spec_of(tensor)

    def _compiles(self, island: _Island) -> bool:
        """Run it once on zeros, because inside the plain graph an error of XLA's would reach the user."""
        if not budget.PROCESS.spend():
            return False
        signature = island.translation.definitions[0].signature
        self._owner.releases.append(register(self._owner, island.translation.definitions))
        with tf.init_scope():
            described = itertools.compress(zip(island.piece.inputs, island.specs), island.translation.taken)
            zeros = list(itertools.starmap(_stand_in, described))
            try:
                compiling.execute(
                    compiling.context_handle(), "", signature.name, zeros, None, len(signature.output_arg)
                )
            except compiling.ExecutionFailure:
                self._owner.releases.pop()()
                return False
        return True

    def _call(self, stage: Sequence[Op], island: _Island) -> None:
        piece, translation = island.piece, island.translation
        signature = translation.definitions[0].signature
        dtypes = [tf.as_dtype(output.type) for output in signature.output_arg]
        taken = [
            (t, spec) for t, spec, is_taken in zip(self.new(piece.inputs), island.specs, translation.taken) if is_taken
        ]
        is_open = [(t, spec) for t, spec in taken if t.dtype != tf.resource and not t.shape.is_fully_defined()]

        def compiled() -> list[Tensor]:
            call = compiling.call_compiled(signature.name, [tensor for tensor, _ in taken], dtypes)
            *results, is_done = call.outputs
            for i, rank in reversed(translation.trimmed.items()):
                results[i] = tf.slice(results[i], [0] * rank, results.pop())
            return [is_done, *results]

        def skipped() -> list[Tensor]:
            return [tf.constant(False), *(tf.zeros([], tensor.dtype) for tensor in piece.outputs)]

        def plain() -> list[Tensor]:
            self._is_falling_back = True
            outer = dict(self.tensors), dict(self.ops)
            # Shape inference cannot see the value of a captured constant.
            constants = dict.fromkeys(t.op for op in stage for t in op.inputs if t.op.type == "Const")
            copies = [self.copy(op) for op in (*constants, *stage)][len(constants) :]
            self._is_falling_back = False
            with tf.control_dependencies([new for op, new in zip(stage, copies) if op in self.source.effects]):
                results = [tf.constant(True), *map(tf.identity, self.new(piece.outputs))]
            self.tensors, self.ops = outer
            return results

        earlier = self.new_ops([before for op in stage for before in op.control_inputs])
        # As one operation with no outputs, none of them is dropped for also giving an input.
        with tf.control_dependencies([tf.group(earlier)] if earlier else []):
            fits = [tf.reduce_all(tf.equal(tf.shape(tensor), spec.shape)) for tensor, spec in is_open]
            attempt = tf.cond(tf.reduce_all(fits), compiled, skipped) if fits else compiled()
        done, *results = tf.cond(attempt[0], lambda: attempt, plain) if fits or translation.has_status else attempt
        for old, new in zip(piece.outputs, results):
            compiling.describe_like(new, old)
            self.tensors[id(old)] = new
        self.ops |= {op: [done.op] for op in stage}


def _stages(ops: Sequence[Op], numeric: set[Op]) -> list[list[Op]]:
    """The fewest stages that can run one after another: plain, numeric, plain, and so on."""
    stage_of: dict[Op, int] = {}
    stages = defaultdict(list)
    for op in ops:
        after = max((stage_of.get(before, 0) for before in predecessors(op)), default=0)
        stage_of[op] = after + (after % 2 != (op in numeric))
        stages[stage_of[op]].append(op)
    return [stages[index] for index in range(max(stages, default=0) + 1)]


def _stand_in(tensor: Tensor, spec: Any) -> Any:
    zeros = tf.zeros(spec.shape, spec.dtype)
    if tensor.dtype != tf.resource:
        return zeros
    handle = compiling.anonymous_variable(spec)
    tf.raw_ops.AssignVariableOp(resource=handle, value=zeros)
    return handle
