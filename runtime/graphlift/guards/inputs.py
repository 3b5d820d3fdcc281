"""The graph's inputs: a placeholder for each, and the guard that a later value fits it."""

from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.guards.describe import describe
from graphlift.guards.history import Dimensions, Observer
from graphlift.guards.program import Guard, Program
from graphlift.staging.context import entered
from graphlift.staging.forms import compose
from graphlift.staging.slots import Slot
from graphlift.staging.speculation import Liberty, Speculation
from graphlift.staging.values import Host
from graphlift.tf_private import tracing as private


def fits(value: Any, spec: tf.TypeSpec) -> bool:
    if isinstance(value, tf.Tensor):
        return isinstance(spec, tf.TensorSpec) and value.dtype == spec.dtype and value.shape.is_subtype_of(spec.shape)
    return isinstance(value, tf.__internal__.CompositeTensor) and tf.type_spec_from_value(value).is_subtype_of(spec)


def _components(value: Any) -> list[tf.Tensor]:
    return [part for part in tf.nest.flatten(value, expand_composites=True) if part is not None]


class Inputs:
    def __init__(self, graph: Any, program: Program, observer: Observer, speculation: Speculation) -> None:
        self._graph, self._program, self._observer, self._speculation = graph, program, observer, speculation
        self.placeholders: list[tf.Tensor] = []
        self.values: list[Any] = []
        """What the inputs are on the call that is being traced."""
        self.given: dict[int, Host] = {}
        """The tensor that each placeholder stands for, by the placeholder's id."""
        self.token: tf.Tensor | None = None
        self._fed: dict[tuple[str, tf.DType | None], tf.Tensor] = {}

    def _placeholder(self, slot: Slot, name: str | None) -> tf.Tensor:
        with self._graph.as_default(), tf.name_scope(""), tf.device(None):
            return slot.placeholder(name)

    def _add(self, expression: str, name: str, value: tf.Tensor, shape: Any) -> tf.Tensor:
        label = "".join(c if c.isascii() and c.isalnum() else "_" for c in name).strip("_") or "input"
        placeholder = self._placeholder(Slot(value.dtype, tf.TensorShape(shape)), label)
        if value.dtype in (tf.resource, tf.variant):
            private.copy_handle_data(value, placeholder)
        self._program.inputs.append(expression)
        self.placeholders.append(placeholder)
        self.values.append(value)
        self.given[id(placeholder)] = Host(expression, name, value)
        return placeholder

    def call_token(self) -> tf.Tensor:
        if self.token is None:
            self.token = self._placeholder(Slot(tf.int64), "call")
        return self.token

    def settled(self, name: str, shape: Dimensions) -> Dimensions:
        settled = self._observer.settled_shape(name, shape)
        return settled if settled != shape and self._speculation.take(Liberty.OPEN_SHAPES) else shape

    def tensor(self, variable: str, name: str, value: tf.Tensor, is_any_length: bool = False) -> tf.Tensor:
        shape = None if value.shape.rank is None else tuple(value.shape)
        if is_any_length:
            shape = None, *value.shape[1:]
        elif isinstance(value, private.EagerTensor):
            shape = self.settled(name, tuple(value.shape))
        spec, constant = tf.TensorSpec(shape, value.dtype), self._program.constant
        condition = f"{constant(fits)}({variable}, {constant(spec)})"
        if shape is not None:
            dimensions = f"{variable}._shape_tuple()"
            fixed = [f"d[{axis}] == {size}" for axis, size in enumerate(shape) if size is not None]
            is_open = " and ".join([f"len(d := {dimensions}) == {len(shape)}", *fixed])
            quick = is_open if None in shape else f"{dimensions} == {shape}"
            is_eager = f"type({variable}) is {constant(private.EagerTensor)}"
            dtype = f"{variable}._datatype_enum() == {value.dtype.as_datatype_enum}"
            condition = f"({quick} and {dtype}) if {is_eager} else {condition}"
        self._program.guard(condition, variable, Guard(name, describe(spec)))
        return self._add(variable, name, value, shape)

    def composite(self, variable: str, name: str, value: Any) -> Any:
        spec, constant = tf.type_spec_from_value(value), self._program.constant
        if isinstance(spec, tf.RaggedTensorSpec | tf.SparseTensorSpec) and spec.shape.rank:
            shape = self.settled(name, tuple(spec.shape))
            layout = (spec.ragged_rank, spec.row_splits_dtype) if isinstance(spec, tf.RaggedTensorSpec) else ()
            spec = type(spec)(shape, spec.dtype, *layout)
        self._program.guard(f"{constant(fits)}({variable}, {constant(spec)})", variable, Guard(name, describe(spec)))
        parts = self._program.bind(f"{constant(_components)}({variable})")
        shapes = [part.shape for part in _components(spec)]
        placeholders = [
            self._add(f"{parts}[{index}]", name, part, shape)
            for index, (part, shape) in enumerate(zip(_components(value), shapes))
        ]
        return compose(spec, iter(placeholders))

    def feed(self, host: Host, dtype: tf.DType | None) -> tf.Tensor:
        """A host value as a tensor, converted as eager code would convert it."""
        key, constant = (host.expression, dtype), self._program.constant
        if key not in self._fed:
            with tf.init_scope(), entered(None):
                # The copy keeps later writes to the user's array out of the result.
                value = tf.convert_to_tensor(
                    np.array(host.value) if isinstance(host.value, np.ndarray) else host.value, dtype
                )
            kind = object if value.dtype == tf.string else value.dtype.as_numpy_dtype
            array = f"{constant(np.array)}({host.expression}, {constant(kind)})"
            converted = f"{constant(private.eager_tensor)}({array}, {constant(value.dtype)})"
            if isinstance(host.value, list | tuple):
                # The items decide the dtype, which the guard below then checks.
                converted = f"{constant(tf.convert_to_tensor)}({host.expression}, {constant(dtype)})"
            variable = self._program.bind(converted)
            if type(host.value) in (bool, int, float, str, bytes):
                self._fed[key] = self._add(variable, host.name, value, ())
            else:
                self._fed[key] = self.tensor(variable, host.name, value)
        return self._fed[key]
