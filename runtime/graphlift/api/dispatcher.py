"""Finding the trace that fits a call, or making one."""

import re
import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from graphlift.guards.history import History
from graphlift.guards.program import Draws, Miss
from graphlift.inspection.records import Record, record
from graphlift.libraries import builds_graphs, is_user_class
from graphlift.staging.context import Line
from graphlift.staging.readers import Kept
from graphlift.staging.structures import leaves
from graphlift.tracing.parameters import Arguments, Parameters
from graphlift.tracing.trace import Trace
from graphlift.tracing.tracer import Request, Traced, trace

MAX_TRACES = 128

# Tracing changes the user's objects for a moment, and two functions may share a model that builds lazily.
TRACING = threading.RLock()


class Dispatcher:
    """The traces of one function, or of one method for one instance."""

    def __init__(
        self, function: Callable[..., Any], parameters: Parameters, definition: Line, jit_compile: bool | None
    ) -> None:
        self.function, self.parameters, self.definition, self.jit_compile = (
            function,
            parameters,
            definition,
            jit_compile,
        )
        self.history = History()
        self.traces: tuple[Trace, ...] = ()
        """The most recently used first. It is replaced whole, so calls need no lock."""
        self.records: deque[Record] = deque(maxlen=MAX_TRACES)
        self.variables: list[weakref.ref[Any]] = []
        self._called_with: dict[frozenset[int], list[weakref.ref[Any]]] = {}

    def call(self, arguments: Arguments, abstract: Callable[[], Arguments] | None = None) -> Any:
        """Run eagerly. `abstract` gives more general arguments to trace with."""
        draws: Draws = []
        traces = self.traces
        for candidate in traces:
            found = candidate.enter(arguments, draws)
            if type(found) is tuple:
                if candidate is not traces[0]:
                    self.traces = (candidate, *(other for other in self.traces if other is not candidate))
                return candidate.run(*found)
        with TRACING:
            if hit := self.find(arguments, draws):
                traced = None
            else:
                traced = self.trace(abstract() if abstract else arguments, draws, will_run=True, actual=arguments)
                if not traced.is_reusable:
                    # Other threads must not see half of the set-up.
                    return self._run_once(traced, arguments)
        if traced is None:
            return hit[0].run(*hit[1:])  # type: ignore[index]
        return traced.trace.run(traced.inputs, traced.kept)

    def _run_once(self, traced: Traced, arguments: Arguments) -> Any:
        try:
            result = traced.trace.run(traced.inputs, traced.kept)
        finally:
            if traced.hoisting.discard_unfinished():
                self._called_with.pop(frozenset(map(id, _objects(arguments))), None)
        if traced.raises:
            raise result
        return result

    def find(self, arguments: Arguments, draws: Draws, portable: bool = False) -> tuple[Trace, list[Any], Kept] | None:
        for candidate in self.traces:
            if candidate.is_portable or not portable:
                if not isinstance(found := candidate.enter(arguments, draws), Miss):
                    return candidate, *found
        return None

    def trace(
        self,
        arguments: Arguments,
        draws: Draws,
        will_run: bool,
        actual: Arguments | None = None,
        is_portable: bool = False,
    ) -> Traced:
        objects = _objects(arguments)
        key = frozenset(map(id, objects))
        miss = self.traces[0].enter(arguments, draws) if self.traces else None
        name = (
            re.sub(r"\W+", "_", getattr(self.function, "__name__", "function"), flags=re.ASCII).strip("_") or "function"
        )
        traced = trace(
            Request(
                self.function, name, self.definition, self.parameters, arguments, self.history, draws,
                self.jit_compile, key not in self._called_with, will_run, is_portable,
            )
        )  # fmt: skip
        named = dict(zip(self.parameters.names, arguments))
        self.records.append(record(traced.trace, named, miss, is_first=not self.records))
        self.history.traces += 1
        self.variables += traced.trace.variables
        if traced.hoisting.variables or not traced.raises:
            called_with = self._called_with
            called_with[key] = [weakref.ref(value, lambda _: called_with.pop(key, None)) for value in objects]
        if traced.is_reusable:
            self._keep(traced.trace)
        return traced

    def _keep(self, new: Trace) -> None:
        owner, kept = weakref.ref(self), weakref.ref(new)

        def forget(_: object) -> None:
            if dispatcher := owner():
                dispatcher.traces = tuple(other for other in dispatcher.traces if other is not kept())

        new.watched = [weakref.ref(value, forget) for reference in new.watched if (value := reference()) is not None]
        self.traces = (new, *self.traces[: MAX_TRACES - 1])


def _objects(arguments: Arguments) -> list[Any]:
    """The arguments that may own variables. Each new set of them gets its own first call."""
    return [
        leaf
        for leaf in leaves(arguments)
        if (is_user_class(type(leaf)) or builds_graphs(type(leaf)))
        and not isinstance(leaf, tf.Tensor | tf.DType)
        and type(leaf).__weakrefoffset__
    ]
