"""Python's operators, when an operand is staged."""

import dataclasses
import operator
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.equivalents import containers
from graphlift.operators.access import IN_PLACE
from graphlift.operators.actions import act_on
from graphlift.operators.host_functions import call_on_host, host_value, in_graph, is_python_state_staged
from graphlift.operators.logic import both
from graphlift.operators.loops import for_
from graphlift.operators.protocols import negated, special_method
from graphlift.operators.table import overload
from graphlift.operators.tensors import is_uniform, packed, tensor_dtype, to_tensor
from graphlift.operators.unsettled_dicts import as_operand
from graphlift.staging import numbers
from graphlift.staging.branches import distribute
from graphlift.staging.context import refusal
from graphlift.staging.effects import is_live
from graphlift.staging.places import Contents
from graphlift.staging.state import State
from graphlift.staging.structures import has_rows, leaves
from graphlift.staging.values import (
    ARITHMETIC,
    COMPARISONS,
    UNARY,
    Array,
    Choice,
    Deferred,
    Host,
    Number,
    Rows,
    Staged,
    is_dynamic,
    is_tensor,
)

Op = Callable[..., Any]

_NAMES = {op: name for name, op in (ARITHMETIC | COMPARISONS | UNARY).items()}
_SEQUENCES = list, tuple, Rows
# Each conditional `+=` would double the number of options.
_MANY_TEXTS = 4
_NEVER_FAIL = {operator.add, operator.sub, operator.neg, *COMPARISONS.values()}


@overload(*_NAMES, abs, told_which=True, whole_from=0)
def operate(state: State, op: Op, *operands: Any) -> Any:
    op = operator.abs if op is abs else op
    if all(isinstance(operand, tf.Tensor) or type(operand) in (int, float) for operand in operands):
        return op(*operands)
    if own := special_method(state, operands[0], f"__{_NAMES[op]}__"):
        if op in COMPARISONS.values() and _is_generated(own, *operands):
            return state.apply(op, *(_compared_fields(state, operand) for operand in operands))
        if (result := state.apply(own, *operands[1:])) is not NotImplemented:
            return result
    state.outside.use(operands)
    operands = tuple(map(as_operand, operands))
    if op is operator.mod and (isinstance(host_value(operands[0]), str | bytes) or _is_text(operands[:1])):
        return call_on_host(state, op, operands, {}, gives_text=True)
    dtype = tensor_dtype([operand for operand in operands if is_tensor(operand)])
    if any(isinstance(operand, Choice) for operand in operands):
        return _on_choices(state, op, operands, dtype)
    if dtype:
        return op(*(_beside_tensor(operand, dtype) for operand in operands))
    if op in COMPARISONS.values() and all(isinstance(operand, _SEQUENCES) for operand in operands):
        return _compare_sequences(state, op, *([x] if isinstance(x, Rows) else x for x in operands))
    if any(isinstance(operand, Rows) or has_rows(operand) for operand in operands):
        return _on_lists(state, op, *operands)
    is_python_state = is_python_state_staged(state) and any(isinstance(x, str | np.generic) for x in operands)
    if not is_python_state and not any(isinstance(operand, Staged) for operand in operands):
        return op(*operands)
    if any(isinstance(operand, Number) for operand in operands):
        if all(map(numbers.kind_of, operands)):
            return numbers.compute(state, op, *operands)
        return _on_number_and_other(state, op, operands)
    if any(isinstance(operand, list | tuple) for operand in operands) and not isinstance(
        host_value(operands[0]), np.ndarray
    ):
        if any(isinstance(operand, Host) and type(operand.value) is int for operand in operands):
            return op(*(operand.concrete() if isinstance(operand, Host) else operand for operand in operands))
    if any(isinstance(operand, tf.__internal__.CompositeTensor) for operand in operands):
        return _on_composite(op, operands)
    return call_on_host(state, op, operands, {}, gives_text=op is operator.add and _is_text(operands))


def _is_generated(method: Any, left: Any, right: Any) -> bool:
    """A dataclass's own comparisons have no source to convert."""
    code = getattr(method, "__code__", None)
    return (
        dataclasses.is_dataclass(left)
        and type(left) is type(right)
        and code is not None
        and code.co_filename == "<string>"
    )


def _compared_fields(state: State, record: Any) -> tuple[Any, ...]:
    return tuple(state.apply(getattr, record, field.name) for field in dataclasses.fields(record) if field.compare)


def _changes_in_place(value: Any, name: str) -> bool:
    return isinstance(value, Deferred) or hasattr(type(host_value(value)), f"__i{name}__")


def _is_array(value: Any) -> bool:
    return value.tensor.shape.rank != 0 if isinstance(value, Array) else isinstance(host_value(value), np.ndarray)


def _is_text(operands: Any) -> bool:
    return any(
        isinstance(x, str) or (isinstance(x, Deferred) and any(type(e) is str for e in x.examples)) for x in operands
    )


def _beside_tensor(operand: Any, dtype: tf.DType) -> Any:
    return to_tensor(packed(operand), dtype) if any(isinstance(leaf, Staged) for leaf in leaves(operand)) else operand


def _on_composite(op: Op, operands: Any) -> Any:
    dtype = next(operand.dtype for operand in operands if not isinstance(operand, Staged))
    return op(*(_beside_tensor(operand, dtype) for operand in operands))


