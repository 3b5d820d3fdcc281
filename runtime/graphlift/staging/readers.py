"""Turning the tensors that leave a graph back into the Python value that they were taken from."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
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
    Scalar,
    Shared,
    compose,
)
from graphlift.staging.values import Array, Deferred, Host, Listing

if TYPE_CHECKING:
    from graphlift.staging.state import State

Kept = dict[Any, Any]
"""What one call remembers on the Python side: host values by expression, and the objects built so far."""

Reader = Callable[[Sequence[Any], Kept], Any]

THIS_CALL: Any = object()
"""Reads as the call's `Kept`."""


@dataclass(frozen=True)
class Export:
    """`read` holds nothing of the trace and nothing of the user's, so a cached trace keeps neither alive."""

    tensors: list[tf.Tensor]
    read: Reader
    is_symbolic_safe: bool
    """Whether `read` also works on the tensors of another graph."""


def export(state: "State", value: Any, stack_lists: bool = True) -> Export:
    """A tensor leaves the graph once, and one that came in is handed back as it is."""
    form, inputs = state.snapshot(value), {} if state.is_portable else state.outside.inputs.given
    tensors, passed, positions = list[tf.Tensor](), list[str](), dict[int, int]()
    leaves = [slot.tensor(leaf) for slot, leaf in zip(form.slots(), form.fill(form))]
    for slot, tensor in zip(form.slots(), leaves):
        if id(tensor) in positions:
            continue
        if id(tensor) in inputs:
            passed.insert(0, state.outside.hosts.keep(inputs[id(tensor)]))
            positions[id(tensor)] = -len(passed)
            continue
        positions[id(tensor)] = len(tensors)
        # XLA cannot return a list, and one stack is also cheaper than fetching each item.
        is_dense = stack_lists and slot.item and slot.item.shape.is_fully_defined() and not slot.item.item
        tensors.append(slots.stacked(tensor, slot.item) if slot.item and is_dense else tensor)
    maker = _Maker(state)
    read = maker.reader(form, (positions[id(tensor)] for tensor in leaves))

    def read_with_inputs(outputs: Sequence[Any], kept: Kept) -> Any:
        return read([*outputs, *map(kept.__getitem__, passed)], kept)

    return Export(tensors, read_with_inputs if passed else read, maker.is_symbolic_safe)


class _Maker:
    def __init__(self, state: "State") -> None:
        self.outside = state.outside
        self.is_symbolic_safe = True

    def reader(self, form: Form, positions: Iterator[int]) -> Reader:
        self.is_symbolic_safe &= not isinstance(form, Scalar | Listed | OneOf)
        return _READERS[type(form)](self, form, positions)


def _constant(maker: _Maker, form: Constant | Shared, positions: Iterator[int]) -> Reader:
    value = form.value
    if isinstance(value, Host) or maker.outside.owns(value):
        key = maker.outside.hosts.keep(value)
        return lambda outputs, kept: kept[key]
    if isinstance(value, tf.GradientTape):
        raise refusal("a tape cannot leave the function that it recorded in", "Return the gradients instead.")
    if isinstance(value, np.ndarray | bytearray):
        return lambda outputs, kept: copy.copy(value)
    return lambda outputs, kept: kept if value is THIS_CALL else value


def _scalar(maker: _Maker, form: Scalar, positions: Iterator[int]) -> Reader:
    position, kind = next(positions), form.kind
    return lambda outputs, kept: kind(outputs[position])


def _dense(maker: _Maker, form: Dense, positions: Iterator[int]) -> Reader:
    position = next(positions)
    return lambda outputs, kept: outputs[position]


def _composite(maker: _Maker, form: Composite, positions: Iterator[int]) -> Reader:
    own, spec = list(itertools.islice(positions, len(form.slots()))), form.spec
    return lambda outputs, kept: compose(spec, (outputs[position] for position in own))


def _node(maker: _Maker, form: Node, positions: Iterator[int]) -> Reader:
    children, rebuild = [maker.reader(child, positions) for child in form.children], form.rebuild
    if form.key is Array:
        maker.is_symbolic_safe = False
        return lambda outputs, kept: children[0](outputs, kept).numpy()
    if isinstance(form.key, tuple) and isinstance(form.key[0], type) and issubclass(form.key[0], Listing):
        return _once(form, lambda outputs, kept: set(children[0](outputs, kept)))
    if isinstance(form.key, tuple) and form.key[0] is Deferred:
        maker.is_symbolic_safe = False
        function, (args, kwargs) = form.key[1], children
        return lambda outputs, kept: function(*args(outputs, kept), **kwargs(outputs, kept))
    return _once(form, lambda outputs, kept: rebuild([child(outputs, kept) for child in children]))


def _once(form: Node | Listed, read: Reader) -> Reader:
    """An object that is both returned and stored is built once."""
    if not form.originals:
        return read
    identity = form.originals[0].identity

    def read_once(outputs: Sequence[Any], kept: Kept) -> Any:
        if identity not in kept or kept[identity][0] is not outputs:
            kept[identity] = outputs, read(outputs, kept)
        return kept[identity][1]

    return read_once


def _listed(maker: _Maker, form: Listed, positions: Iterator[int]) -> Reader:
    start, stop, *columns = itertools.islice(positions, len(form.slots()))
    item, item_slots, rebuild = maker.reader(form.item, itertools.count()), form.item.slots(), form.rebuild

    def read(outputs: Sequence[Any], kept: Kept) -> Any:
        span = range(int(outputs[start]), int(outputs[stop]))
        leaves = [_items(outputs[column], slot, span) for column, slot in zip(columns, item_slots)]
        return rebuild([item([column[index] for column in leaves], kept) for index in range(len(span))])

    return _once(form, read)


def _items(column: tf.Tensor, slot: slots.Slot, span: range) -> Sequence[tf.Tensor]:
    if column.dtype == tf.variant:
        return [slots.get_item(column, slot, index) for index in span]
    return tf.unstack(column)[span.start : span.stop] if span else []


def _one_of(maker: _Maker, form: OneOf, positions: Iterator[int]) -> Reader:
    options = [(next(positions), maker.reader(option, positions)) for option in form.options]
    return lambda outputs, kept: next(read for flag, read in options if outputs[flag])(outputs, kept)


_READERS: dict[type, Callable[[_Maker, Any, Iterator[int]], Reader]] = {
    Constant: _constant,
    Shared: _constant,
    Scalar: _scalar,
    Dense: _dense,
    Composite: _composite,
    Node: _node,
    Listed: _listed,
    OneOf: _one_of,
}
