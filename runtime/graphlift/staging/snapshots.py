"""Taking the snapshot of a value: its form, with the tensors still in it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from graphlift.staging import slots
from graphlift.staging.context import refusal
from graphlift.staging.forms import (
    Composite,
    Constant,
    Dense,
    Form,
    Listed,
    Node,
    OneOf,
    Original,
    Scalar,
    Shared,
    join,
)
from graphlift.staging.places import Place
from graphlift.staging.rows import appended, extended
from graphlift.staging.speculation import Liberty
from graphlift.staging.structures import Parts, has_rows, is_record, take_apart
from graphlift.staging.values import Choice, Number, Rows, is_tensor
from graphlift.tf_private.keras_state import KERAS_MASK
from graphlift.tf_private.tracing import AssignedVariable, watched_variables

if TYPE_CHECKING:
    from graphlift.staging.state import State


def _masked(parts: Sequence[Any]) -> tf.Tensor:
    tensor = tf.identity(parts[0])
    setattr(tensor, KERAS_MASK, parts[1])
    return tensor


def _storage(value: Any) -> int:
    """An identity that an object shares with its `vars`, since a write to either changes both."""
    attributes = vars(value) if type(value).__dictoffset__ and is_record(type(value)) else value
    return id(attributes)


class Camera:
    """Takes snapshots of values as they would be after `writes`."""

    def __init__(self, state: "State", is_shared: Callable[[Any], bool], writes: Mapping[Place, Any]) -> None:
        self._state, self._is_shared, self._writes = state, is_shared, writes
        self._written = {_storage(place.owner) for place in writes}
        self._within: list[int] = []

    def snapshots(self, values: Sequence[Any]) -> list[Form]:
        return [self._snapshot(value) for value in values]

    def _parts(self, value: Any) -> Parts | None:
        # The writes hold only for a moment, since `is_shared` must see the objects as they are now.
        own = {place: new for place, new in self._writes.items() if _storage(place.owner) == _storage(value)}
        with self._state.journal.supposing(own):
            return take_apart(value)

    def _snapshot(self, value: Any) -> Form:
        if isinstance(value, tf.Tensor):
            dense = Dense(value.dtype, None if value.shape.rank is None else tuple(value.shape), value)
            mask = getattr(value, KERAS_MASK, None)
            return dense if mask is None else Node(KERAS_MASK, _masked, (), (dense, self._snapshot(mask)))
        if isinstance(value, Number):
            return Scalar(value.kind, value)
        if isinstance(value, Choice):
            return OneOf(tuple(map(self._snapshot, value.options)), value.flags)
        if isinstance(value, AssignedVariable):
            originals = (v for v in watched_variables(self._state.graph) if not isinstance(v, AssignedVariable))
            original = next((v for v in originals if v.handle is value.handle), None)
            return self._snapshot(tf.convert_to_tensor(value) if original is None else original)
        if isinstance(value, tf.__internal__.CompositeTensor) and not is_tensor(value):
            if self._state.outside.owns(value):
                return Constant(value)
            parts = tf.nest.flatten(value, expand_composites=True)
            return Composite(tf.type_spec_from_value(value), [part for part in parts if part is not None])
        parts = self._parts(value) if self._written and _storage(value) in self._written else take_apart(value)
        if parts is None or (self._state.outside.owns(value) and (callable(value) or not parts.is_mutable)):
            return Constant(value)
        if parts.is_mutable and self._is_shared(value):
            return Shared(id(value), value, functools.partial(self._expand, value))
        return self._structure(value, parts)

    def _expand(self, value: Any) -> Form:
        self._state.outside.read_all(value)
        return self._structure(value, self._parts(value))  # type: ignore[arg-type]

    def _structure(self, value: Any, parts: Parts) -> Form:
        if id(value) in self._within:
            raise refusal(
                f"a {type(value).__name__} that contains itself was made here, and cannot leave the graph",
                "Create it outside the function, or drop the reference that closes the cycle.",
            )
        originals = (Original(id(self._writes), id(value), value),) if parts.is_mutable else ()
        self._within.append(id(value))
        try:
            if has_rows(parts.children):
                rows = self.rows(parts.children)
                key = (tuple, None) if isinstance(value, tuple) else parts.key
                return Listed(key, parts.rebuild, originals, rows, item=rows.item)
            # Tuples are records with a fixed length, until a loop turns out to grow one.
            may_grow = type(value) is tuple and Liberty.CONSTANTS_IN_LOOPS in self._state.speculation.withdrawn
            return Node(
                (tuple, None) if may_grow else parts.key,
                parts.rebuild,
                originals,
                tuple(map(self._snapshot, parts.children)),
            )
        finally:
            self._within.pop()

    def rows(self, sequence: Any) -> Rows:
        """The items of a sequence that holds `Rows` among plain items, as one `Rows`."""
        first, *rest = sequence
        if isinstance(first, Rows) and not rest:
            return first
        forms = [part.item if isinstance(part, Rows) else self._snapshot(part).detached() for part in sequence]
        item = functools.reduce(join, forms)
        empty = Rows(item, tuple(slots.column_of(slot).tensor(None) for slot in item.slots()), 0, 0)
        rows, rest = (first, rest) if isinstance(first, Rows) else (empty, list(sequence))
        for part, form in zip(rest, forms[-len(rest) :]):
            rows = extended(rows, item, part) if isinstance(part, Rows) else appended(rows, item, form)
        return rows
