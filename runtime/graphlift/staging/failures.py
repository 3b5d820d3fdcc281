"""Aborting a call from inside its graph, and keeping the writes that came before the failure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from graphlift.errors import StagingError
from graphlift.execution.host_calls import Kind
from graphlift.staging.context import Line, user_line
from graphlift.staging.effects import Call, call_back
from graphlift.staging.readers import Reader, export
from graphlift.staging.structures import leaves
from graphlift.staging.values import Deferred, Staged, is_dynamic

if TYPE_CHECKING:
    from graphlift.staging.state import State

CHECK_MARK = "graphlift check "


@dataclass(eq=False)
class Protection:
    """A `try` or `with` block. A kernel that fails in it ends the whole graph, so no handler can run."""

    line: Line
    outer: "Protection | None"
    intercepts: bool = True
    is_exposed: bool = False

    def refuse(self, error: BaseException) -> None:
        if self.intercepts or not isinstance(error, tf.errors.OpError):
            problem = f"an operation failed inside this block ({type(error).__name__}), and a graph cannot handle that"
            fix = "Test the operation's inputs with `if`, or move the block around the call of the function."
            raise StagingError(self.line.explain(problem, fix)) from error
        if self.outer:
            self.outer.refuse(error)


def write_back(writes: Any) -> None:
    for kind, owner, key, value in writes:
        kind(owner, key).set(value)


class Failures:
    def __init__(self) -> None:
        self.checks: list[Reader] = []
        """Readers of the exception for each check, which needs no call into Python until it fails."""
        self.effects = 0
        self.last: list[Any] = []
        """What the latest checkpoint on the way here recorded."""
        self._is_saving = False

    def checkpoint(self, state: "State") -> None:
        """Tell the call what to write back if the next operation fails, unless it knows already."""
        if self._is_saving or state.is_portable:
            return
        protection, written = state.protection, state.outside.changed()
        now = (
            [protection, *(place.get() for place in state.outside.names_among(written))]
            if written or protection
            else []
        )
        stamp = [*now, state.journal.object_writes] if written else now
        if len(stamp) == len(self.last) and all(map(_is_unchanged, stamp, self.last)):
            return
        self.last = stamp
        if protection:
            protection.is_exposed = True

        def handle(call: Call, writes: Callable[[], Any]) -> None:
            def on_failure(error: BaseException) -> None:
                write_back(writes())
                if protection and (call.failed_in_python or isinstance(error, tf.errors.OpError)):
                    protection.refuse(error)

            call.on_failure = on_failure

        self._is_saving = True
        try:
            call_back(state, Kind.CHECKPOINT, handle, state.outside.writes(written))
        finally:
            self._is_saving = False

    def forget(self) -> None:
        """The graph can get here by more than one way."""
        if self.last:
            self.last = [object()]

    def check(self, state: "State", holds: Any, error: BaseException) -> None:
        """Abort the call with `error`, whose arguments are fixed, unless `holds`."""
        self.checks.append(export(state, error).read)
        text = f"{type(error).__name__}: {error} ({user_line()}) [{CHECK_MARK}{len(self.checks) - 1}]"
        tf.raw_ops.Assert(condition=holds, data=[text])

    def abort(self, state: "State", error: BaseException) -> None:
        if is_fixed(state, error):
            self.check(state, False, error)
        elif state.is_portable:
            tf.raw_ops.Assert(condition=False, data=[f"{type(error).__name__} ({user_line()})", *printable(error.args)])
        else:
            self.checkpoint(state)
            call_back(state, Kind.RAISE, _raise, error)


def _is_unchanged(a: Any, b: Any) -> bool:
    return a is b or (type(a) is int is type(b) and a == b)


def _raise(call: Call, error: Callable[[], BaseException]) -> None:
    raise error()


def is_fixed(state: "State", error: BaseException) -> bool:
    held = leaves([error.args, vars(error)])
    return all(isinstance(leaf, str | int | float | None) for leaf in held) and not state.snapshot(error).slots()


def printable(value: Any) -> list[Any]:
    """The pieces of `value` that a graph can print without Python."""
    pieces = []
    for leaf in leaves(value):
        if isinstance(leaf, Deferred):
            pieces += printable(leaf.args)
        else:
            pieces.append(tf.convert_to_tensor(leaf) if isinstance(leaf, Staged) or is_dynamic(leaf) else str(leaf))
    return pieces