def _on_number_and_other(state: State, op: Op, operands: Any) -> Any:
    other = next(operand for operand in operands if not numbers.kind_of(operand))
    if isinstance(other, tf.__internal__.CompositeTensor):
        return _on_composite(op, operands)
    if op is operator.mul and isinstance(other, list | tuple):
        repeated: list[Any] = []
        count = next(operand for operand in operands if operand is not other)
        for_(state.apply(range, count), lambda _: state.apply(repeated.extend, other))
        return repeated if isinstance(other, list) else tuple(repeated)
    if reflected := other is operands[-1] and special_method(state, other, f"__r{_NAMES[op]}__"):
        return state.apply(reflected, operands[0])
    if isinstance(host_value(other), np.ndarray | np.generic | complex | str | Deferred):
        return call_on_host(state, op, operands, {})
    # Python's own answer, be it `False` or a `TypeError`, does not depend on the number.
    return op(*(operand.kind(1) if isinstance(operand, Number) else operand for operand in operands))


def _on_choices(state: State, op: Op, operands: Any, dtype: tf.DType | None) -> Any:
    choices = [operand for operand in operands if isinstance(operand, Choice)]
    if dtype and all(is_uniform(choice, dtype) for choice in choices):
        return op(*(to_tensor(operand, dtype) if isinstance(operand, Staged) else operand for operand in operands))
    if op is operator.add and len(choices[0].options) > _MANY_TEXTS and _is_text(choices[0].options):
        state.prefer_unrolling("it builds up text")
        return in_graph(state, op, operands, {}, [""])
    if not dtype and (result := _on_numbers_or_scalars(state, op, operands)) is not None:
        return result
    return distribute(
        state,
        choices[0],
        lambda option: state.apply(op, *(option if x is choices[0] else x for x in operands)),
    )


def _on_numbers_or_scalars(state: State, op: Op, operands: Any) -> Choice | None:
    """State that starts as a Python number and becomes a tensor is common, and needs no branch."""
    dtype, flag, plain = tensor_dtype(operands), None, []
    for operand in operands:
        if isinstance(operand, Choice):
            pairs = [pair for pair in zip(operand.flags, operand.options) if numbers.kind_of(pair[1])]
            if not dtype or len(pairs) != 1 or not is_uniform(operand, dtype):
                return None
            flag, operand = pairs[0][0] if flag is None else flag & pairs[0][0], pairs[0][1]
        plain.append(operand)
    is_safe = op in _NEVER_FAIL or (op is operator.mul and float in map(numbers.kind_of, plain))
    if flag is None or not is_safe or not all(numbers.fits(numbers.kind_of(operand), dtype) for operand in plain):
        return None
    return Choice((flag, ~flag), (state.apply(op, *plain), op(*(to_tensor(operand, dtype) for operand in operands))))


def _compare_sequences(state: State, op: Op, left: Any, right: Any) -> Any:
    is_staged = any(isinstance(leaf, Staged) or is_dynamic(leaf) for leaf in leaves([left, right]))
    if isinstance(left, list) != isinstance(right, list) or not is_staged:
        return op(left, right)
    if op not in (operator.eq, operator.ne):
        return state.apply(containers.compare, op, left, right)

    def items_are_equal() -> Any:
        return state.apply(all, state.apply(map, lambda a, b: a is b or state.apply(operator.eq, a, b), left, right))

    are_equal = both(state.apply(len, left) == state.apply(len, right), items_are_equal)
    return are_equal if op is operator.eq else negated(are_equal)


def _on_lists(state: State, op: Op, *operands: Any) -> Any:
    left, right = ([operand] if isinstance(operand, Rows) else operand for operand in (operands[0], operands[-1]))
    if op is operator.add and isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return (list if isinstance(left, list) else tuple)([state.camera().rows([*left, *right])])
    raise refusal(
        "this operator needs the length of a list, which depends on a tensor",
        "Apply it to `tf.stack` of the list.",
    )


@overload(*IN_PLACE.values(), told_which=True, whole_from=0)
def update(state: State, op: Op, value: Any, other: Any) -> Any:
    name = next(name for name, in_place in IN_PLACE.items() if in_place is op)
    if (
        isinstance(value, Choice)
        and not _is_text(value.options)
        and any(_changes_in_place(x, name) for x in value.options)
    ):
        return distribute(state, value, lambda option: state.apply(op, option, other))
    if isinstance(value, Host) and isinstance(value.value, list | dict):
        value = value.concrete()
    if own := special_method(state, value, f"__i{name}__"):
        return state.apply(own, other)
    if isinstance(value, list | deque) and name == "add":
        state.apply(value.extend, other)
    elif isinstance(value, dict) and name == "or":
        state.apply(value.update, other)
    elif isinstance(value, list | set):
        state.outside.use([value, other])
        state.will_write(Contents(value))
        op(value, other)
    elif is_live(value) and not is_tensor(other):
        return call_on_host(state, op, (value, other), {})
    elif _is_array(value) and not is_tensor(other):
        act_on(state, value, f"__i{name}__", [other], {})
    elif isinstance(value, tf.Variable) or not hasattr(type(value), f"__i{name}__"):
        return op(value, other) if isinstance(value, tf.Variable) else state.apply(ARITHMETIC[name], value, other)
    else:
        state.outside.use([value, other])
        return op(value, other)
    return value
