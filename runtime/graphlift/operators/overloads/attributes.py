"""Reading and writing attributes, as Python does it, but through places."""

import functools
import sys
import types
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.guards.admission import Source
from graphlift.libraries import (
    GRAPH_LIBRARIES,
    Staging,
    builds_graphs,
    is_user_class,
    is_user_function,
    library_of,
)
from graphlift.operators.actions import act_on, call_staged_method
from graphlift.operators.host_functions import as_array, call_on_host, in_graph
from graphlift.operators.protocols import special_method
from graphlift.operators.shapes import shape_of
from graphlift.operators.table import method, overload
from graphlift.staging.branches import distribute, present
from graphlift.staging.context import current, refusal
from graphlift.staging.key_order import may_be_missing
from graphlift.staging.places import Attribute, Global, Property
from graphlift.staging.state import State
from graphlift.staging.structures import is_record
from graphlift.staging.values import (
    MISSING,
    SMALL,
    Array,
    Choice,
    Deferred,
    Host,
    Listing,
    Number,
    Range,
    Staged,
    is_dynamic,
    is_tensor,
)
from graphlift.tf_private.tracing import EagerTensor


class StagedMethod(Staging):
    """A method of a value that does not exist yet."""

    def __init__(self, receiver: Any, name: str) -> None:
        self.receiver, self.name = receiver, name

    def inline(self, *args: Any, **kwargs: Any) -> Any:
        if is_tensor(self.receiver):
            if self.name == "get_shape":
                return shape_of(self.receiver)
            return as_array(current(), self.receiver)
        return call_staged_method(current(), self.receiver, self.name, args, kwargs)


@overload(getattr, whole_from=2)
def get_attribute(state: State, owner: Any, name: Any, default: Any = MISSING) -> Any:
    name = name.concrete() if isinstance(name, Staged) else name
    if isinstance(owner, types.ModuleType) and default is MISSING:
        return _of_module(state, owner, name)
    if isinstance(owner, Deferred) and not owner.examples and default is not MISSING:
        return call_on_host(state, getattr, (owner, name, default), {})
    try:
        value = _lookup(state, owner, name)
    except AttributeError:
        if fallback := special_method(state, owner, "__getattr__"):
            return _or_default(lambda: state.apply(fallback, name), default)
        if default is MISSING:
            raise
        return default
    if not isinstance(value, Choice):
        return value
    if default is MISSING:
        return present(value, AttributeError(f"'{type(owner).__name__}' object has no attribute '{name}'"))
    return distribute(state, value, lambda option: default if option is MISSING else option)


def _or_default(get: Any, default: Any) -> Any:
    try:
        return get()
    except AttributeError:
        if default is MISSING:
            raise
        return default


@overload(hasattr)
def has_attribute(state: State, owner: Any, name: str) -> Any:
    if isinstance(owner, Deferred) and not owner.examples:
        return in_graph(state, hasattr, (owner, name), {}, [True])
    absent = object()
    value = get_attribute(state, owner, name, absent)
    return (
        distribute(state, value, lambda option: option is not absent)
        if isinstance(value, Choice)
        else value is not absent
    )


def _lookup(state: State, owner: Any, name: str) -> Any:
    if name == "__class__" and isinstance(owner, Staged | Range | Listing | tf.Tensor):
        return state.apply(type, owner)
    if isinstance(owner, Range) and name not in vars(owner):
        owner = owner.deferred()
    if isinstance(owner, Staged):
        return _of_staged(state, owner, name)
    if is_tensor(owner) or isinstance(owner, tf.RaggedTensor):
        if name == "shape":
            return shape_of(owner)
        if name == "ndim" and is_tensor(owner) and owner.shape.rank is None:
            return Number(tf.rank(owner), SMALL)
        if (
            name in ("numpy", "to_list", "get_shape")
            and is_dynamic(owner)
            and hasattr(EagerTensor if is_tensor(owner) else owner, name)
        ):
            return StagedMethod(owner, name)
    if isinstance(owner, types.ModuleType):
        return _of_module(state, owner, name)
    if own := special_method(state, owner, "__getattribute__"):
        return state.apply(own, name)
    return _of_object(state, owner, name)


