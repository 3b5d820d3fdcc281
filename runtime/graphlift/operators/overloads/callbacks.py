"""The TensorFlow functions that take a function, and run it neither at once nor as part of this graph."""

import types
from typing import Any

import tensorflow as tf
from graphlift_transpiler import is_converted

from graphlift.operators.graph_calls import call_graph_library
from graphlift.operators.table import overload
from graphlift.staging.blocks import names_used
from graphlift.staging.context import refusal
from graphlift.staging.places import Cell
from graphlift.staging.state import State


@overload(tf.vectorized_map)
def vectorized_map(state: State, fn: Any, *args: Any, **kwargs: Any) -> Any:
    """The function is traced into this graph and then batched, so its draws must stay stateful to differ by row."""
    state.outside.use([fn, args, kwargs])
    with state.having(is_portable=True):
        return call_graph_library(state, tf.vectorized_map, "tensorflow", (fn, *args), kwargs)


@overload(tf.py_function, tf.numpy_function, tf.data.Dataset.from_generator, whole_from=0)
def call_later(state: State, *args: Any, **kwargs: Any) -> Any:
    """TensorFlow calls the function as plain Python when the graph runs, long after the trace's own names are gone."""
    function = args[0] if args else kwargs.get("func", kwargs.get("generator"))
    if isinstance(function, types.FunctionType) and is_converted(function.__code__):
        written = names_used(function.__code__, written=True, nested=True).places(function)
        for cell in map(Cell, function.__closure__ or (), function.__code__.co_freevars):
            if not state.outside.owns(cell.owner) and (cell in written or state.snapshot(cell.get()).slots()):
                raise refusal(
                    f"`{function.__name__}` runs outside the graph, where it cannot reach `{cell}`",
                    "Pass the value among the function's inputs, and return what it computes.",
                )
    return NotImplemented
