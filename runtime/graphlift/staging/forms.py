"""Forms: what is fixed about a value, and the slots that carry the rest.

A snapshot is a form that still holds its value's tensors. `join` gives the form that covers two others,
`fill` spreads a snapshot over that form's slots, and `build` makes a value from slots again.
"""

from __future__ import annotations

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.staging import slots
from graphlift.staging.context import current
from graphlift.staging.slots import FLAG, INDEX, Leaf, Slot
from graphlift.staging.values import INT64, NUMBER_DTYPES, SMALL, Choice, Host, Number, Rows


@dataclass(frozen=True)
class Original:
    """A mutable object as it was on one path."""

    path: int
    identity: int
    value: Any = field(compare=False)


Built = dict[tuple[Original, ...], Any]
"""The objects built so far, by those they stand for, so that aliases stay aliases."""


def payload(default: Any = None) -> Any:
    """A field that is no part of the form's type."""
    return field(default=default, compare=False, repr=False)


class Form(ABC):
    def slots(self) -> list[Slot]:
        return []

    def fill(self, snapshot: Form) -> list[Leaf]:
        if not isinstance(snapshot, OneOf) or isinstance(self, OneOf):
            return self._fill(snapshot)
        # One form has come to cover all the options.
        leaves = self.blank()
        for flag, option in zip(snapshot.flags, snapshot.options):
            leaves = [slots.select(flag, *row) for row in zip(self.slots(), self._fill(option), leaves)]
        return leaves

    def _fill(self, snapshot: Any) -> list[Leaf]:
        return []

    @abstractmethod
    def build(self, leaves: Iterator[Leaf], built: Built) -> Any: ...

    def merge(self, other: Form) -> Form | None:
        """A form with one set of slots for both, if there is one."""
        return self if self == other else None

    def detached(self) -> Form:
        """This form with the trace's own objects held by value, as the items of `Rows` are."""
        return self

    def narrowed(self, actual: Form) -> Form:
        """This form, with the same slots, for a value that is known to have the form `actual`."""
        return self

    def blank(self) -> list[Leaf]:
        return [None] * len(self.slots())


@dataclass(frozen=True, eq=False)
class Constant(Form):
    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and is_same(self.value, other.value)

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        return self.value

    def merge(self, other: Form) -> Form | None:
        if self == other:
            return self
        kind = number_kind(self)
        return Scalar(kind) if kind and kind is number_kind(other) else None


VALUE_TYPES = str, bytes, int, range, frozenset, Enum, tf.DType


def is_same(a: Any, b: Any) -> bool:
    """Whether no program could tell `a` from `b`: 1 is not 1.0, 0.0 is not -0.0, and NaN is NaN."""
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, float | complex | np.generic | tf.TensorShape):
        return repr(a) == repr(b)
    return isinstance(a, VALUE_TYPES) and bool(a == b)


def number_kind(form: Form) -> type | None:
    if isinstance(form, Constant):
        value = form.value.value if isinstance(form.value, Host) else form.value
        fits = type(value) in NUMBER_DTYPES and (type(value) is not int or abs(value) <= INT64)
        return type(value) if fits else None
    return form.kind if isinstance(form, Scalar) else None


@dataclass(frozen=True)
class Scalar(Form):
    kind: type
    value: Any = payload()

    def slots(self) -> list[Slot]:
        return [Slot(NUMBER_DTYPES[self.kind])]

    def _fill(self, snapshot: Any) -> list[Leaf]:
        if isinstance(snapshot.value, Host):
            return [current().outside.hosts.feed(snapshot.value, NUMBER_DTYPES[self.kind])]
        return [leaf_of(snapshot.value)]

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        return number_of(next(leaves))

    def merge(self, other: Form) -> Form | None:
        return self if self.kind is number_kind(other) else None


def leaf_of(number: Any) -> Leaf:
    return number.tensor if isinstance(number, Number) else number


def number_of(leaf: Leaf, bound: int = INT64) -> Any:
    return Number(leaf, bound) if isinstance(leaf, tf.Tensor) else leaf


