"""Python that runs in the middle of a graph: printing, raising, and asking the host for a value."""

import itertools
from collections.abc import Callable, Sequence
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from graphlift.errors import StagingError
from graphlift.execution.host_calls import Kind, host_call
from graphlift.staging.context import entered, refusal, user_line
from graphlift.staging.readers import THIS_CALL, Kept, export
from graphlift.staging.slots import Slot
from graphlift.staging.tracebacks import caller_at, user_traceback
from graphlift.staging.values import MISSING, Deferred, Host

if TYPE_CHECKING:
    from graphlift.staging.state import State


@dataclass
class Call:
    """One run of a graph that calls back into Python."""

    kept: Kept
    error: BaseException | None = None
    failed_in_python: bool = False
    tickets: int = 0
    on_failure: Callable[[BaseException], None] | None = None
    context: Context = field(default_factory=copy_context)
    """The caller's context variables, such as NumPy's print options, which TensorFlow's threads lack."""
    token: int = field(default_factory=itertools.count().__next__)

    def hand_back_context(self) -> None:
        for variable, value in self.context.items():
            if variable.get(MISSING) is not value:
                variable.set(value)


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
        # No two threads may be in one context, so each callback has a copy, which the next one continues.
        call.context = context = call.context.copy()
        try:
            with entered(None):
                return context.run(handle, call, lambda: read(tensors[1:], call.kept))
        except BaseException as error:
            call.error = error
            call.failed_in_python = kind is not Kind.RAISE
            raise

    return host_call(kind, callback, [state.outside.inputs.call_token(), *exported.tensors], dtypes)


def _require_python(state: "State", what: str) -> None:
    if state.is_portable:
        raise refusal(
            f"{what} needs Python on every call, and this code is part of a graph that runs without it",
            "Use a TensorFlow operation, or call the function eagerly and not from a callback.",
        )


def _reach(state: "State", function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Deferred:
    _require_python(state, "this call")
    state.failures.effects += 1
    state.failures.checkpoint(state)
    return Deferred(with_settings(state, caller_at(user_traceback()[-1:])), (function, tuple(args), kwargs))


def with_settings(state: "State", function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, for a call after the `with` blocks that the trace is now in have ended."""
    settings = state.settings

    def call(*args: Any, **kwargs: Any) -> Any:
        for variable, value in settings.items():
            variable.set(value)
        return function(*args, **kwargs)

    return (lambda *args, **kwargs: copy_context().run(call, *args, **kwargs)) if settings else function


def perform(state: "State", function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
    """Call `function` for its effect whenever the graph gets here. A compiled run may do so at its end."""
    call_back(state, Kind.EFFECT, _run_for_effect, _reach(state, function, args, kwargs))


def _run_for_effect(call: Call, value: Callable[[], Any]) -> None:
    value()


def evaluate(
    state: "State", function: Any, args: Sequence[Any], kwargs: dict[str, Any], examples: Sequence[Any] = ()
) -> Deferred:
    """Call `function` just when the graph gets here. The call keeps the result, and the graph a ticket for it."""

    def handle(call: Call, value: Callable[[], Any]) -> list[tf.Tensor]:
        call.tickets += 1
        call.kept.setdefault(_redeem, {})[call.tickets] = value()
        return [tf.constant(np.int64(call.tickets))]

    state.tickets += 1
    (ticket,) = call_back(state, Kind.QUERY, handle, _reach(state, function, args, kwargs), [tf.int64])
    ticket.set_shape([])
    return Deferred(_redeem, (THIS_CALL, ticket), examples=tuple(examples))


def release_results(state: "State", is_first: tf.Tensor, carried: Sequence[tf.Tensor]) -> None:
    """Drop the results that a loop asked for between its first and its latest visit here, unless it still has them."""

    def handle(call: Call, value: Callable[[], Any]) -> None:
        is_first, carried = value()
        first, latest = (call.tickets,) * 2 if is_first else call.kept.get(handle, (call.tickets,) * 2)
        call.kept[handle], results, held = (first, call.tickets), call.kept.get(_redeem, {}), set(map(int, carried))
        for ticket in [ticket for ticket in results if first < ticket <= latest and ticket not in held]:
            del results[ticket]

    # A compiled run asks for no results, so it may leave this out as it does a checkpoint.
    call_back(state, Kind.CHECKPOINT, handle, (is_first, list(carried)))


def _redeem(kept: Kept, ticket: tf.Tensor) -> Any:
    return kept[_redeem][int(ticket)]


def _itself(value: Any) -> Any:
    return value


def live(host: Host) -> Deferred:
    """A stand-in for a host object that only the running graph reads and changes."""
    return Deferred(_itself, (host,), examples=(host.value,))


def is_live(value: Any) -> bool:
    """Whether `value` stands for an object that a later part of the call may change."""
    return isinstance(value, Deferred) and value.function in (_redeem, _itself)


def ask(state: "State", value: Deferred, slot: Slot) -> tf.Tensor:
    """Bring a value that only Python can compute back into the graph."""
    _require_python(state, "this value")
    state.failures.effects += 1
    state.failures.checkpoint(state)
    line = user_line()

    def surprise(found: object, expected: str) -> Exception:
        problem = f"Python computed a value of {found} here, and the graph was built for {expected}"
        fix = "Use `tf.numpy_function`, which takes the dtype from you and leaves the shape open."
        return StagingError(line.explain(problem, fix))

    def handle(call: Call, value: Callable[[], Any]) -> list[tf.Tensor]:
        result = value()
        is_numeric = isinstance(result, np.ndarray | np.generic) and result.dtype.kind in "fc"
        if is_numeric and not np.can_cast(result.dtype, slot.dtype.as_numpy_dtype, "same_kind"):
            raise surprise(result.dtype, slot.dtype.name)
        tensor = tf.convert_to_tensor(result, slot.dtype)
        if not tensor.shape.is_compatible_with(slot.shape):
            raise surprise(f"shape {tensor.shape}", f"shape {slot.shape}")
        return [tensor]

    (answer,) = call_back(state, Kind.QUERY, handle, value, [slot.dtype])
    answer.set_shape(slot.shape)
    return answer
