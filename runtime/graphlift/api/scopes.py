"""`graphlift.scope`: releasing functions and hoisted variables together."""

import contextlib
import weakref
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NoReturn, Protocol, TypeVar

import tensorflow as tf

from graphlift.errors import ReleasedError
from graphlift.libraries import Staging
from graphlift.tf_private.exporting import take_handles
from graphlift.tf_private.keras_state import existing_keras_seed_state

T = TypeVar("T")


class Cache(Protocol):
    def drop_users_of(self, handles: set[int]) -> None: ...


CACHES: weakref.WeakSet[Cache] = weakref.WeakSet()
"""Everything that holds traces, and through them the storage of variables."""

_innermost: ContextVar["Scope | None"] = ContextVar("graphlift scope", default=None)


class Scope:
    """Owns the functions made inside it and the variables hoisted inside it, without keeping them alive."""

    def __init__(self, outer: "Scope | None") -> None:
        self._outer = outer
        self._owned: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    @property
    def variables(self) -> list[tf.Variable]:
        return [value for value in self._owned.values() if isinstance(value, tf.Variable)]

    def keep(self, value: T) -> T:
        """Hand a variable, or a function or model along with its variables, to the enclosing scope."""
        held: list[Any] = [value, *getattr(value, "variables", ())]
        # A Keras variable wraps the one that was hoisted.
        held += [part.value for part in held if hasattr(type(part), "__tf_tensor__") and hasattr(part, "path")]
        if len(held) == 1 and not isinstance(value, Staging | tf.Variable) and not hasattr(value, "variables"):
            raise TypeError(f"a scope can keep a function, a variable or a model, and {value!r} is none of these")
        for part in held:
            if self._owned.pop(id(part), None) is not None and self._outer:
                self._outer._owned[id(part)] = part
        return value

    def _release(self) -> None:
        handles = []
        for value in list(self._owned.values()):
            if isinstance(value, Staging):
                value.close()  # type: ignore[attr-defined]
            elif value is not existing_keras_seed_state():  # That one belongs to the whole process.
                handles += take_handles(value, _complain)
        self._owned.clear()
        for cache in list(CACHES) if handles else ():
            cache.drop_users_of(set(map(id, handles)))


def _complain(variable: tf.Variable) -> NoReturn:
    raise ReleasedError(f"the variable {variable.name!r} was released with its scope. Pass it to `scope.keep` there.")


def adopt(values: Iterable[Any]) -> None:
    """Give new functions or variables to the innermost scope, if there is one."""
    if owner := _innermost.get():
        owner._owned.update({id(value): value for value in values})


@contextlib.contextmanager
def scope() -> Iterator[Scope]:
    """On leaving the block, release the functions made in it and the variables hoisted in it."""
    opened = Scope(_innermost.get())
    token = _innermost.set(opened)
    try:
        yield opened
    finally:
        _innermost.reset(token)
        opened._release()
