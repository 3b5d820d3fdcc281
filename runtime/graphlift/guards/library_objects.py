"""Objects of TensorFlow and Keras that a trace used: guarding their settings, and converting their callbacks."""

import functools
import itertools
import operator
import types
import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf
from graphlift_transpiler import is_converted

from graphlift.guards.admission import ATOMS, Mode, Source
from graphlift.guards.describe import describe
from graphlift.guards.program import Guard, Miss
from graphlift.libraries import Staging, builds_graphs, is_user_class, is_user_function, library_of, per_class
from graphlift.staging.places import Attribute
from graphlift.staging.structures import is_record, leaves
from graphlift.staging.values import is_dynamic, is_tensor
from graphlift.tf_private.keras_state import KERAS_MASK, added_losses

if TYPE_CHECKING:
    from graphlift.guards.outside import Outside

# These run once, outside the graph's control flow, and what they store must never be undone.
_SET_UP_METHODS = frozenset(
    "__init__ __new__ __del__ __setattr__ __getattr__ __getattribute__ __delattr__ __hash__ __init_subclass__ "
    "__reduce__ __getstate__ __setstate__ build get_config from_config compute_output_shape compute_output_spec".split()
)
_BOOKKEEPING_MODULES = "initializers", "ops.node", "keras_tensor", "utils.tracking", "input_spec"
_BOOKKEEPING_ATTRIBUTES = frozenset("name history stop_training stop_evaluating stop_predicting".split())
_STRUCTURE = frozenset("_layers _metrics _trainable_variables _non_trainable_variables _variables".split())


@per_class
def has_settings(kind: type) -> bool:
    """Whether the attributes of such an object decide which operations it builds."""
    if issubclass(kind, Staging | tf.Variable | list | dict | set | tuple) or not builds_graphs(kind):
        return False
    if any(part in kind.__module__ for part in _BOOKKEEPING_MODULES):
        return False
    roots = {library_of(base.__module__) for base in kind.__mro__}
    return issubclass(kind, tf.Module) or bool(roots & {"keras", "tf_keras", "tensorflow_probability", "sonnet"})


def _callbacks(kind: type) -> Iterator[Attribute]:
    """The user's methods that a library or an operator may call."""
    for base in filter(is_user_class, kind.__mro__):
        for name, method in vars(base).items():
            is_called = name.startswith("__") or any(name in vars(b) for b in kind.__mro__ if not is_user_class(b))
            if is_user_function(method) and is_called and name not in _SET_UP_METHODS:
                yield Attribute(base, name)


@per_class
def _names_in_library(kind: type) -> frozenset[str]:
    members = (member for base in kind.__mro__ if not is_user_class(base) for member in vars(base).values())
    functions = (getattr(member, "fget", member) for member in members)
    return frozenset(name for f in functions if isinstance(f, types.FunctionType) for name in f.__code__.co_names)


def _is_setting(kind: type, name: str) -> bool:
    if name.startswith("_"):
        return name in _STRUCTURE or getattr(getattr(kind, name[1:], None), "fset", None) is not None
    return name not in _BOOKKEEPING_ATTRIBUTES


class _Same:
    """Equal to one object only, without keeping it alive. A tensor's own `==` compares values."""

    def __init__(self, value: Any) -> None:
        self._reference = weakref.ref(value)

    def __eq__(self, other: object) -> bool:
        return other is self._reference()


class _SameArray:
    def __init__(self, value: Any) -> None:
        self._value = value.copy()

    def __eq__(self, other: Any) -> bool:
        return np.array_equal(self._value, other)


class _Anything:
    def __eq__(self, other: object) -> bool:
        return True


_ANYTHING = _Anything()


