"""Graph operations that call back into Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import tensorflow as tf

from graphlift.tf_private.running import Callback, callback_of
from graphlift.tf_private.tracing import default_graph, stop_recording


class Kind(Enum):
    EFFECT = auto()
    RAISE = auto()
    CHECKPOINT = auto()
    """Matters only if the run later fails."""
    QUERY = auto()
    """Has results."""


@dataclass(frozen=True)
class HostCall:
    kind: Kind
    callback: Callable[[list[Any]], Any]
    """Takes eager tensors. If it raises, the run fails with an `OpError` that does not say why."""


def host_call(
    kind: Kind, callback: Callable[[list[Any]], Any], inputs: Sequence[Any], result_dtypes: Sequence[Any] = ()
) -> list[Any]:
    def query(tensors: list[Any]) -> list[Any]:
        return list(map(tf.convert_to_tensor, callback(tensors), result_dtypes))

    registered = Callback(HostCall(kind, callback), query if result_dtypes else callback)
    graph = default_graph()
    while graph.is_control_flow_graph:
        graph = graph.outer_graph
    # TensorFlow's registry holds it weakly, so it lives as long as the function's graph.
    graph.callbacks = getattr(graph, "callbacks", [])
    graph.callbacks.append(registered)
    with stop_recording():
        results = tf.raw_ops.EagerPyFunc(input=inputs, token=registered.token, Tout=list(result_dtypes))
        return [tf.stop_gradient(result) for result in results] if result_dtypes else []


def host_call_of(op: Any) -> HostCall | None:
    callback = callback_of(op) if op.type == "EagerPyFunc" else None
    return callback.owner if isinstance(callback, Callback) else None
