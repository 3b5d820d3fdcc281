"""Methods of TensorFlow and Keras that work only eagerly, as what they mean in a graph."""

import functools
from typing import Any

import tensorflow as tf

from graphlift.operators.comprehensions import generator
from graphlift.operators.host_functions import as_array, call_method
from graphlift.operators.protocols import insist
from graphlift.operators.table import method
from graphlift.operators.tensors import to_tensor
from graphlift.staging.effects import evaluate
from graphlift.staging.state import State
from graphlift.staging.structures import map_leaves


@method("keras.Layer", "get_weights")
def get_weights(state: State, bound: Any) -> list[Any]:
    return list(map(functools.partial(as_array, state), state.apply(getattr, bound.__self__, "weights")))


@method("keras.Layer", "set_weights")
def set_weights(state: State, bound: Any, weights: Any) -> None:
    variables, values = state.apply(getattr, bound.__self__, "weights"), state.apply(list, weights)
    problem = f"the layer has {len(variables)} weights, and was given {len(values)}"
    insist(state, len(values) == len(variables), ValueError(problem))
    for variable, value in zip(variables, values):
        variable.assign(tf.ensure_shape(to_tensor(value, tf.as_dtype(variable.dtype)), variable.shape))


@method("keras.Model", "predict", "predict_on_batch")
def predict(state: State, bound: Any, x: Any, *args: Any, **options: Any) -> Any:
    inputs = map_leaves(to_tensor, x)
    return map_leaves(functools.partial(as_array, state), state.apply(bound.__self__, inputs, training=False))


@method(tf.data.Dataset, "as_numpy_iterator")
def numpy_iterator(state: State, bound: Any) -> Any:
    return generator(bound.__self__, lambda element: map_leaves(functools.partial(as_array, state), element))


@method((tf.train.Checkpoint, tf.train.CheckpointManager, "keras.Model"), "save", "write", "save_weights")
def save(state: State, bound: Any, *args: Any, **kwargs: Any) -> Any:
    return evaluate(state, call_method, (bound.__self__, bound.__name__, *args), kwargs)
