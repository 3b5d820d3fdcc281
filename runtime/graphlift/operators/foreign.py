"""Converted code in a graph that TensorFlow is building, where no Python can run beside the graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from graphlift.guards.admission import Mode, Source
from graphlift.operators.session import new_state
from graphlift.operators.tensors import packed, to_tensor
from graphlift.staging.branches import resume, run_scope
from graphlift.staging.context import Line, entered, refusal
from graphlift.staging.exits import Return, landing
from graphlift.staging.failures import Protection
from graphlift.staging.opaque import Version
from graphlift.staging.reachability import Reachable
from graphlift.staging.speculation import Liberty, Retrace, Speculation
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, take_apart
from graphlift.staging.values import Staged
from graphlift.tf_private.tracing import default_graph, seed


def as_tensors(value: Any) -> Any:
    """A result for a graph, which has no way to hand back Python's numbers or lists."""
    if has_rows(value):
        return to_tensor(packed(value))
    if isinstance(value, Staged):
        return to_tensor(value)
    parts = take_apart(value) if not isinstance(value, tf.TensorArray) else None
    if parts is None:
        return value
    children = [as_tensors(child) for child in parts.children]
    return value if all(a is b for a, b in zip(children, parts.children)) else parts.rebuild(children)


def run_in_callback(state: State, body: Callable[[], Any]) -> Any:
    """Run a function that `tf.cond`, `Dataset.map` or their kin are tracing into a graph of their own."""
    graph, line = default_graph(), Line(body.__code__.co_filename, body.__code__.co_firstlineno)
    # A branch or a loop runs within this call, where a dataset's function outlives it.
    is_portable = state.is_portable or not graph.is_control_flow_graph
    state.journal.begin()
    try:
        with state.having(is_portable=is_portable, graphs=[*state.graphs, graph], scopes=[], protection=None):
            # An exception that is certain belongs to the library's caller, not in the graph.
            with state.having(protection=Protection(line, None)):
                ending = run_scope(state, body, relabel=landing(Return))
            result = as_tensors(resume(state, ending))
    finally:
        writes = state.journal.undo()
    state.failures.forget()
    reachable = Reachable(state)
    for place in writes:
        if place.owner in reachable and not isinstance(place, Version):
            raise refusal(
                f"`{place}` is written in a callback that TensorFlow runs inside its own graph ({line})",
                "Return the value from the callback, keep it in a `tf.Variable`, or use a Python `if` or loop.",
            )
    state.journal.apply(writes)
    if any(op.type.startswith(("Random", "Truncated", "Multinomial")) for op in graph.get_operations()):
        # These keep the seed that they were traced with.
        state.outside.admit(Source(f"{state.outside.program.constant(seed)}()", "the global seed", Mode.FIXED), seed())
    return result


def run_standalone(body: Callable[[], Any]) -> Any:
    """Run converted code that some other tracer called, as in `tf.function(graphlift.convert(f))`."""
    # The other tracer cannot be made to start again, so keys have their ranks from the start.
    speculation = Speculation(frozenset([Liberty.ONE_KEY_ORDER]), trusts_errors=True)
    state = new_state(default_graph(), Line(body.__code__.co_filename, body.__code__.co_firstlineno), speculation)
    with entered(state):
        try:
            return run_in_callback(state, body)
        except Retrace as retrace:
            problem = "this function has to be traced twice, which its caller does not do"
            raise refusal(problem, "Use `graphlift.function` in place of `graphlift.convert`.") from retrace.error
        finally:
            state.outside.restore()
            state.key_orders.restore()
