"""TensorFlow's own control flow. Eagerly it is Python's, so its functions may print, raise and write."""

import inspect
import operator
from typing import Any

import tensorflow as tf

from graphlift.operators.graph_calls import call_graph_library
from graphlift.operators.logic import both
from graphlift.operators.loops import while_
from graphlift.operators.protocols import insist, truth, when
from graphlift.operators.table import overload
from graphlift.staging.state import State


@overload(tf.cond)
def cond(state: State, pred: Any, true_fn: Any = None, false_fn: Any = None, name: Any = None) -> Any:
    return when(state, truth(state, pred), lambda: state.apply(true_fn), lambda: state.apply(false_fn))


@overload(tf.while_loop, whole_from=0)
def while_loop(state: State, cond: Any, body: Any, loop_vars: Any, *args: Any, **kwargs: Any) -> Any:
    options = inspect.signature(tf.while_loop).bind(cond, body, loop_vars, *args, **kwargs).arguments
    limit, first = options.get("maximum_iterations"), state.apply(list, loop_vars)
    kinds: list[Any] = [type(loop_vars)]

    def test() -> Any:
        goes_on = state.apply(cond, *values.get())
        return goes_on if limit is None else both(state.apply(operator.lt, count.get(), limit), lambda: goes_on)

    def step() -> None:
        result = state.apply(body, *values.get())
        if isinstance(result, list | tuple):
            kinds.append(type(result))
        result = list(result) if isinstance(result, list | tuple) else [result]
        insist(state, len(result) == len(first), ValueError("the body changes the number of loop variables"))
        state.journal.write(values, result)
        state.journal.write(count, count.get() + (limit is not None))

    read = [tf.convert_to_tensor(value) if isinstance(value, tf.Variable) else value for value in first]
    with state.local(read, "loop_vars") as values, state.local(0, "the iteration") as count:
        while_(test, step)
    state.outside.use(values.get())
    return getattr(kinds[-1], "_make", kinds[-1])(tf.nest.map_structure(_as_result, values.get()))


def _as_result(value: Any) -> Any:
    is_kept = isinstance(value, tf.TensorArray | tf.__internal__.CompositeTensor)
    return value if is_kept else tf.convert_to_tensor(value)


@overload(tf.vectorized_map)
def vectorized_map(state: State, fn: Any, *args: Any, **kwargs: Any) -> Any:
    """The function is traced into this graph and then batched, so its draws must stay stateful to differ by row."""
    state.outside.use([fn, args, kwargs])
    with state.having(is_portable=True):
        return call_graph_library(state, tf.vectorized_map, "tensorflow", (fn, *args), kwargs)
