"""The parts of Keras that work only eagerly, or that look inside lists and shapes."""

import functools
from typing import Any

import tensorflow as tf

from graphlift.operators.actions import act
from graphlift.operators.host_functions import as_array
from graphlift.operators.protocols import insist
from graphlift.operators.purity import Nature
from graphlift.operators.shapes import shape_of
from graphlift.operators.table import method, overload
from graphlift.operators.tensors import packed, to_tensor
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, map_leaves
from graphlift.staging.values import is_tensor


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


@overload("keras.get_value", "keras.convert_to_numpy", "keras.eval")
def get_value(state: State, x: Any) -> Any:
    return as_array(state, x) if is_tensor(x) else NotImplemented


@overload("keras.set_value")
def set_value(state: State, x: Any, value: Any) -> None:
    x.assign(to_tensor(packed(value), tf.as_dtype(x.dtype)))


@overload("keras.shape", "keras.int_shape")
def shape(state: State, x: Any) -> Any:
    return tuple(shape_of(x)) if is_tensor(x) and x.shape.rank is not None else NotImplemented


@overload("keras.load_img", "keras.save_img", "keras.get_file", told_which=True)
def use_file(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
    return act(state, Nature.ACTION, function, args, kwargs)


@overload("keras.stack")
def stack(state: State, x: Any, axis: int = 0) -> Any:
    return state.apply(tf.stack, x, axis) if has_rows(x) else NotImplemented


@overload("keras.concatenate")
def concatenate(state: State, *args: Any, **kwargs: Any) -> Any:
    if not args or not has_rows(args[0]) or not (args[1:] or "axis" in kwargs):
        return NotImplemented  # The function in `ops` and the one in `layers` default to different axes.
    return state.apply(tf.concat, args[0], *args[1:], **kwargs)


@overload("keras.map_structure", tf.nest.map_structure)
def map_structure(state: State, function: Any, *structures: Any, **options: Any) -> Any:
    if not structures or not has_rows(structures[0]):
        return NotImplemented
    each = functools.partial(state.apply, tf.nest.map_structure, function, **options)
    return state.apply(list, state.apply(map, each, *structures))
