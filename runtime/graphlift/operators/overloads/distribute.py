"""`tf.distribute`, which runs each replica's Python on a thread of its own."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from graphlift.operators.foreign import as_tensors
from graphlift.operators.table import method
from graphlift.staging.branches import resume, run_scope
from graphlift.staging.context import current, entered
from graphlift.staging.state import State
from graphlift.staging.variables import NeedsGraph, evaluate_now
from graphlift.tf_private.tracing import without_autograph


@method(tf.distribute.Strategy, "run")
@method(tf.distribute.StrategyExtended, "call_for_each_replica")
def run_on_replicas(state: State, bound: Any, fn: Any, *args: Any, **kwargs: Any) -> Any:
    """The threads take turns, so they share the trace. Each needs its own position in the program."""

    def on_replica(*args: Any, **kwargs: Any) -> Any:
        position: dict[str, Any] = {name: list(getattr(state, name)) for name in ("graphs", "blocks", "roots")}
        own = dataclasses.replace(state, scopes=[], **position)
        with entered(own), without_autograph(), tf.variable_creator_scope(_with_known_value):
            return as_tensors(resume(own, run_scope(own, lambda: own.apply(fn, *args, **kwargs))))

    state.outside.use([args, kwargs])
    return bound(on_replica, *args, **kwargs)


def _with_known_value(next_creator: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
    """The first worker broadcasts an initial value while the others wait, so it cannot leave that to the graph."""
    with contextlib.suppress(NeedsGraph):
        state = current()
        with tf.init_scope(), entered(None):
            options["initial_value"] = evaluate_now(state, options["initial_value"], {})
    return next_creator(**options)
