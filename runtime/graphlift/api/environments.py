"""Where a call happens: eagerly, in one of our traces, or in a graph that TensorFlow is building."""

import abc
import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.api.dispatcher import TRACING, Dispatcher, Hit, find, holding
from graphlift.api.signatures import Signature
from graphlift.errors import WrongGraphError
from graphlift.guards.draws import Draws
from graphlift.operators.foreign import run_standalone
from graphlift.staging.context import current, tracing
from graphlift.staging.structures import leaves
from graphlift.staging.values import Host
from graphlift.tf_private.exporting import is_saving, thread_data
from graphlift.tf_private.keras_state import keras_scopes
from graphlift.tf_private.tracing import SymbolicTensor, default_graph, eager_switch, eager_tensor
from graphlift.tracing.parameters import Arguments
from graphlift.tracing.trace import Trace


class Environment(abc.ABC):
    is_eager: bool
    graph: tf.Graph | None
    is_saving = False

    @abc.abstractmethod
    def call(self, dispatcher: Dispatcher, arguments: Arguments, signature: Signature | None) -> Any: ...

    @abc.abstractmethod
    def _traces(self, dispatcher: Dispatcher) -> Iterable[Trace]:
        """The traces that can serve a call here."""

    def prepare(self, dispatcher: Dispatcher, arguments: Arguments, signature: Signature | None = None) -> Hit:
        """The trace that later calls like this one will use. Nothing runs."""
        with holding(TRACING):
            if hit := find(self._traces(dispatcher), arguments, [], same_shapes=not signature):
                return hit
            traced = dispatcher.trace(arguments, [], signature, will_run=False, is_portable=not self.is_eager)
            if traced.raises or traced.hoisting.variables:
                # A portable trace raises its exception at once, where an eager one waits to be run.
                is_portable = traced.raises or not self.is_eager
                traced = dispatcher.trace(arguments, [], signature, will_run=False, is_portable=is_portable)
        return traced.trace, traced.inputs, traced.kept

    def to_tensor(self, value: Any, dtypes: Sequence[tf.DType]) -> tf.Tensor:
        """`value` in its own dtype if that is among `dtypes`, or else in the first that can hold it."""
        if isinstance(value, np.ndarray | np.generic | int | float) and (array := _cast(value, dtypes)) is not None:
            return self._constant(array)
        for dtype in dtypes[:-1]:
            with contextlib.suppress(TypeError, ValueError):
                return tf.convert_to_tensor(value, dtype)
        return tf.convert_to_tensor(value, dtypes[-1])

    def _constant(self, array: Any) -> tf.Tensor:
        return tf.constant(array)

    def check_reach(self, values: Iterable[Any]) -> None:
        graphs, graph = [], self.graph
        while graph is not None:
            graphs.append(graph)
            graph = getattr(graph, "outer_graph", None)
        for value in values:
            if isinstance(value, SymbolicTensor) and value.graph not in graphs:
                raise WrongGraphError(
                    f"the tensor {value.name!r} belongs to another graph, "
                    "and has no value here.\nReturn it from the function that made it, or call this one in that graph."
                ) from None


def _cast(value: Any, dtypes: Sequence[tf.DType]) -> Any:
    """A copy, so that later writes to the user's array reach no tensor. None if `value` is not numeric."""
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        return None
    kinds = [np.dtype(dtype.as_numpy_dtype) for dtype in dtypes]
    if array.dtype in kinds and isinstance(value, np.ndarray | np.generic):
        return array.copy()
    for kind in sorted(kinds, key=lambda kind: kind.kind != array.dtype.kind):
        if array.dtype.kind in "iu" and kind.kind in "iu":
            if np.array_equal(cast := array.astype(kind), array):
                return cast
        elif kind.kind != "O" and np.can_cast(array.dtype, kind, "same_kind"):
            return array.astype(kind)
    raise TypeError("converting it would change its values")


