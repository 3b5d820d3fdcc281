"""Identity, copies and type, which a stand-in answers for the value that it stands for."""

import copy
import dataclasses
import operator
import types
from collections.abc import Hashable
from typing import Any

import tensorflow as tf

from graphlift.equivalents.dicts import View
from graphlift.operators.generators import Producer
from graphlift.operators.host_functions import call_on_host, in_graph
from graphlift.operators.protocols import truth
from graphlift.operators.shapes import Shape
from graphlift.operators.table import overload
from graphlift.operators.tensors import example_of
from graphlift.staging.effects import is_live
from graphlift.staging.identity import same_tensor
from graphlift.staging.key_order import keep_order
from graphlift.staging.state import State
from graphlift.staging.structures import map_leaves, take_apart
from graphlift.staging.values import Choice, Deferred, Host, Listing, Number, Range, Staged
from graphlift.tf_private.tracing import EagerTensor, SymbolicTensor

_STANDS_FOR: list[tuple[type, type]] = [
    (Listing, set),
    (Range, range),
    (Shape, tf.TensorShape),
    (Producer, types.GeneratorType),
]


def _type_of(value: Any) -> type:
    if isinstance(value, Host):
        return type(value.value)
    if isinstance(value, Number | Deferred):
        return value.kind if isinstance(value, Number) else type(example_of(value))
    if isinstance(value, View):
        return type(getattr({}, value.name)())
    return next((meant for kind, meant in _STANDS_FOR if isinstance(value, kind)), type(value))


@overload(type)
def type_of(state: State, *args: Any) -> Any:
    if len(args) != 1:
        return type(*args)
    return EagerTensor if isinstance(args[0], tf.Tensor) else _type_of(args[0])


@overload(isinstance)
def is_instance(state: State, value: Any, kinds: Any) -> bool:
    meant = _type_of(value)
    return isinstance(value, kinds) if meant is type(value) else issubclass(meant, kinds)


def _is_mutable_stand_in(value: Any) -> bool:
    return is_live(value) or (isinstance(value, Host) and not isinstance(value.value, Hashable))


@overload(copy.copy)
def shallow_copy(state: State, original: Any) -> Any:
    if _is_mutable_stand_in(original):
        return call_on_host(state, copy.copy, (original,), {})
    return state.apply(original.copy) if type(original) is dict else NotImplemented


@overload(copy.deepcopy, whole_from=0)
def deep_copy(state: State, original: Any) -> Any:
    """A graph's tensors cannot be copied, and need not be."""
    state.outside.use(original)
    memo: dict[int, Any] = {}
    pending = [original]
    while pending:
        value = pending.pop()
        if id(value) not in memo:
            memo[id(value)] = value
            pending += parts.children if (parts := take_apart(value)) else ()
    copies = {key: value for key, value in memo.items() if isinstance(value, SymbolicTensor)}
    copies |= {
        key: call_on_host(state, copy.deepcopy, (value,), {})
        for key, value in memo.items()
        if _is_mutable_stand_in(value)
    }
    made = copy.deepcopy(original, copies)
    for key, value in memo.items():
        if isinstance(value, dict) and key in copies:
            keep_order(value, copies[key])
    return made


@overload(dataclasses.asdict, dataclasses.astuple, told_which=True)
def as_builtins(state: State, function: Any, record: Any) -> Any:
    def convert(value: Any) -> Any:
        if not dataclasses.is_dataclass(value) or isinstance(value, type | Staged):
            return deep_copy(state, value)
        fields = {field.name: map_leaves(convert, getattr(value, field.name)) for field in dataclasses.fields(value)}
        return fields if function is dataclasses.asdict else tuple(fields.values())

    state.outside.use(record)
    return convert(record) if dataclasses.is_dataclass(record) else function(record)


@overload(callable)
def is_callable(state: State, value: Any) -> bool:
    return callable(value)


@overload(tf.is_tensor)
def is_a_tensor(state: State, x: Any) -> Any:
    return tf.is_tensor(x)


@overload(operator.is_, whole_from=0)
def is_same_object(state: State, left: Any, right: Any) -> Any:
    if left is right:
        return True
    if isinstance(right, Choice | Number | Host | Deferred) and not isinstance(left, Choice):
        left, right = right, left
    if isinstance(left, Choice):
        result: Any = False
        for flag, option in zip(left.flags, left.options):
            same = truth(state, is_same_object(state, option, right))
            if same is not False:
                same = Number(flag) if same is True else state.apply(operator.and_, Number(flag), same)
                result = same if result is False else result | same
        return result
    if isinstance(left, Number | Host):
        is_comparable = _type_of(left) is _type_of(right) and _type_of(left) in (bool, int, str)
        return left == right if is_comparable else False
    if is_live(left):
        return in_graph(state, operator.is_, (left, right), {}, [True])
    state.copies.check_apart(left, right)
    same = same_tensor(left, right) if isinstance(left, tf.Tensor) and isinstance(right, tf.Tensor) else False
    return Number(same) if isinstance(same, tf.Tensor) else False


@overload(operator.is_not, whole_from=0)
def is_other_object(state: State, left: Any, right: Any) -> Any:
    return is_same_object(state, left, right) ^ True