def _of_module(state: State, module: types.ModuleType, name: str) -> Any:
    library = library_of(module.__name__)
    if library is None:
        state.outside.read(Global(vars(module), name))
    value = getattr(module, name)
    if library is not None and callable(value) and vars(module).get(name) is value:
        state.outside.guard_member(module, name)
    if library is None or library in GRAPH_LIBRARIES or callable(value) or isinstance(value, types.ModuleType | float):
        return value
    if module is sys and name in ("stdout", "stderr"):
        return Host(f"{state.outside.program.constant(sys)}.{name}", f"sys.{name}", value)
    return state.outside.read(Global(vars(module), name))


def _of_staged(state: State, owner: Staged, name: str) -> Any:
    if isinstance(owner, Host):
        if isinstance(owner.value, list | dict) or is_user_class(type(owner.value)):
            return get_attribute(state, owner.concrete(), name)
        if isinstance(owner.value, np.ndarray) and name == "shape":
            return shape_of(owner)
        if callable(getattr(owner.value, name)) and name != "dtype":
            return StagedMethod(owner, name)
        value = state.outside.hosts.compute(getattr, (owner, name), {})
        return value.concrete() if name == "ndim" else value
    if isinstance(owner, Array) and name in ("shape", "ndim", "dtype"):
        return (
            tuple(shape_of(owner.tensor))
            if name == "shape"
            else owner.tensor.shape.rank
            if name == "ndim"
            else owner.examples[0].dtype
        )
    examples = [owner.kind(0)] if isinstance(owner, Number) else getattr(owner, "examples", ())
    is_method = (
        callable(getattr(examples[0], name))
        if examples and examples[0] is not None
        else callable(getattr(np.ndarray, name, callable))
    )
    return StagedMethod(owner, name) if is_method else call_on_host(state, getattr, (owner, name), {})


def _in_classes(state: State, classes: Any, name: str) -> Any:
    for base in classes:
        found = state.outside.read(Attribute(base, name)) if is_user_class(base) else vars(base).get(name, MISSING)
        if found is not MISSING:
            return found
    return MISSING


@method(object, "__getattribute__")
def _object_getattribute(state: State, bound: Any, name: str) -> Any:
    return _of_object(state, bound.__self__, name)


def _of_object(state: State, owner: Any, name: str) -> Any:
    outside, kind, instance = state.outside, type(owner), owner
    if name == "__dict__" and outside.owns(owner) and not isinstance(owner, type):
        return outside.attributes_of(owner)
    if isinstance(owner, type):
        found = _in_classes(state, owner.__mro__, name) if is_user_class(owner) else MISSING
        return found if isinstance(found, Staged) else getattr(owner, name)
    if isinstance(owner, super):
        instance, classes = owner.__self__, owner.__self_class__.__mro__  # type: ignore[attr-defined]
        found = _in_classes(state, classes[classes.index(owner.__thisclass__) + 1 :], name)  # type: ignore[attr-defined]
    else:
        found = _in_classes(state, kind.__mro__, name)
    getter = found.fget if isinstance(found, property) else None
    if is_user_function(getter) or isinstance(getter, Staging):
        return state.apply(getter, instance)
    if own := special_method(state, found, "__get__"):
        if hasattr(type(found), "__set__") or name not in getattr(owner, "__dict__", ()):
            return state.apply(own, instance, kind)
    is_stored = isinstance(found, types.MemberDescriptorType) or not hasattr(type(found), "__set__")
    has_storage = hasattr(owner, "__dict__") or isinstance(found, types.MemberDescriptorType)
    if is_stored and has_storage and instance is owner and (is_user_class(kind) or not callable(found)):
        if _is_host_state(state, owner):
            return _of_host_object(state, owner, name)
        if isinstance(found, functools.cached_property):
            return _cached(state, Attribute(owner, name), found.func)
        if (value := outside.read(Attribute(owner, name))) is not MISSING:
            return _over_class(state, value, found)
    if isinstance(found, Staged):
        return found
    if not callable(found) and outside.owns(instance):
        if _is_host_state(state, owner):
            return _of_host_object(state, owner, name)
        if found is MISSING or hasattr(type(found), "__get__") and builds_graphs(kind):
            outside.library.use(instance)
    if found is MISSING and special_method(state, owner, "__getattr__"):
        raise AttributeError(name)
    return getattr(owner, name) if instance is not owner or not is_user_class(kind) else _inherited_getattr(owner, name)


def _cached(state: State, place: Attribute, compute: Any) -> Any:
    def fill(value: Any) -> None:
        state.write(place, state.apply(compute, place.owner) if value is MISSING else value)

    if may_be_missing(value := state.outside.read(place)):
        distribute(state, value, fill)
    elif value is MISSING:
        fill(value)
    return place.get()


