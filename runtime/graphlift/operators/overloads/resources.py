"""TensorFlow's objects with state: tables, tensor arrays, datasets, checkpoints and the global seed."""

import functools
from typing import Any

import tensorflow as tf

from graphlift.operators.comprehensions import generator
from graphlift.operators.host_functions import as_array, call_method
from graphlift.operators.protocols import insist
from graphlift.operators.streams import stream_of
from graphlift.operators.table import method, overload
from graphlift.operators.tensors import packed, to_tensor
from graphlift.staging.branches import require
from graphlift.staging.context import refusal
from graphlift.staging.effects import evaluate
from graphlift.staging.places import Flow
from graphlift.staging.state import State
from graphlift.staging.structures import leaves, map_leaves
from graphlift.staging.values import INT32, Staged, is_dynamic
from graphlift.tf_private import tracing as private

_STATEFUL = tf.lookup.experimental.MutableHashTable, tf.lookup.experimental.DenseHashTable, tf.queue.FIFOQueue


@overload(*_STATEFUL, tf.queue.RandomShuffleQueue, tf.lookup.KeyValueTensorInitializer, told_which=True)
def make_resource(state: State, kind: type, *args: Any, **kwargs: Any) -> Any:
    """A table or a queue outlives the call as a variable does, so the same rule holds for it."""
    varies = any(is_dynamic(leaf) and tf.get_static_value(leaf) is None for leaf in leaves([args, kwargs]))
    if varies or kind is not tf.lookup.KeyValueTensorInitializer:
        state.hoisting.claim(state, "table or queue")
    return NotImplemented


def _check_index(state: State, array: tf.TensorArray, index: Any, may_grow: bool) -> None:
    """The list operations behind a graph's array raise another error than eager's array does."""
    index = tf.cast(to_tensor(index), tf.int32)
    holds = index >= 0 if may_grow else (index >= 0) & (index < array.size())
    require(state, holds, tf.errors.OutOfRangeError(None, None, "the index is outside the TensorArray"))


@method(tf.TensorArray, "read")
def read_array(state: State, bound: Any, index: Any, name: Any = None) -> Any:
    _check_index(state, bound.__self__, index, may_grow=False)
    return NotImplemented


@method(tf.TensorArray, "write", "unstack", "scatter", "split", whole_from=0)
def change_array(state: State, bound: Any, *args: Any, **kwargs: Any) -> Any:
    array = bound.__self__
    if bound.__name__ == "write" and args:
        _check_index(state, array, args[0], array.dynamic_size)
    dtypes = (tf.int32, array.dtype) if bound.__name__ in ("write", "scatter") else (array.dtype, None)
    changed = bound(
        *(
            to_tensor(packed(arg), dtype) if any(isinstance(leaf, Staged) for leaf in leaves(arg)) else arg
            for arg, dtype in zip(args, dtypes)
        ),
        **kwargs,
    )
    if not isinstance(state.graphs[-1], private.Watched) or not private.is_graph_array(array):
        return changed  # TensorFlow's own loops and branches pass arrays by value.
    state.write(Flow(array), changed.flow)
    return array


@overload(tf.random.set_seed, "keras.set_random_seed", told_which=True)
def set_seed(state: State, function: Any, seed: Any) -> None:
    if state.is_portable:
        return function(seed)  # type: ignore[no-any-return]
    if state.journal.is_conditional or is_dynamic(seed):
        raise refusal("the global seed cannot depend on a tensor", "Use `tf.random.stateless_*` with a seed tensor.")
    state.outside.hosts.draw(function, function, (seed,), {})
    state.keys.inputs.clear()
    state.keys.sites = 0


@method(tf.data.Dataset, "shuffle")
def shuffle(state: State, bound: Any, buffer_size: Any, seed: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Each eager call takes a new seed from the global one, where a graph would keep its first."""
    seed = tf.random.uniform([], 1, INT32, tf.int64) if seed is None else seed
    return bound(buffer_size, seed, *args, **kwargs)


@method(tf.data.Dataset, "as_numpy_iterator")
def numpy_iterator(state: State, bound: Any) -> Any:
    return generator(bound.__self__, lambda element: map_leaves(functools.partial(as_array, state), element))


@method(tf.data.Iterator, "get_next")
def get_next(state: State, bound: Any) -> Any:
    if not state.protection:
        return NotImplemented
    stream = stream_of(state, bound.__self__)
    insist(state, stream.advance(state), tf.errors.OutOfRangeError(None, None, "End of sequence"))
    return stream.item(state)


@method(tf.train.ExponentialMovingAverage, "apply")
def apply_averages(state: State, bound: Any, var_list: Any = None) -> Any:
    """TensorFlow starts a new average outside the graph, where it misses this call's writes to the variable."""
    variables, averages = state.apply(list, var_list or ()), bound.__self__
    state.outside.use([averages, variables])
    new = [each for each in variables if isinstance(each, tf.Variable) and averages.average(each) is None]
    result = bound(variables or var_list)
    for variable in new:
        averages.average(variable).assign(variable)
    return result


@method((tf.train.Checkpoint, tf.train.CheckpointManager, "keras.Model"), "save", "write", "save_weights")
def save(state: State, bound: Any, *args: Any, **kwargs: Any) -> Any:
    return evaluate(state, call_method, (bound.__self__, bound.__name__, *args), kwargs)
