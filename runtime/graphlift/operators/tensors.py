"""Turning staged values into tensors, with the dtype that eager code would give them."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from graphlift.staging import numbers, rows, slots
from graphlift.staging.context import current, name_of, refusal, tracing
from graphlift.staging.effects import ask
from graphlift.staging.forms import Constant, Dense, Form, Node, OneOf, Scalar, leaf_of
from graphlift.staging.slots import INDEX, Slot
from graphlift.staging.state import State
from graphlift.staging.structures import Grown, Packed, has_rows, leaves, map_leaves
from graphlift.staging.tapes import on_idle_tapes
from graphlift.staging.values import (
    COMPARISONS,
    MISSING,
    Array,
    Choice,
    Deferred,
    Host,
    Number,
    Rows,
    Staged,
    is_tensor,
)


class _Compared(Packed):
    """Python's own comparison of sequences would ask a staged item for its truth, and take `Rows` for one item."""


def _comparison(op: Callable[..., Any]) -> Callable[..., Any]:
    return lambda left, right: current().apply(op, _plain(left), _plain(right))


for _name, _op in COMPARISONS.items():
    setattr(_Compared, f"__{_name}__", _comparison(_op))


class PackedList(_Compared, list[Any]):
    """A list that holds staged values. TensorFlow converts it as a whole, knowing the dtype it needs."""


class PackedTuple(_Compared, tuple[Any, ...]):
    __hash__ = tuple.__hash__


def packed(value: Any, always: bool = False) -> Any:
    """`value`, with its lists and tuples marked if staged values are in them."""
    if type(value) not in (list, tuple) or not (always or any(isinstance(leaf, Staged) for leaf in leaves(value))):
        return value
    return (PackedList if type(value) is list else PackedTuple)(map(packed, value))


def _plain(value: Any) -> Any:
    return (list if isinstance(value, list) else tuple)(map(_plain, value)) if isinstance(value, Packed) else value  # type: ignore[call-overload]


def tensor_dtype(value: Any) -> tf.DType | None:
    """The dtype of the first tensor in `value`, which the Python numbers beside it take."""
    for leaf in leaves(value):
        if is_tensor(leaf):
            return tf.as_dtype(leaf.dtype)
        if isinstance(leaf, Choice) and (dtype := tensor_dtype(leaf.options)):
            return dtype
        if isinstance(leaf, Rows) and (dtype := _form_dtype(leaf.item)):
            return dtype
    return None


def _form_dtype(form: Form) -> tf.DType | None:
    parts = form.options if isinstance(form, OneOf) else form.children if isinstance(form, Node) else ()
    return form.dtype if isinstance(form, Dense) else next(filter(None, map(_form_dtype, parts)), None)


def _python_dtype(value: Any) -> tf.DType | None:
    found = [option for leaf in leaves(value) for option in (leaf.options if isinstance(leaf, Choice) else [leaf])]
    kinds = set(map(numbers.kind_of, found))
    return tf.float32 if float in kinds else tf.int32 if int in kinds else None


def to_tensor(value: Any, dtype: tf.DType | None = None, name: Any = None, as_ref: bool = False) -> tf.Tensor:
    value = value.rows if isinstance(value, Grown) else value
    if not isinstance(value, Staged | Packed):
        return tf.convert_to_tensor(value, dtype)
    if tracing() is None or not any(isinstance(leaf, Staged) for leaf in leaves(value)):
        return tf.convert_to_tensor(
            map_leaves(lambda x: x.concrete() if isinstance(x, Staged) else x, _plain(value)), dtype
        )
    state = current()
    if isinstance(value, Host):
        return state.outside.hosts.feed(value, dtype)
    if isinstance(value, Number):
        return numbers.to_tensor(state, value, dtype)
    if isinstance(value, Deferred):
        return _deferred(state, value, dtype)
    dtype = dtype or tensor_dtype(value) or _python_dtype(value)
    if isinstance(value, Choice):
        return _choice(state, value, dtype)
    if isinstance(value, Rows) or has_rows(value):
        return stack(state, value if isinstance(value, Rows) else state.camera().rows(value), dtype)
    return tf.stack([to_tensor(packed(item), dtype) for item in _plain(value)])


tf.register_tensor_conversion_function((Staged, Grown, PackedList, PackedTuple), to_tensor, priority=0)


