"""Gradient tapes inside a trace."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from graphlift.operators.graph_calls import call_graph_library
from graphlift.operators.protocols import insist
from graphlift.operators.table import method, overload
from graphlift.staging.context import name_of, refusal
from graphlift.staging.gradients import check_recording, check_sources, tensors_in
from graphlift.staging.places import Attribute
from graphlift.staging.slots import is_branch
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.unused import protect
from graphlift.staging.values import Host, Number
from graphlift.tf_private import tracing as private
from graphlift.tf_private.gradients import end_recording, tapes_honouring


@overload(tf.GradientTape)
def make_tape(state: State, persistent: bool = False, watch_accessed_variables: bool = True) -> Any:
    """Two branches may each ask the tape, though only one runs. The journal counts its uses on each path."""
    tape = tf.GradientTape(
        persistent or Liberty.SINGLE_USE_TAPES in state.speculation.withdrawn, watch_accessed_variables
    )
    tape.uses_left, tape.is_spent = None if persistent else 1, False
    state.tapes.append(tape)
    return tape


@method(tf.GradientTape, "gradient", "jacobian", "batch_jacobian")
def gradient(state: State, bound: Any, target: Any, *args: Any, **kwargs: Any) -> Any:
    tape, sources = bound.__self__, args[0] if args else kwargs.get("sources", kwargs.get("source"))
    state.outside.use(sources)
    _check_inside(state, tape)
    problem = "the target of a gradient must be a tensor, and this is a Python number"
    insist(state, not isinstance(target, Number | Host | int | float), TypeError(problem))
    if getattr(tape, "uses_left", None) is not None:
        message = "A non-persistent GradientTape can only be used to compute one set of gradients (or jacobians)"
        insist(state, tape.uses_left > 0, RuntimeError(message))
        state.journal.write(Attribute(tape, "uses_left"), 0)
        if Liberty.SINGLE_USE_TAPES in state.speculation.withdrawn:
            end_recording(tape)
        elif tape.is_spent:
            raise Retrace(Liberty.SINGLE_USE_TAPES)
        tape.is_spent = True
    check_recording(state, getattr(tape, "recorded_in", []), target)
    check_sources(state, target, sources)
    recorded_in = getattr(tape, "recorded_in", state.graphs)
    graphs, targets = state.graphs[min(map(state.graphs.index, recorded_in)) :], list(tensors_in(target))
    control = [op for graph in graphs for op in graph.get_operations() if private.subgraphs(op) or is_branch(op)]
    if not control:
        return NotImplemented
    with tapes_honouring([*protect(graphs, [targets], targets), *control]):
        return call_graph_library(state, bound, "tensorflow", (target, *args), kwargs)


@method(tf.GradientTape, "watch")
def watch(state: State, bound: Any, *args: Any, **kwargs: Any) -> Any:
    _check_inside(state, bound.__self__)
    return NotImplemented


def _check_inside(state: State, tape: tf.GradientTape) -> None:
    if state.outside.owns(tape):
        raise refusal(
            f"{name_of(tape, 'this tape')} records outside the function, where the graph cannot follow it",
            "Record inside the function, or use the tape only outside it.",
        )


@method(tf.GradientTape, "stop_recording", "reset")
def interrupt(state: State, bound: Any) -> Any:
    if getattr(bound.__self__, "recorded_in", state.graphs)[-1] is not state.graphs[-1]:
        raise refusal(
            f"a tape records a tensor branch or loop as a whole, so `{bound.__name__}` has no effect inside one",
            "Use `tf.stop_gradient`, or open a new tape inside the branch or loop.",
        )
    return _stopped(state.tapes, bound.__self__) if bound.__name__ == "stop_recording" else NotImplemented


@contextlib.contextmanager
def _stopped(tapes: list[Any], tape: tf.GradientTape) -> Iterator[None]:
    """A tape that is told to stop is not idle, so staging must not record on it either."""
    was_listed = tape in tapes
    with tape.stop_recording():
        if was_listed:
            tapes.remove(tape)
        try:
            yield
        finally:
            tapes += [tape] * was_listed