class Eager(Environment):
    is_eager, graph = True, None

    def call(self, dispatcher: Dispatcher, arguments: Arguments, signature: Signature | None) -> Any:
        if signature is not None:
            arguments = signature.apply(arguments, self.to_tensor)
        if dispatcher.debug or eager_switch.RUN_FUNCTIONS_EAGERLY:
            return dispatcher.run_python(arguments)
        draws: Draws = []
        traces = dispatcher.traces
        for trace in traces:
            found = trace.enter(arguments, draws)
            if type(found) is tuple:
                if trace is not traces[0]:
                    dispatcher.promote(trace)
                try:
                    return trace.run(found[0], found[1])
                except Exception:
                    self.check_reach(found[0])
                    raise
        return self._call_new(dispatcher, arguments, signature, draws)

    def _call_new(self, dispatcher: Dispatcher, arguments: Arguments, signature: Signature | None, draws: Draws) -> Any:
        self.check_reach(leaves(arguments))
        if keras_scopes()[0]:
            # A stateless scope swaps weights and collects their updates in Python, which no graph can follow.
            return dispatcher.run_python(arguments)
        with holding(dispatcher.lock), contextlib.ExitStack() as tracing_lock:
            tracing_lock.enter_context(holding(TRACING))
            hit = find(dispatcher.traces, arguments, draws)
            if hit is None:
                traced = dispatcher.trace(arguments, draws, signature, will_run=True, is_portable=False)
                hit = traced.trace, traced.inputs, traced.kept
                if not traced.hoisting.pending:
                    tracing_lock.close()
                if not traced.is_reusable:
                    # This run finishes the set-up, so other callers wait for it.
                    try:
                        result = self._run(hit)
                    finally:
                        if traced.hoisting.discard_unfinished():
                            dispatcher.first_calls.forget(arguments)
                    if traced.raises:
                        raise result
                    return result
        return self._run(hit)

    def _run(self, hit: Hit) -> Any:
        self.check_reach(hit[1])
        return hit[0].run(*hit[1:])

    def _traces(self, dispatcher: Dispatcher) -> Iterable[Trace]:
        return dispatcher.traces

    def _constant(self, array: Any) -> tf.Tensor:
        return eager_tensor(array, tf.as_dtype(array.dtype))


class Graph(Environment):
    """A graph of TensorFlow's own, in which a call becomes one operation."""

    is_eager = False

    def __init__(self) -> None:
        self.graph, self.is_saving = default_graph(), is_saving()

    def call(self, dispatcher: Dispatcher, arguments: Arguments, signature: Signature | None) -> Any:
        if signature is not None:
            arguments = signature.apply(arguments, self.to_tensor)
        self.check_reach(leaves(arguments))
        on_replica = tf.distribute.has_strategy() and not tf.distribute.in_cross_replica_context()
        if tf.inside_function() and (on_replica or keras_scopes()[0]):
            # Replicas can only meet in the outermost graph, and a stateless scope holds that graph's tensors.
            return run_standalone(lambda: _inline(dispatcher, arguments))
        trace, inputs, kept = self.prepare(dispatcher, arguments, signature)
        self.check_reach(inputs)
        return trace.attach(inputs, kept)

    def _traces(self, dispatcher: Dispatcher) -> Iterable[Trace]:
        return *dispatcher.portable, *(trace for trace in dispatcher.traces if trace.is_portable)


class Tracing(Graph):
    """One of our own traces, in which the function's Python runs in place of the call."""

    def call(self, dispatcher: Dispatcher, arguments: Arguments, signature: Signature | None) -> Any:
        if signature is not None:
            current().outside.use([arguments[position] for position in signature.rules])
            arguments = signature.apply(arguments, self.to_tensor)
        return _inline(dispatcher, arguments)

    def to_tensor(self, value: Any, dtypes: Sequence[tf.DType]) -> tf.Tensor:
        state, known = current(), value.value if isinstance(value, Host) else value
        if isinstance(known, np.ndarray | np.generic | int | float) and _cast(known, dtypes) is not None:
            value = state.outside.hosts.compute(_cast, (value, tuple(dtypes)), {})
            return state.apply(tf.convert_to_tensor, value)
        return state.apply(tf.convert_to_tensor, value, dtypes[0] if len(dtypes) == 1 else None)


def _inline(dispatcher: Dispatcher, arguments: Arguments) -> Any:
    dispatcher.check_open()
    args, kwargs = dispatcher.definition.parameters.unbind(arguments)
    return current().apply(dispatcher.definition.function, *args, **kwargs)


EAGER = Eager()


def environment() -> Environment:
    """The environment that a call on this thread would run in now."""
    if thread_data.is_eager:
        return EAGER
    return Tracing() if tracing() else Graph()
