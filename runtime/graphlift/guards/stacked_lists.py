"""An outside list of tensors whose length keeps changing, such as a cache, as one input for all lengths."""

from typing import TYPE_CHECKING, Any

import tensorflow as tf

from graphlift.guards.admission import Source
from graphlift.staging.context import current
from graphlift.staging.speculation import Liberty
from graphlift.staging.values import SMALL, Number, Rows
from graphlift.tf_private.keras_state import KERAS_MASK
from graphlift.tf_private.tracing import EagerTensor, eager_mode

if TYPE_CHECKING:
    from graphlift.guards.outside import Outside


def _columns(items: Any, are_tuples: bool) -> list[tf.Tensor]:
    """Raises unless the items are tensors, or tuples of them, that all have one layout."""
    rows = [item if are_tuples and type(item) is tuple else (item,) for item in items]
    if not all(type(part) is EagerTensor and not hasattr(part, KERAS_MASK) for row in rows for part in row):
        raise TypeError
    if any((type(item) is tuple) is not are_tuples for item in items):
        raise TypeError
    return [tf.raw_ops.Pack(values=column) for column in zip(*rows, strict=True)]


def as_rows(outside: "Outside", source: Source, items: list[Any]) -> Rows | None:
    limit = outside.observer.history.shapes_before_opening
    if not outside.observer.keeps_changing(f"len({source.name}) as rows", len(items), limit) or not outside.has_inputs:
        return None
    are_tuples = bool(items) and type(items[0]) is tuple
    try:
        # Unlike `tf.init_scope`, this lets the caller's tape see the stacking.
        with eager_mode():
            stacks = _columns(items, are_tuples)
    except (TypeError, ValueError, tf.errors.OpError):
        return None
    if not stacks or not outside.speculation.take(Liberty.STACKED_LISTS):
        return None
    found = outside.program.bind(f"{outside.program.constant(_columns)}({source.expression}, {are_tuples})")
    outside.guard(source, f"len({found}) == {len(stacks)}", items)
    inputs = [
        outside.inputs.tensor(outside.program.bind(f"{found}[{index}]"), source.name, stack, is_any_length=True)
        for index, stack in enumerate(stacks)
    ]
    # The list may first be read inside a branch, and is still there after it.
    with inputs[0].graph.as_default(), tf.control_dependencies(None):
        columns = tuple(tf.raw_ops.TensorListFromTensor(tensor=stack, element_shape=-1) for stack in inputs)
        return Rows(current().snapshot(items[0]).detached(), columns, 0, Number(tf.shape(inputs[0])[0], SMALL))