@on_idle_tapes
def _choice(state: State, choice: Choice, dtype: tf.DType | None) -> tf.Tensor:
    """This runs while TensorFlow is making an operation, where no branch can be opened, so it selects."""
    pairs = [(flag, option) for flag, option in zip(choice.flags, choice.options) if option is not None]
    tensors = [to_tensor(packed(option), dtype) for _, option in pairs if option is not MISSING]
    shape = functools.reduce(tf.TensorShape.most_specific_compatible_shape, [tensor.shape for tensor in tensors])
    if len(tensors) < len(pairs) or len({tensor.shape.rank for tensor in tensors}) > 1:
        raise TypeError(f"{choice!r} has no one rank")
    for flag, option in zip(choice.flags, choice.options):
        if option is None:
            problem = f"{name_of(choice)} is None here, and is used as a tensor"
            error = refusal(problem, "Test it with `is None` first.") if state.protection else ValueError(problem)
            state.failures.check(state, ~flag, error)
    result = tensors[-1]
    for (flag, _), tensor in zip(pairs[:-1], tensors):
        result = slots.select(flag, Slot(result.dtype, shape), tensor, result)
    return result


def is_uniform(choice: Choice, dtype: tf.DType) -> bool:
    """Whether every option converts to a tensor of `dtype`, and all to the same rank."""
    ranks = set()
    for option in choice.options:
        if is_tensor(option) and tf.as_dtype(option.dtype) == dtype:
            ranks.add(tf.TensorShape(option.shape).rank)
        elif numbers.fits(numbers.kind_of(option), dtype):
            ranks.add(0)
        else:
            return False
    return len(ranks) == 1


def merged(state: State, value: Any) -> Any:
    """One tensor for a `Choice` whose options TensorFlow would convert to the same kind of tensor anyway."""
    if isinstance(value, Choice) and (dtype := tensor_dtype(value)) and is_uniform(value, dtype):
        if all(is_tensor(option) or numbers.default_dtype(option) == dtype for option in value.options):
            if not any(isinstance(option, tf.Variable) for option in value.options):
                return _choice(state, value, dtype)
    return value


def example_of(value: Deferred) -> Any:
    if not value.examples:
        raise refusal(
            f"the type of {name_of(value)} is not known until Python computes it during the call",
            "Convert it with `float`, `int` or `str`, or compute it with TensorFlow operations.",
        )
    return value.examples[0]


def _deferred(state: State, value: Deferred, dtype: tf.DType | None) -> tf.Tensor:
    if isinstance(value, Array):
        tensor = tf.stop_gradient(value.tensor)
        is_cast = dtype and (dtype.is_floating or (dtype.is_integer and tensor.dtype.is_integer))
        return tf.cast(tensor, dtype) if is_cast else tensor
    example_of(value)
    with tf.init_scope():
        examples = [tf.convert_to_tensor(example, dtype) for example in value.examples]
    shape = functools.reduce(tf.TensorShape.most_specific_compatible_shape, [example.shape for example in examples])
    return ask(state, value, Slot(examples[0].dtype, shape))


def stack(state: State, items: Rows, dtype: tf.DType | None) -> tf.Tensor:
    """`tf.stack` of a list whose length the graph decides."""
    columns = (rows.stacked(items, column, slot) for column, slot in zip(items.columns, items.item.slots()))
    return _stacked(items.item, columns, INDEX.tensor(leaf_of(rows.length(items))), dtype or _form_dtype(items.item))


def _stacked(form: Form, columns: Iterator[tf.Tensor], count: tf.Tensor, dtype: tf.DType | None) -> tf.Tensor:
    if isinstance(form, Dense):
        return tf.convert_to_tensor(next(columns), dtype)
    if isinstance(form, Scalar):
        return numbers.to_tensor(current(), Number(next(columns)), dtype)
    if isinstance(form, Constant) and form.value is not None:
        tensor = to_tensor(form.value, dtype)
        return tf.broadcast_to(tensor, tf.concat([[count], tf.shape(tensor)], 0))
    if isinstance(form, Node) and isinstance(form.key, tuple) and issubclass(form.key[0], list | tuple):
        return tf.stack([_stacked(child, columns, count, dtype) for child in form.children], axis=1)
    if isinstance(form, OneOf):
        dtype = dtype or tf.float32
        pairs: Sequence[Any] = [(next(columns), _stacked(option, columns, count, dtype)) for option in form.options]
        if len({tensor.shape.rank for _, tensor in pairs}) == 1:
            spread = (slice(None), *[None] * (pairs[0][1].shape.rank - 1))
            return functools.reduce(lambda rest, pair: tf.where(pair[0][spread], pair[1], rest), pairs[1:], pairs[0][1])
    raise refusal(
        "the items of this list are not all tensors or numbers of one rank, so it cannot become a tensor",
        "Start the loop's state as a tensor of its final shape, or collect each part in its own list.",
    )