def _inherited_getattr(owner: Any, name: str) -> Any:
    """The user's own `__getattribute__` has run already."""
    has_own = any("__getattribute__" in vars(base) for base in type(owner).__mro__ if is_user_class(base))
    return object.__getattribute__(owner, name) if has_own else getattr(owner, name)


def _over_class(state: State, value: Any, found: Any) -> Any:
    """An attribute that only some paths set falls back to the class's on the others."""
    if isinstance(value, Choice) and found is not MISSING and not hasattr(type(found), "__get__"):
        return Choice(value.flags, tuple(found if option is MISSING else option for option in value.options))
    return value


def _is_host_state(state: State, owner: Any) -> bool:
    """Whether `owner` is an outside object of a host library, which may compute its attributes."""
    kind = type(owner)
    is_plain = is_user_class(kind) or is_record(kind) or builds_graphs(kind) or kind is types.FunctionType
    return state.outside.owns(owner) and not is_plain and not isinstance(owner, list | dict | np.ndarray | Staging)


def _of_host_object(state: State, owner: Any, name: str) -> Any:
    state.opaques.check(owner)
    source = state.outside.source_of(owner)
    missing = state.outside.program.constant(MISSING)
    expression = f"getattr({source.expression}, {state.outside.program.constant(name)}, {missing})"
    value = state.outside.admit(Source(expression, f"{source.name}.{name}"), getattr(owner, name, MISSING))
    return getattr(owner, name) if value is MISSING else value


@overload(setattr, whole_from=2)
def set_attribute(state: State, owner: Any, name: str, value: Any) -> None:
    if own := special_method(state, owner, "__setattr__"):
        state.apply(own, name, value)
    else:
        _store(state, owner, name, value, functools.partial(setattr, owner))


@method(object, "__setattr__", whole_from=1)
def _inherited_setattr(state: State, bound: Any, name: str, value: Any) -> None:
    _store(state, bound.__self__, name, value, bound)


def _store(state: State, owner: Any, name: str, value: Any, native: Any) -> None:
    found = MISSING if isinstance(owner, type | Staged) else _in_classes(state, type(owner).__mro__, name)
    setter = found.fset if isinstance(found, property) else None
    if is_user_function(setter):
        state.apply(setter, owner, value)
    elif own := special_method(state, found, "__set__"):
        state.apply(own, owner, value)
    elif isinstance(owner, types.ModuleType):
        state.write(Global(vars(owner), name), value)
    elif isinstance(owner, Staged) or (state.outside.hosts.is_hosted(owner) and not is_user_class(type(owner))):
        act_on(state, owner, "__setattr__", (name, value), {})
    elif setter:
        _call_library_setter(state, owner, name, value)
    else:
        place = Attribute(owner, name)
        state.will_write(place)
        # A library's own `__setattr__` inspects the value, to track variables and layers.
        is_inspected = builds_graphs(type(owner)) and (isinstance(value, Staged | tf.Tensor))
        place.set(value) if is_inspected else native(name, value)
        state.hoisting.commit_holders(state, [place])


def _call_library_setter(state: State, owner: Any, name: str, value: Any) -> None:
    """A setter either builds operations, as an optimizer's learning rate does, or changes the object."""
    state.outside.use([owner, value])
    before, operations = getattr(owner, name, None), state.operations
    setattr(owner, name, value)
    if state.operations == operations and state.outside.owns(owner):
        setattr(owner, name, before)
        if state.journal.is_conditional and before is not value:
            raise refusal(
                f"`{name}` of a {type(owner).__name__} decides which graph is built, so a tensor cannot choose it",
                "Set it before the call, or pass the setting as an argument of the layer's call.",
            )
        if not state.journal.is_conditional:
            state.write(Property(owner, name), value)


@overload(delattr)
def delete_attribute(state: State, owner: Any, name: str) -> None:
    if own := special_method(state, owner, "__delattr__"):
        state.apply(own, name)
    else:
        place = Global(vars(owner), name) if isinstance(owner, types.ModuleType) else Attribute(owner, name)
        if isinstance(value := state.outside.read(place), Choice):
            present(value, AttributeError(f"'{type(owner).__name__}' object has no attribute '{name}'"))
        state.will_write(place)
        delattr(owner, name)


@overload(vars)
def variables_of(state: State, owner: Any) -> Any:
    return _of_object(state, owner, "__dict__")
