"""Python that runs in the middle of a graph: printing, raising, and asking the host for a value."""

import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from graphlift.execution.host_calls import Kind, host_call
from graphlift.staging.context import entered, refusal
from graphlift.staging.readers import THIS_CALL, Kept, export
from graphlift.staging.slots import Slot
from graphlift.staging.tracebacks import caller_at, user_traceback
from graphlift.staging.values import Deferred

if TYPE_CHECKING:
    from graphlift.staging.state import State


@dataclass
class Call:
    """One run of a graph that calls back into Python."""

    kept: Kept
    error: BaseException | None = None
    on_failure: Callable[[BaseException], None] | None = None
    token: int = field(default_factory=itertools.count().__next__)


RUNNING: dict[int, Call] = {}
"""Callbacks run on TensorFlow's threads, and find their call by the token that the graph passes."""


def call_back(
    state: "State",
    kind: Kind,
    handle: Callable[[Call, Callable[[], Any]], Any],
    value: Any,
    dtypes: Sequence[tf.DType] = (),
) -> list[tf.Tensor]:
    """When the graph gets here, run `handle` with the call and a function that gives `value`."""
    exported = export(state, value, stack_lists=kind is not Kind.CHECKPOINT)
    read = exported.read

    def callback(tensors: Sequence[tf.Tensor]) -> Any:
        call = RUNNING[int(tensors[0])]
        try:
            with entered(None):
                return handle(call, lambda: read(tensors[1:], call.kept))
        except BaseException as error:
            call.error = error
            raise

    return host_call(kind, callback, [state.outside.inputs.call_token(), *exported.tensors], dtypes)


def _require_python(state: "State", what: str) -> None:
    if state.is_portable:
        raise refusal(
            f"{what} needs Python on every call, and this code is part of a graph that runs without it",
            "Use a TensorFlow operation, or call the function eagerly and not from a callback.",
        )


def perform(state: "State", function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Deferred:
    """Call `function` whenever the graph gets here. The result stands for what it returns."""
    _require_python(state, "this call")
    site = state.failures.effects = state.failures.effects + 1
    state.failures.checkpoint(state)

    def handle(call: Call, value: Callable[[], Any]) -> None:
        call.kept["result", site] = value()

    call_back(
        state,
        Kind.EFFECT,
        handle,
        Deferred(caller_at(user_traceback()[-1:]), (function, tuple(args), kwargs)),
    )
    return Deferred(operator.getitem, (THIS_CALL, ("result", site)))


def perform_in_place(
    state: "State", function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Deferred:
    """`perform` a call that reads variables, and so cannot wait for the end of a compiled run."""
    result = perform(state, function, args, kwargs)
    ask(state, Deferred(bool, ()), Slot(tf.bool))
    return result


def is_result(value: Any) -> bool:
    """Whether `value` stands for what an effect returns."""
    return isinstance(value, Deferred) and bool(value.args) and value.args[0] is THIS_CALL


def ask(state: "State", value: Deferred, slot: Slot) -> tf.Tensor:
    """Bring a value that only Python can compute back into the graph."""
    _require_python(state, "this value")
    state.failures.checkpoint(state)

    def handle(call: Call, value: Callable[[], Any]) -> list[tf.Tensor]:
        return [tf.ensure_shape(tf.convert_to_tensor(value(), slot.dtype), slot.shape)]

    (answer,) = call_back(state, Kind.QUERY, handle, value, [slot.dtype])
    answer.set_shape(slot.shape)
    return answer
