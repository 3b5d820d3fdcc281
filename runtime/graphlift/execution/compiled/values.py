"""What a traced tensor can stand for while lowering, and how each is carried in static arrays.

A form is the part of a value that is fixed at compile time. Its leaves are the arrays with the rest.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.compiled.arrays import positions, resize
from graphlift.execution.compiled.dataflow import Tensor, dims, filled, ints, known
from graphlift.execution.operations import Uncompilable

# A dense tensor, or one of the classes below that is not a form.
Value = Any


@dataclasses.dataclass(frozen=True, eq=False)
class Padded:
    """A tensor with run-time sizes, in the corner of a larger one. The rest of `data` is arbitrary."""

    data: Tensor
    sizes: tuple[Tensor, ...]


@dataclasses.dataclass(frozen=True, eq=False)
class Progression:
    """A range that is only measured and indexed. It needs no room, so no length makes it compile again."""

    start: Tensor
    step: Tensor
    size: Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class Listed:
    """A tensor list. `rows` has the leaves of its items, each with one more axis in front."""

    form: ListForm
    length: Tensor
    rows: tuple[Tensor, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class Variable:
    """A resource. Its current value is part of the lowering's state."""

    handle: Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class Filler:
    """Holds the place of a value that no run will use, so it can take any form."""

    value: Value = None


class Foreign:
    """An input that XLA cannot take, such as a string. It may be passed around, but not used."""


@dataclasses.dataclass(frozen=True)
class ArrayForm:
    dtype: Any
    shape: tuple[int, ...]
    # The axes with run-time sizes, for which `shape` gives the capacity.
    padded: frozenset[int] = frozenset()


@dataclasses.dataclass(frozen=True)
class ListForm:
    capacity: int = 0
    # None until an item is stored.
    item: Form = None
    # A reference to the tensor that every item equals, which saves storing them.
    # The gradient of a loop keeps such lists, of weights and of shapes.
    only: Any = None
    # Whether items that were never stored may be read, as zeros.
    reserved: bool = False


Form = ArrayForm | ListForm | Variable | None


def is_numeric(dtype: Any) -> bool:
    return bool(dtype.is_bool or dtype.is_floating or dtype.is_integer or dtype.is_complex)


def padded(data: Tensor, sizes: Sequence[Any]) -> Value:
    """A dense tensor if all sizes turn out to be constants."""
    sizes = [ints(size) if isinstance(size, int) else size for size in sizes]
    fixed = [known(size) for size in sizes]
    data = resize(data, [capacity if n is None else int(n) for capacity, n in zip(data.shape, fixed)])
    return Padded(data, tuple(sizes)) if any(n is None for n in fixed) else data


def data_of(value: Value) -> Tensor:
    return value.data if isinstance(value, Padded) else value


def sizes_of(value: Value) -> list[Tensor]:
    if isinstance(value, Progression):
        return [value.size]
    return list(value.sizes) if isinstance(value, Padded) else [ints(n) for n in value.shape]


def padded_axes(value: Value) -> list[int]:
    sizes = value.sizes if isinstance(value, Padded) else ()
    return [axis for axis, size in enumerate(sizes) if known(size) is None]


def masked(value: Value, fill: Any, axes: Sequence[int] | None = None) -> Tensor:
    """The data, with `fill` in the padding of the given axes or of all."""
    data = data_of(value)
    for axis in padded_axes(value):
        if axes is None or axis in axes:
            data = tf.where(positions(dims(data), axis) < value.sizes[axis], data, filled([], fill, data.dtype))
    return data


def form_of(value: Value) -> Form:
    if isinstance(value, Filler):
        return None
    if isinstance(value, Foreign | Progression):
        raise Uncompilable("it carries something other than numbers")
    if isinstance(value, Listed | Variable):
        return value.form if isinstance(value, Listed) else value
    data = data_of(value)
    return ArrayForm(data.dtype, tuple(data.shape), frozenset(padded_axes(value)))


def join(a: Form, b: Form) -> Form:
    """The least form that covers both."""
    if a is None or b is None or a == b:
        return b if a is None else a
    if isinstance(a, ArrayForm) and isinstance(b, ArrayForm) and len(a.shape) == len(b.shape):
        differing = {axis for axis, (m, n) in enumerate(zip(a.shape, b.shape)) if m != n}
        return ArrayForm(a.dtype, tuple(map(max, a.shape, b.shape)), a.padded | b.padded | differing)
    if isinstance(a, ListForm) and isinstance(b, ListForm):
        only = {form.only for form in (a, b) if form.item is not None or form.reserved}
        shared = only.pop() if len(only) == 1 else None
        return ListForm(max(a.capacity, b.capacity), join(a.item, b.item), shared, a.reserved or b.reserved)
    raise Uncompilable("a value's rank, or which variable it is, depends on the path taken")


def leaf_specs(form: Form, lead: tuple[int, ...] = ()) -> list[tuple[Any, tuple[int, ...]]]:
    """The dtype and shape of each leaf, with the axes `lead` in front."""
    if isinstance(form, ArrayForm):
        return [(form.dtype, lead + form.shape)] + [(tf.int32, lead)] * len(form.padded)
    if isinstance(form, ListForm):
        stored = form.item if form.only is None else None
        return [(tf.int32, lead), *leaf_specs(stored, (*lead, form.capacity))]
    return []


def leaves_of(value: Value, form: Form) -> list[Tensor]:
    """The leaves of `value` in a form that covers its own."""
    if isinstance(value, Listed):
        own = [value.length, *value.rows]
    elif isinstance(value, Filler | Variable):
        own = []
    else:
        own = [data_of(value), *(value.sizes[axis] for axis in padded_axes(value))]
    return convert(own, form_of(value), form, ())


def convert(leaves: Sequence[Tensor], old: Form, new: Form, lead: tuple[int, ...]) -> list[Tensor]:
    """Leaves of form `old`, in the wider form `new` and with leading axes of sizes `lead`."""
    specs = leaf_specs(new, lead)
    if isinstance(old, ArrayForm) and isinstance(new, ArrayForm):
        sizes = dict(zip(sorted(old.padded), leaves[1:]))
        leaves = [leaves[0], *(sizes.get(a, filled(lead, old.shape[a], tf.int32)) for a in sorted(new.padded))]
    elif isinstance(old, ListForm) and isinstance(new, ListForm):
        length, *rows = leaves
        if old.only is not None:
            only = old.only.deref()
            rows = [tf.broadcast_to(only, ints([*lead, new.capacity, *only.shape]))]
        leaves = [length, *(convert(rows, old.item, new.item, (*lead, new.capacity)) if specs[1:] else ())]
    else:
        return [filled(shape, 0, dtype) for dtype, shape in specs]
    return [resize(leaf, shape) for leaf, (_, shape) in zip(leaves, specs)]


def assemble(form: Form, leaves: Iterator[Tensor], filler: Value = None) -> Value:
    """The value of a form, from as many leaves as it has."""
    if isinstance(form, ArrayForm):
        data = next(leaves)
        return padded(data, [next(leaves) if a in form.padded else n for a, n in enumerate(form.shape)])
    if isinstance(form, ListForm):
        length, *rows = (next(leaves) for _ in leaf_specs(form))
        return Listed(form, length, tuple(rows))
    return form or filler or Filler()
