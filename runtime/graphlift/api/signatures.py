"""Declared signatures: checking a call against one, and converting its lists and arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from graphlift.api.specs import PLAIN, components, placeholders, spec_of
from graphlift.errors import SignatureError
from graphlift.guards.describe import describe
from graphlift.staging.forms import is_same
from graphlift.staging.structures import map_leaves, take_apart
from graphlift.staging.values import MISSING, Staged
from graphlift.tf_private.tracing import EagerTensor
from graphlift.tracing.parameters import Arguments

MOST_REMEMBERED_SHAPES = 1024

ToTensor = Callable[[Any, Sequence[tf.DType]], tf.Tensor]


@dataclass(frozen=True)
class Dense:
    """The rule for one tensor. A dimension is a size, a name, or None for any size."""

    dtypes: tuple[tf.DType, ...]
    dimensions: tuple[int | str | None, ...]
    run_at: int | None = None
    """Where any number of further dimensions may stand."""
    run_name: str | None = None
    is_optional: bool = False

    def expected(self, rank: int) -> tuple[int | str | None, ...]:
        if self.run_at is None:
            return self.dimensions
        extra = rank - len(self.dimensions)
        run = (self.run_name and f"{self.run_name}[{index} of {extra}]" for index in range(extra))
        return *self.dimensions[: self.run_at], *run, *self.dimensions[self.run_at :]

    def spec(self, value: Any = None) -> tf.TensorSpec:
        """The most general spec, or the one that a trace for `value` gets."""
        rank = None if value is None or self == Dense(self.dtypes, (), 0) else value.shape.rank
        sizes = [size if isinstance(size, int) else None for size in self.expected(rank or 0)]
        shape = None if self.run_at is not None and rank is None else sizes
        return tf.TensorSpec(shape, self.dtypes[0] if value is None else value.dtype)

    def __str__(self) -> str:
        sizes = list(map(str, self.dimensions))
        if self.run_at is not None:
            sizes.insert(self.run_at, f"*{self.run_name}" if self.run_name else "...")
        return f"a {' or '.join(dtype.name for dtype in self.dtypes)} tensor of shape ({', '.join(sizes)})"


def rules_of(specs: Any) -> Any:
    def rule(leaf: Any) -> Any:
        if not isinstance(leaf, tf.TensorSpec):
            return leaf
        return Dense((leaf.dtype,), (), 0) if leaf.shape.rank is None else Dense((leaf.dtype,), tuple(leaf.shape))

    return map_leaves(rule, specs)


class Signature:
    """A rule for some of the parameters: a `Dense`, another spec, a fixed value, or a nest of those."""

    def __init__(self, function: str, names: Sequence[str], rules: dict[int, Any]) -> None:
        self.function, self.names, self.rules = function, names, rules
        self._dense = [position for position, rule in rules.items() if isinstance(rule, Dense)]
        self._others = [position for position in rules if position not in self._dense]
        self._accepted: set[Any] = set()

    def apply(self, arguments: Arguments, to_tensor: ToTensor) -> Arguments:
        """The arguments as the function sees them. Dtypes and shapes that passed once are not checked again."""
        layout: Any = ()
        for position in self._dense:
            value = arguments[position]
            if type(value) is not EagerTensor:
                return self._conform(arguments, [*self.rules], to_tensor)
            layout += value._datatype_enum(), value._shape_tuple()
        if layout not in self._accepted:
            self._conform(arguments, self._dense, to_tensor)
            if len(self._accepted) < MOST_REMEMBERED_SHAPES:
                self._accepted.add(layout)
        return self._conform(arguments, self._others, to_tensor) if self._others else arguments

    def _conform(self, arguments: Arguments, positions: list[int], to_tensor: ToTensor) -> Arguments:
        check, conformed = _Check(self.function, to_tensor), list(arguments)
        for position in positions:
            conformed[position] = check.conform(self.rules[position], arguments[position], self.names[position])
        return tuple(conformed)

    def generalise(self, arguments: Arguments) -> tuple[Arguments, dict[int, Any]]:
        """Conforming arguments with placeholders for the declared tensors, and by id what each new value stands for."""
        originals: dict[int, Any] = {}
        made: dict[int, Any] = {}

        def replace(rule: Any, value: Any) -> Any:
            if value is None or not isinstance(rule, Dense | tf.TypeSpec | tuple | list | dict):
                return value
            if id(value) not in made:
                if isinstance(rule, Dense | tf.TypeSpec):
                    new = placeholders(rule.spec(value) if isinstance(rule, Dense) else rule)
                    originals.update(zip(map(id, components(new)), components(value)))
                else:
                    new = _map_items(rule, value, lambda key: replace(rule[key], value[key]))
                made[id(value)], originals[id(new)] = new, value
            return made[id(value)]

        return tuple(replace(self.rules.get(index), value) for index, value in enumerate(arguments)), originals


def _map_items(rule: Any, value: Any, convert: Callable[[Any], Any]) -> Any:
    """`value` with `convert(key)` for each item. It is copied only if an item changes."""
    keys = list(value if isinstance(rule, dict) else range(len(rule)))
    items = list(map(convert, keys))
    if all(item is value[key] for key, item in zip(keys, items)):
        return value
    if parts := take_apart(value):
        return parts.rebuild(items) if len(parts.children) == len(items) else dict(zip(keys, items))
    return dict(zip(keys, items)) if isinstance(rule, dict) else items


class _Check:
    """One call's way through the rules, with the sizes that its named dimensions have taken."""

    def __init__(self, function: str, to_tensor: ToTensor) -> None:
        self._function, self._to_tensor = function, to_tensor
        self._sizes: dict[str, tuple[Any, str]] = {}

    def _mismatch(self, name: str, wanted: object, value: Any, detail: str = "") -> SignatureError:
        return SignatureError(f"`{name}` of {self._function}() must be {wanted}, and is {describe(value)}{detail}")

    def conform(self, rule: Any, value: Any, name: str) -> Any:
        if isinstance(rule, Dense):
            return None if value is None and rule.is_optional else self._dense(rule, value, name)
        if isinstance(rule, dict):
            fits, wanted = isinstance(value, Mapping) and value.keys() == rule.keys(), f"a dict with keys {[*rule]}"
        elif isinstance(rule, list | tuple):
            fits, wanted = isinstance(value, list | tuple) and len(value) == len(rule), f"a sequence of {len(rule)}"
        elif isinstance(rule, tf.TypeSpec):
            spec = spec_of(value)
            fits, wanted = isinstance(spec, tf.TypeSpec) and rule.is_compatible_with(spec), str(rule)
        elif isinstance(rule, PLAIN):
            given = value.concrete() if isinstance(value, Staged) else value
            fits, wanted = given is rule or is_same(given, rule), f"{rule!r}, which it was traced with"
        else:
            fits, wanted = isinstance(value, type(rule)), f"a {type(rule).__name__}"
        if not fits:
            raise self._mismatch(name, wanted, value)
        if isinstance(rule, dict | list | tuple):
            return _map_items(rule, value, lambda key: self.conform(rule[key], value[key], f"{name}[{key!r}]"))
        return value

    def _dense(self, rule: Dense, value: Any, name: str) -> tf.Tensor:
        if value is MISSING or value is None:
            raise self._mismatch(name, rule, value)
        try:
            tensor = value if isinstance(value, tf.Tensor) else self._to_tensor(value, rule.dtypes)
        except (TypeError, ValueError, OverflowError) as error:
            raise self._mismatch(name, rule, value, f" ({error})") from None
        if tensor.dtype not in rule.dtypes:
            raise self._mismatch(name, rule, tensor)
        shape = tensor._shape_tuple()
        if shape is None:
            return (
                tensor
                if rule.run_at is not None
                else self._dense(rule, tf.ensure_shape(tensor, rule.spec().shape), name)
            )
        expected = rule.expected(len(shape))
        if len(expected) != len(shape):
            raise self._mismatch(name, rule, tensor)
        if rule.run_name:
            self._agree(f"the number of dimensions in {rule.run_name}", len(shape) - len(rule.dimensions), name)
        for axis, (wanted, size) in enumerate(zip(expected, shape)):
            if isinstance(wanted, str):
                self._agree(f"dimension {wanted}", tf.shape(tensor)[axis] if size is None else size, name)
            elif wanted is not None and size is None:
                tensor = tf.ensure_shape(tensor, rule.spec(tensor).shape)
            elif wanted is not None and size != wanted:
                raise self._mismatch(name, rule, tensor)
        return tensor

    def _agree(self, what: str, size: Any, name: str) -> None:
        known, first = self._sizes.setdefault(what, (size, name))
        if isinstance(size, int) and isinstance(known, int):
            if size != known:
                raise SignatureError(f"`{name}` of {self._function}() has {size} for {what}, and `{first}` has {known}")
        elif size is not known:
            text = f"`{name}` and `{first}` of {self._function}() differ in {what}"
            tf.raw_ops.Assert(condition=tf.equal(size, known), data=[text])
