"""Places: everything that a program can assign to. An empty place holds `MISSING`."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable
from types import MemberDescriptorType
from typing import Any

from graphlift.staging.context import name_of, refusal
from graphlift.staging.values import MISSING, Choice, Holder, Rows
from graphlift.tf_private.tracing import set_flow, set_items


class Place(Holder, ABC):
    """Two places are equal when they are the same part of the same object."""

    def __init__(self, owner: Any, key: Any = None) -> None:
        self.owner, self.key = owner, key

    def _identity(self) -> Hashable:
        return type(self), id(self.owner), self.key

    def __hash__(self) -> int:
        return hash(self._identity())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and self._identity() == other._identity()

    @abstractmethod
    def get(self) -> Any: ...

    @abstractmethod
    def set(self, value: Any) -> None: ...

    def holds(self, value: Any) -> bool:
        return self.get() is value

    def label(self, owner: str) -> str:
        """How the user would write this place, given how they write its owner."""
        return owner

    def __str__(self) -> str:
        return self.label(name_of(self.owner, "...").strip("`"))


class Cell(Place):
    """A local or a closure's variable. `key` is its name, which plays no part in its identity."""

    def _identity(self) -> Hashable:
        return id(self.owner)

    def get(self) -> Any:
        try:
            return self.owner.cell_contents
        except ValueError:
            return MISSING

    def set(self, value: Any) -> None:
        if value is MISSING:
            del self.owner.cell_contents
        else:
            self.owner.cell_contents = value

    def label(self, owner: str) -> str:
        return str(self.key)


class Item(Place):
    """An entry of a dict."""

    def get(self) -> Any:
        return self.owner[self.key] if self.key in self.owner else MISSING

    def set(self, value: Any) -> None:
        if value is MISSING:
            self.owner.pop(self.key, None)
        else:
            # A subclass's own `__setitem__` has already had its say.
            base = next(kind for kind in type(self.owner).__mro__ if kind.__module__ in _DICT_MODULES)
            store: Any = type(self.owner) if base is object else base
            store.__setitem__(self.owner, self.key, value)

    def label(self, owner: str) -> str:
        return f"{owner}[{self.key!r}]"


_DICT_MODULES = "builtins", "collections"


class Global(Item):
    """An entry of a module's namespace."""

    def label(self, owner: str) -> str:
        return str(self.key)


class Attribute(Place):
    """What an object or a class itself stores under a name, with no descriptor or hook in between."""

    def slot(self) -> Any:
        found = getattr(type(self.owner), self.key, None)
        return found if isinstance(found, MemberDescriptorType) else None

    def get(self) -> Any:
        if self.slot():
            return getattr(self.owner, self.key, MISSING)
        return getattr(self.owner, "__dict__", {}).get(self.key, MISSING)

    def set(self, value: Any) -> None:
        if slot := self.slot():
            slot.__delete__(self.owner) if value is MISSING else slot.__set__(self.owner, value)
        elif isinstance(self.owner, type):
            delattr(self.owner, self.key) if value is MISSING else setattr(self.owner, self.key, value)
        else:
            Item(vars(self.owner), self.key).set(value)

    def label(self, owner: str) -> str:
        return f"{owner}.{self.key}"


class Property(Place):
    """A library's property, whose setter may change more than one attribute."""

    def get(self) -> Any:
        return getattr(self.owner, self.key)

    def set(self, value: Any) -> None:
        setattr(self.owner, self.key, value)

    def label(self, owner: str) -> str:
        return f"{owner}.{self.key}"


class Contents(Place):
    """All the items of a list, deque or set, as a list that nobody else holds."""

    def get(self) -> Any:
        return list(self.owner)

    def set(self, value: Any) -> None:
        if isinstance(self.owner, set | deque):
            if isinstance(self.owner, set) and any(isinstance(item, Choice | Rows) for item in value):
                raise refusal(
                    f"the set {name_of(self.owner, 'here')} changes under a tensor condition",
                    "Collect the items in a list, and make the set outside the function.",
                )
            self.owner.clear()
            self.owner.update(value) if isinstance(self.owner, set) else self.owner.extend(value)
        else:
            set_items(self.owner, value)

    def holds(self, value: Any) -> bool:
        return len(self.owner) == len(value) and all(a is b for a, b in zip(self.owner, value))


class Tail(Place):
    """The end of an outside list: setting it appends, so the items before need no guard."""

    def get(self) -> Any:
        return []

    def set(self, value: Any) -> None:
        self.owner.extend(value)


class Flow(Place):
    """The contents of a `tf.TensorArray`, which eager code changes in place."""

    def get(self) -> Any:
        return self.owner.flow

    def set(self, value: Any) -> None:
        set_flow(self.owner, value)
