"""Crossing between traces and TensorFlow's own concrete functions, in both directions."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.api.dispatcher import TRACING, Dispatcher, find, holding
from graphlift.api.specs import by_name, components, flat_names, placeholders
from graphlift.errors import SignatureError
from graphlift.guards.history import History
from graphlift.libraries import Staging
from graphlift.staging.values import is_tensor
from graphlift.tf_private.exporting import as_native
from graphlift.tf_private.tracing import watched_variables
from graphlift.tracing.parameters import Arguments
from graphlift.tracing.tracer import trace


class NativeView:
    """A trace of its own, since TensorFlow wants inputs and outputs in its order, and later adds to them."""

    def __init__(self, dispatcher: Dispatcher, specs: Arguments, visible: inspect.BoundArguments) -> None:
        self._arguments = placeholders(specs)
        with holding(TRACING):
            request = dispatcher.request(self._arguments, [], will_run=False, is_portable=True)
            traced = trace(dataclasses.replace(request, history=History()))
        self._trace, graph = traced.trace, traced.trace.graph
        named = dict(zip(dispatcher.definition.parameters.names, self._arguments))
        given: Any = {name: named[name] for name in visible.arguments}
        order = components([value for _, value in by_name(inspect.BoundArguments(visible.signature, given))])
        inputs = dict(zip(map(id, traced.inputs), graph.inputs))
        if inputs.keys() != set(map(id, order)):
            raise SignatureError(
                f"an argument of {dispatcher.definition.name}() holds tensors in or beside an object, which "
                "TensorFlow's signatures cannot describe.\nPass them in tuples, lists or dicts of their own."
            )
        with graph.as_default():
            result = traced.trace.read(graph.outputs, traced.kept)
            graph.structured_outputs = tf.nest.map_structure(_as_output, result)
        graph.outputs = components(graph.structured_outputs)
        graph.inputs = [*(inputs[id(x)] for x in order), *graph.internal_captures, *graph.deferred_internal_captures]
        graph.variables = watched_variables(graph)
        with tf.init_scope():
            self.function = as_native(graph, visible, flat_names(visible))

    def is_current(self) -> bool:
        return find([self._trace], self._arguments, []) is not None


def _as_output(value: Any) -> Any:
    if is_tensor(value) or isinstance(value, int | float | str | bytes | np.ndarray | np.generic):
        return tf.identity(tf.convert_to_tensor(value))
    if value is None or isinstance(value, tf.__internal__.CompositeTensor):
        return value
    raise SignatureError(f"a TensorFlow function can only return nests of tensors, and this one returns {value!r}")


class Imported(Staging):
    """A finished TensorFlow graph in the place of a Python function."""

    def __init__(self, name: str, signature: inspect.Signature, call: Callable[..., Any], owner: Any) -> None:
        self.__name__, self.__signature__, self._call = name, signature, call
        self.owner = owner
        """Keeps the graph's variables and tables alive."""

    @property
    def python_function(self) -> Any:
        return self._call

    def inline(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(self.__signature__.bind(*args, **kwargs))

    __call__ = inline