@dataclass(frozen=True)
class Dense(Form):
    dtype: tf.DType
    dimensions: tuple[int | None, ...] | None
    value: Any = payload()

    def slots(self) -> list[Slot]:
        return [Slot(self.dtype, tf.TensorShape(self.dimensions))]

    def _fill(self, snapshot: Any) -> list[Leaf]:
        return [snapshot.value]

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        return next(leaves)

    def merge(self, other: Form) -> Form | None:
        if not isinstance(other, Dense) or other.dtype != self.dtype:
            return None
        if self.dimensions is None or other.dimensions is None:
            return Dense(self.dtype, None)
        if len(self.dimensions) != len(other.dimensions):
            return None
        return Dense(self.dtype, tuple(a if a == b else None for a, b in zip(self.dimensions, other.dimensions)))


@dataclass(frozen=True)
class Composite(Form):
    """A ragged or sparse tensor, a dataset, or an extension type."""

    spec: tf.TypeSpec
    components: Sequence[tf.Tensor] = payload(())

    def slots(self) -> list[Slot]:
        return [Slot(part.dtype, part.shape) for part in tf.nest.flatten(self.spec, expand_composites=True) if part]

    def _fill(self, snapshot: Any) -> list[Leaf]:
        return list(snapshot.components)

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        return compose(self.spec, leaves)

    def merge(self, other: Form) -> Form | None:
        common = isinstance(other, Composite) and self.spec.most_specific_common_supertype([other.spec])
        return Composite(common) if common else None


def compose(spec: tf.TypeSpec, leaves: Iterator[Leaf]) -> Any:
    parts = [part and next(leaves) for part in tf.nest.flatten(spec, expand_composites=True)]
    return tf.nest.pack_sequence_as(spec, parts, expand_composites=True)


@dataclass(frozen=True)
class Shared(Form):
    """A mutable object that keeps its identity, because the program reaches it from elsewhere too."""

    identity: int
    value: Any = payload()
    expand: Callable[[], Form] = payload()

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        return self.value

    def merge(self, other: Form) -> Form | None:
        if isinstance(other, Shared):
            return self if self == other else None
        return self.expand().merge(other) if isinstance(other, Structure) else None

    def detached(self) -> Form:
        return self if current().outside.owns(self.value) else self.expand().detached()


@dataclass(frozen=True)
class Structure(Form):
    """A container that is made anew. `originals` are the mutable objects that the new one stands for."""

    key: Hashable
    rebuild: Callable[[Sequence[Any]], Any] = payload()
    originals: tuple[Original, ...] = payload(())

    def made(self, children: Sequence[Any], built: Built) -> Any:
        if not self.originals:
            return self.rebuild(children)
        if self.originals not in built:
            built[self.originals] = self.rebuild(children)
            current().copies.record(built[self.originals], self.originals)
        return built[self.originals]

    def merge(self, other: Form) -> Form | None:
        if isinstance(other, Shared):
            other = other.expand()
        if not isinstance(other, Structure) or self.key != other.key:
            return None
        common = self.key, self.rebuild, self.originals + other.originals
        if isinstance(self, Node) and isinstance(other, Node) and len(self.children) == len(other.children):
            return Node(*common, tuple(map(join, self.children, other.children)))
        return Listed(*common, item=functools.reduce(join, [*self.items(), *other.items()]))

    @abstractmethod
    def items(self) -> list[Form]: ...


def _opened(snapshot: Form) -> Any:
    return snapshot.expand() if isinstance(snapshot, Shared) else snapshot


@dataclass(frozen=True)
class Node(Structure):
    children: tuple[Form, ...] = ()

    def slots(self) -> list[Slot]:
        return [slot for child in self.children for slot in child.slots()]

    def _fill(self, snapshot: Any) -> list[Leaf]:
        return [leaf for form, child in zip(self.children, _opened(snapshot).children) for leaf in form.fill(child)]

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        return self.made([child.build(leaves, built) for child in self.children], built)

    def items(self) -> list[Form]:
        return [child.detached() for child in self.children]

    def detached(self) -> Form:
        for original in self.originals:
            current().copies.freeze(original.value)
        return replace(self, children=tuple(self.items()), originals=())

    def narrowed(self, actual: Form) -> Form:
        if not isinstance(actual, Node):
            return self
        return replace(self, children=tuple(a.narrowed(b) for a, b in zip(self.children, actual.children)))


