"""The traces of one function: finding the one that fits a call, making one, and letting them go."""

import contextlib
import dataclasses
import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from graphlift.api import scopes
from graphlift.api.definition import Definition
from graphlift.api.first_calls import FirstCalls
from graphlift.api.signatures import Signature
from graphlift.api.specs import spec_of, without_objects
from graphlift.errors import ReleasedError
from graphlift.guards.draws import Draws
from graphlift.guards.history import History
from graphlift.guards.program import Entry, Guard, Miss
from graphlift.inspection.records import Record, record
from graphlift.staging.context import local
from graphlift.staging.readers import Kept
from graphlift.staging.structures import map_leaves
from graphlift.tf_private.keras_state import keras_scopes
from graphlift.tf_private.tracing import EagerTensor
from graphlift.tracing.parameters import Arguments
from graphlift.tracing.trace import Trace
from graphlift.tracing.tracer import Request, Traced, trace

MAX_TRACES = 128

# Tracing changes the user's objects for a moment, and two functions may share a model that builds lazily.
TRACING = threading.RLock()

Hit = tuple[Trace, list[Any], Kept]


def holding(lock: Any) -> Any:
    """A thread that works for a trace in progress, such as a replica's, is already covered by that trace's locks."""
    return lock if local.state is None else contextlib.nullcontext()


def find(traces: Iterable[Trace], arguments: Arguments, draws: Draws, same_shapes: bool = False) -> Hit | None:
    for candidate in traces:
        found = candidate.enter(arguments, draws)
        if not isinstance(found, Miss):
            if not same_shapes or all(a.shape == b.shape for a, b in zip(found[0], candidate.graph.inputs)):
                return candidate, *found
    return None


def _within_keras_scopes(enter: Entry) -> Entry:
    """Keras's scopes change what a weight reads as, so a trace that has weights holds only in those it was made in."""
    scopes_then = keras_scopes()
    guard = Guard("Keras's stateless or autocast scope", str(scopes_then))
    return lambda arguments, draws: enter(arguments, draws) if keras_scopes() == scopes_then else Miss(guard, None)


