"""A finished trace: its guards, its graph, and how to turn the graph's outputs into the call's result."""

import functools
import re
import sys
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.execution.executable import Executable
from graphlift.execution.plain import PlainFunction
from graphlift.guards.program import Entry
from graphlift.inspection.kernel_errors import foreign_tensor, locate
from graphlift.staging.context import Line
from graphlift.staging.effects import RUNNING, Call
from graphlift.staging.failures import CHECK_MARK, write_back
from graphlift.staging.gradients import check_results
from graphlift.staging.readers import Kept, Reader
from graphlift.staging.unused import protect
from graphlift.tf_private.running import nothing_records
from graphlift.tf_private.tracing import eager_tensor

_FAILED_CHECK = re.compile(rf"\[{CHECK_MARK}(\d+)\]")


@dataclass(eq=False)
class Trace:
    graph: Any
    executable: Executable
    enter: Entry
    """Checks the guards for a call's arguments, and gives the graph's inputs."""
    read: Reader
    """Gives the result, or with `has_writes` the result and the writes to outside objects."""
    has_writes: bool
    has_callbacks: bool
    is_portable: bool
    """Whether the graph is all there is to a call, so that it can be part of another graph."""
    checks: Sequence[Reader]
    watched: Sequence[weakref.ref[Any]]
    statements: dict[tuple[Line, str], bool]
    variables: Sequence[weakref.ref[Any]] = ()
    seconds: float = 0.0
    converting_seconds: float = 0.0
    """The part of `seconds` that went into converting functions."""
    on_drop: Callable[[Executable], None] | None = None

    def __del__(self, is_exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # `weakref.finalize` would hold the executable, and through its callbacks perhaps this very trace.
        # At exit the modules are already being emptied, this one too.
        if self.on_drop and not is_exiting():
            self.on_drop(self.executable)

    def run(self, inputs: list[Any], kept: Kept) -> Any:
        """Run eagerly."""
        if self.has_callbacks:
            outputs = self._run_with_callbacks(inputs, kept)
        else:
            try:
                outputs = self.executable.run(inputs) if nothing_records() else self._record(inputs)
            except (tf.errors.OpError, TypeError) as error:
                own = self._own_error(error, inputs, kept)
                raise own from own.__cause__
        if not self.has_writes:
            return self.read(outputs, kept)
        result, writes = self.read(outputs, kept)
        write_back(writes)
        return result

    def attach(self, inputs: list[Any], kept: Kept) -> Any:
        """Add a call to the graph that is being built."""
        return self.read(self._differentiable.attach(inputs), kept)

    @functools.cached_property
    def _differentiable(self) -> PlainFunction:
        """The caller may differentiate any one result, and ignore the others."""
        protect([self.graph], ([output] for output in self.graph.outputs), self.graph.outputs)
        return self.executable.plain

    def _record(self, inputs: list[Any]) -> Sequence[Any]:
        outputs = self._differentiable.record(inputs, functools.partial(check_results, self.graph))
        return self.executable.run(inputs) if outputs is None else outputs

    def _run_with_callbacks(self, inputs: list[Any], kept: Kept) -> Sequence[Any]:
        call = Call(kept)
        inputs = [*inputs, eager_tensor(np.array(call.token), tf.int64)]
        RUNNING[call.token] = call
        try:
            return self.executable.run(inputs) if nothing_records() else self._record(inputs)
        except BaseException as raised:
            error = call.error or self._own_error(raised, inputs, kept)
        finally:
            RUNNING.pop(call.token).hand_back_context()
        if call.on_failure:
            call.on_failure(error)
        raise error

    def _own_error(self, error: BaseException, inputs: list[Any], kept: Kept) -> BaseException:
        """The exception that eager code would have raised."""
        if isinstance(error, tf.errors.InvalidArgumentError) and (match := _FAILED_CHECK.search(error.message)):
            if int(match[1]) < len(self.checks):
                return self.checks[int(match[1])]((), kept)  # type: ignore[no-any-return]
        if isinstance(error, tf.errors.OpError):
            return locate(error, self.graph)  # type: ignore[no-any-return]
        return foreign_tensor(self.graph, inputs) or error