@dataclass(frozen=True)
class Listed(Structure):
    """A list or deque whose length the graph decides."""

    item: Form = field(kw_only=True)
    rows: Rows = payload()

    def slots(self) -> list[Slot]:
        return [INDEX, INDEX, *map(slots.column_of, self.item.slots())]

    def _fill(self, snapshot: Any) -> list[Leaf]:
        snapshot = _opened(snapshot)
        if isinstance(snapshot, Listed):
            rows = widened(snapshot.rows, self.item)
            return [leaf_of(rows.start), leaf_of(rows.stop), *rows.columns]
        items = self.item.slots()
        columns = [slots.column_of(item).tensor(None) for item in items]
        for child in snapshot.items():
            columns = list(map(slots.push, columns, items, self.item.fill(child)))
        return [0, len(snapshot.children), *columns]

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        start, stop = number_of(next(leaves), SMALL), number_of(next(leaves), SMALL)
        columns = tuple(itertools.islice(leaves, len(self.item.slots())))
        return self.made([Rows(self.item, columns, start, stop)], built)

    def items(self) -> list[Form]:
        return [self.item]


def widened(rows: Rows, item: Form) -> Rows:
    """The same items, in the columns of a form that covers theirs."""
    if item == rows.item:
        return rows
    # Following one blank item from form to form shows where each column goes.
    blanks = [slot.tensor(None) for slot in rows.item.slots()]
    moved = dict(zip(map(id, blanks), rows.columns))
    leaves = item.fill(current().snapshot(rows.item.build(iter(blanks), {})))
    columns = (
        moved[id(leaf)] if id(leaf) in moved else slots.repeated(slot, leaf, leaf_of(rows.stop))
        for slot, leaf in zip(item.slots(), leaves)
    )
    return replace(rows, item=item, columns=tuple(columns))


@dataclass(frozen=True)
class OneOf(Form):
    options: tuple[Form, ...]
    flags: tuple[Leaf, ...] = payload(())
    ruled_out: frozenset[int] = frozenset()

    def slots(self) -> list[Slot]:
        return [slot for option in self.options for slot in (FLAG, *option.slots())]

    def _fill(self, snapshot: Any) -> list[Leaf]:
        filled = [[False, *option.blank()] for option in self.options]
        given = zip(snapshot.flags, snapshot.options) if isinstance(snapshot, OneOf) else [(True, snapshot)]
        for flag, part in given:
            index = self._position(part)
            leaves = [flag, *self.options[index].fill(part)]
            if filled[index][0] is not False:
                places = FLAG, *self.options[index].slots()
                leaves = [slots.select(flag, *row) for row in zip(places, leaves, filled[index])]
            filled[index] = leaves
        return [leaf for leaves in filled for leaf in leaves]

    def _position(self, part: Form) -> int:
        return next(i for i, option in enumerate(self.options) if option.merge(part) == option)

    def build(self, leaves: Iterator[Leaf], built: Built) -> Any:
        possible = []
        for index, option in enumerate(self.options):
            flag, own = next(leaves), list(itertools.islice(leaves, len(option.slots())))
            if flag is not False and index not in self.ruled_out:
                possible.append((flag, option.build(iter(own), built)))
        flags, options = zip(*possible)
        return options[0] if len(options) == 1 else Choice(flags, options)

    def detached(self) -> Form:
        return replace(self, options=tuple(option.detached() for option in self.options))

    def narrowed(self, actual: Form) -> Form:
        possible = set(map(self._position, _options(actual)))
        return replace(self, ruled_out=frozenset(range(len(self.options))) - possible)


def _options(form: Form) -> tuple[Form, ...]:
    return form.options if isinstance(form, OneOf) else (form,)


def join(a: Form, b: Form) -> Form:
    options: list[Form] = []
    for part in (*_options(a), *_options(b)):
        for index, option in enumerate(options):
            if merged := option.merge(part):
                options[index] = merged
                break
        else:
            options.append(part)
    return options[0] if len(options) == 1 else OneOf(tuple(options))