def _expected(value: Any) -> Any:
    """Something that equals `value` for as long as it is unchanged, mostly by identity and so in C."""
    if isinstance(value, ATOMS):
        return value
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_expected, value))
    if isinstance(value, dict):
        return {key: _expected(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return _SameArray(value)
    if isinstance(value, types.FunctionType) and not value.__closure__:
        return value
    if isinstance(value, tf.Variable | tf.Tensor) or is_user_function(value) or is_user_class(type(value)):
        return _Same(value) if type(value).__weakrefoffset__ else _ANYTHING
    return value if has_settings(type(value)) else _ANYTHING


class Settings:
    """The check that no setting of some library objects has changed."""

    def __init__(self, objects: dict[str, tuple[Any, dict[str, Any]]]) -> None:
        self._names = [(label, tuple(settings)) for label, (_, settings) in objects.items()]
        self._references = [weakref.ref(value) for value, _ in objects.values()]
        # Giving a layer its own `call` is how users look at its activations.
        self._hooked = ["call" in vars(value) for value, _ in objects.values()]
        self._getters = [operator.itemgetter(*settings) for _, settings in objects.values()]
        self._expected = [get(settings) for get, (_, settings) in zip(self._getters, objects.values())]

    def hold(self) -> bool:
        try:
            attributes = list(map(vars, map(operator.call, self._references)))
            is_hooked = list(map(operator.contains, attributes, itertools.repeat("call"))) != self._hooked
            return not is_hooked and self._expected == list(map(operator.call, self._getters, attributes))
        except (KeyError, TypeError, ValueError):
            return False

    def miss(self) -> Miss:
        for (label, names), reference, expected in zip(self._names, self._references, self._expected):
            for name, was in zip(names, expected if len(names) > 1 else [expected]):
                found = getattr(reference(), "__dict__", {}).get(name)
                if was is not found and (is_tensor(was) or not Settings._equal(was, found)):
                    return Miss(Guard(f"{label}.{name}", describe(was)), found)
        return Miss(None, None)

    @staticmethod
    def _equal(was: Any, found: Any) -> bool:
        try:
            return bool(was == found)
        except (TypeError, ValueError):
            return False


class LibraryObjects:
    def __init__(self, outside: "Outside") -> None:
        self._outside = outside
        self._roots: dict[str, Any] = {}
        self._seen: dict[int, Any] = {}
        self.unmasked: list[Source] = []
        """The input tensors that have no Keras mask, which matters only if a layer is used."""
        self.adopted: dict[types.FunctionType, types.CodeType] = {}
        self.convert: Callable[[types.FunctionType], types.CodeType | None] = lambda function: None

    def use(self, value: Any) -> None:
        """A library is about to get hold of `value`."""
        if id(value) in self._seen:
            return
        is_outside = self._outside.owns(value)
        label = self._outside.source_of(value).name if is_outside else type(value).__name__
        if is_outside and has_settings(type(value)):
            self._roots[label if label not in self._roots else f"{label} ({len(self._roots)})"] = value
        for name, found in self._walk(label, value, self._seen):
            if is_outside:
                self._outside.hold(found, name)
                self._promote_floats(name, found)
            for function in (found, *map(self._outside.read, _callbacks(type(found)))):
                self._adopt(function)

    def _promote_floats(self, label: str, value: Any) -> None:
        # Inside Keras a staged float counts as float32, where a Python one takes the dtype of its tensor.
        if has_settings(type(value)) and getattr(value, "compute_dtype", "float32") == "float32":
            for name, setting in list(vars(value).items()):
                if type(setting) is float and _is_setting(type(value), name):
                    if self._outside.observer.keeps_changing(f"{label}.{name} setting", setting, 2):
                        self._outside.read(Attribute(value, name), Mode.CHANGING)

    def _adopt(self, function: Any) -> None:
        """Swap in the converted code for the length of the trace. It runs the same in any other thread."""
        if is_user_function(function) and not is_converted(function.__code__):
            if code := self.convert(function):
                self._outside.hold(function, function.__name__)
                self.adopted[function], function.__code__ = function.__code__, code

    def losses(self) -> Iterator[list[Any]]:
        """The lists in which layers have left the graph's tensors, for `layer.losses` to find."""
        lists = (added_losses(value) for value in self._seen.values() if self._outside.owns(value))
        return (losses for losses in lists if any(map(is_dynamic, losses)))

    def restore(self) -> None:
        for function, code in self.adopted.items():
            function.__code__ = code

    def _walk(self, label: str, value: Any, seen: dict[int, Any], is_root: bool = True) -> Iterator[tuple[str, Any]]:
        if isinstance(value, (*ATOMS, type, tf.Tensor, Staging)) or id(value) in seen:
            return
        kind = type(value)
        children: Any = ()
        if has_settings(kind):
            children = ((f"{label}.{name}", child) for name, child in list(vars(value).items()))
        elif isinstance(value, list | tuple | dict):
            pairs = value.items() if isinstance(value, dict) else enumerate(value)
            children = () if is_root else ((f"{label}[{key!r}]", child) for key, child in pairs)
        elif kind is types.MethodType:
            children = [(label, value.__func__)]
        elif kind is functools.partial:
            children = [(label, value.func)]
        elif callable(value) and not is_user_function(value) and "__wrapped__" in getattr(value, "__dict__", ()):
            # A `tf.function` converts its own Python function, and keeps the graph.
            children = () if hasattr(value, "get_concrete_function") else [(label, value.__wrapped__)]
        elif not (
            isinstance(value, tf.Variable | types.FunctionType) or (is_record(kind) and (is_root or callable(value)))
        ):
            return
        if not isinstance(value, list | tuple | dict | types.MethodType):
            seen[id(value)] = value
            yield label, value
        for name, child in children:
            if not isinstance(child, ATOMS) and name.rpartition(".")[2] not in _SET_UP_METHODS:
                yield from self._walk(name, child, seen, False)

    def guard(self) -> None:
        """Guard the settings as the trace left them, since building a layer changes them."""
        if any(hasattr(value, "compute_mask") for value in self._seen.values()):
            for source in self.unmasked:
                self._outside.guard(source, f"getattr({source.expression}, {KERAS_MASK!r}, None) is None", "no mask")
        seen: dict[int, Any] = {}
        objects = {
            name: (value, settings)
            for label, root in self._roots.items()
            for name, value in self._walk(label, root, seen)
            if has_settings(type(value)) and (settings := self._settings(value))
        }
        if objects:
            check = self._outside.program.constant(Settings(objects))
            self._outside.program.check(f"{check}.hold()", f"{check}.miss()")

    def _settings(self, value: Any) -> dict[str, Any]:
        kind, settings = type(value), {}
        # Of a variable's attributes, only this one is both settable and read while building a graph.
        names = ["_trainable"] if is_tensor(value) else [name for name in vars(value) if _is_setting(kind, name)]
        for name in names:
            setting = vars(value).get(name)
            if name in vars(value) and not self._outside.is_replaced_or_written(Attribute(value, name)):
                is_users_own = is_user_class(kind) and name not in _names_in_library(kind)
                if not is_users_own or any(
                    builds_graphs(type(leaf)) and not isinstance(leaf, tf.Tensor) for leaf in leaves(setting)
                ):
                    if (expected := _expected(setting)) is not _ANYTHING:
                        settings[name] = expected
        return settings