class Dispatcher:
    """Serves one function, or one method for one instance."""

    def __init__(self, definition: Definition, is_method: bool = False) -> None:
        self.definition, self.bind, self.debug = definition, definition.parameters.bind, definition.options.debug
        self.declared = definition.declared(is_method)
        self.signature = definition.signature(self.declared)
        self.history = History(shapes_before_opening=2) if definition.options.reduce_retracing else History()
        self.traces: tuple[Trace, ...] = ()
        """For eager calls, the most recently used first. It is replaced whole, so calls need no lock."""
        self.portable: tuple[Trace, ...] = ()
        """Made for other graphs, with operations in place of Python's prints and exceptions."""
        self.records: deque[Record] = deque(maxlen=MAX_TRACES)
        self.seen: deque[Arguments] = deque(maxlen=MAX_TRACES)
        """The specs that traces were made for, which a SavedModel keeps."""
        self.hoisted: list[weakref.ref[Any]] = []
        self.first_calls, self.lock = FirstCalls(), threading.RLock()
        self.dependants: weakref.WeakSet[Any] = weakref.WeakSet()
        """The functions that are closed along with this one."""
        self._is_closed = False
        scopes.CACHES.add(self)

    def check_open(self) -> None:
        if self._is_closed or self.definition.is_closed:
            raise ReleasedError(f"{self.definition.qualified_name}() was closed, by `close()` or with its scope")

    def run_python(self, arguments: Arguments) -> Any:
        self.check_open()
        args, kwargs = self.definition.parameters.unbind(arguments)
        return self.definition.function(*args, **kwargs)

    def promote(self, used: Trace) -> None:
        traces = self.traces
        if used in traces:
            self.traces = used, *(other for other in traces if other is not used)

    def request(self, arguments: Arguments, draws: Draws, will_run: bool, is_portable: bool) -> Request:
        self.check_open()
        definition = self.definition
        return Request(
            function=definition.function,
            name=definition.graph_name,
            definition=definition.line,
            parameters=definition.parameters,
            arguments=arguments,
            history=self.history,
            draws=draws,
            jit_compile=definition.options.jit_compile,
            may_create_variables=self.first_calls.is_first(arguments),
            will_run=will_run,
            is_portable=is_portable,
        )

    def trace(
        self, arguments: Arguments, draws: Draws, signature: Signature | None, *, will_run: bool, is_portable: bool
    ) -> Traced:
        """Trace for all that `signature` allows. The result holds the inputs for `arguments`. Needs `TRACING`."""
        general, originals = signature.generalise(arguments) if signature else (arguments, {})
        earlier = (is_portable and self.portable) or self.traces
        miss = earlier[0].enter(general, draws) if earlier else None
        traced = trace(self.request(general, draws, will_run, is_portable))
        if originals and traced.is_reusable and not find([traced.trace], arguments, draws):
            # A declared tensor is also reached in another way, which its placeholder hid.
            return self.trace(arguments, draws, None, will_run=will_run, is_portable=is_portable)
        self._remember(traced, general, miss)
        if traced.is_reusable:
            self._keep(traced.trace, "portable" if is_portable else "traces")
        return dataclasses.replace(
            traced,
            inputs=[originals.get(id(value), value) for value in traced.inputs],
            kept={key: originals.get(id(value), value) for key, value in traced.kept.items()},
        )

    def _remember(self, traced: Traced, arguments: Arguments, miss: object) -> None:
        definition, variables = self.definition, traced.hoisting.variables
        named = dict(zip(definition.parameters.names, arguments))
        self.records.append(
            record(traced.trace, named, miss, not self.records, definition.qualified_name, definition.line)
        )
        self.history.traces += 1
        self.hoisted = [reference for reference in (*self.hoisted, *traced.trace.variables) if reference() is not None]
        scopes.adopt(variables)
        if variables or not traced.raises:
            self.first_calls.note(arguments, variables)
        if not traced.raises:
            inputs = dict(zip(map(id, traced.inputs), traced.trace.graph.inputs))
            specs = without_objects(map_leaves(lambda leaf: spec_of(inputs.get(id(leaf), leaf)), arguments))
            if repr(specs) not in map(repr, self.seen):
                self.seen.append(specs)

    def _keep(self, new: Trace, shelf: str) -> None:
        if not all(isinstance(capture, EagerTensor) for capture in new.graph.external_captures):
            return  # It belongs to the graph whose tensors it captured.
        if new.graph.external_captures and "keras" in sys.modules:
            new.enter = _within_keras_scopes(new.enter)
        owner, kept = weakref.ref(self), weakref.ref(new)

        def forget(_: object) -> None:
            if dispatcher := owner():
                dispatcher._drop([kept()])

        new.watched = [weakref.ref(value, forget) for reference in new.watched if (value := reference()) is not None]
        setattr(self, shelf, (new, *getattr(self, shelf)[: MAX_TRACES - 1]))

    def _drop(self, dropped: list[Any]) -> None:
        self.traces = tuple(other for other in self.traces if other not in dropped)
        self.portable = tuple(other for other in self.portable if other not in dropped)

    def drop_users_of(self, handles: set[int]) -> None:
        every = *self.traces, *self.portable
        self._drop([each for each in every if not handles.isdisjoint(map(id, each.graph.external_captures))])

    @property
    def variables(self) -> list[tf.Variable]:
        return [variable for reference in self.hoisted if (variable := reference()) is not None]

    def close(self) -> None:
        with holding(self.lock):
            self._is_closed = True
            every, self.traces, self.portable = (*self.traces, *self.portable), (), ()
        for each in every:
            each.executable.close()
        for dependant in list(self.dependants):
            dependant.close()
