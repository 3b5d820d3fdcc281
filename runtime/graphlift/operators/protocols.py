"""Python's protocols on staged values: truth, special methods, and choosing between two values."""

from collections.abc import Callable
from typing import Any

from graphlift.libraries import is_user_class
from graphlift.staging import numbers
from graphlift.staging.branches import branch, distribute, require
from graphlift.staging.context import Line, user_line
from graphlift.staging.effects import ask
from graphlift.staging.forms import leaf_of
from graphlift.staging.places import Attribute
from graphlift.staging.slots import FLAG
from graphlift.staging.speculation import Liberty
from graphlift.staging.state import State
from graphlift.staging.values import Choice, Deferred, Host, Number, Rows, is_dynamic, is_tensor

Truth = bool | Number

# Each outcome of a condition on a changing value has its own trace, until there are this many.
TRACES_BEFORE_STAGING_HOST_TESTS = 5


def special_method(state: State, value: Any, name: str) -> Any:
    """The user's own `name` for `value`, bound to it, or None."""
    kind = type(value)
    if not is_user_class(kind):
        return None
    owner = next((base for base in kind.__mro__ if name in vars(base)), object)
    if not is_user_class(owner):
        return None
    found = state.outside.read(Attribute(owner, name))
    return found.__get__(value, kind) if hasattr(type(found), "__get__") else found


def inherited(value: Any, name: str) -> Any:
    """The method that `value` has from a library class, past any override of the user's."""
    if not is_user_class(type(value)):
        return getattr(value, name)
    return next(vars(b)[name] for b in type(value).__mro__ if name in vars(b) and not is_user_class(b)).__get__(value)


def truth(state: State, value: Any, stage_hosts: bool = False) -> Truth:
    if value is True or value is False or value is None:
        return bool(value)
    if isinstance(value, Number) or (is_tensor(value) and is_dynamic(value)):
        return numbers.from_tensor(state, value, bool)
    if isinstance(value, Choice):
        return distribute(state, value, lambda option: truth(state, option))  # type: ignore[no-any-return]
    if isinstance(value, Host):
        return _host_truth(state, state.outside.hosts.compute(bool, [value], {}), stage_hosts)
    if isinstance(value, Deferred):
        return Number(ask(state, Deferred(bool, (value,)), FLAG))
    if own := special_method(state, value, "__bool__"):
        return truth(state, state.apply(own))
    if isinstance(value, Rows) or (hasattr(type(value), "__len__") and not hasattr(type(value), "__bool__")):
        return truth(state, state.apply(len, value) > 0)
    return bool(value)


def _host_truth(state: State, test: Host, is_preferred: bool) -> Truth:
    is_preferred |= state.outside.observer.history.traces >= TRACES_BEFORE_STAGING_HOST_TESTS
    if is_preferred and state.speculation.take(Liberty.STAGED_HOST_TESTS):
        return Number(state.outside.hosts.feed(test, FLAG.dtype))
    return bool(state.outside.hosts.pin(test))


def negated(test: Truth) -> Truth:
    return Number(~test.tensor) if isinstance(test, Number) else not test


def when(state: State, test: Truth, then: Callable[[], Any] | None, orelse: Callable[[], Any] | None = None) -> Any:
    """`then() if test else orelse()`, in Python if the test is."""
    if isinstance(test, Number):
        return branch(state, test.tensor, then, orelse)
    block = then if test else orelse
    return state.run(block) if block else None


def insist(state: State, holds: Any, error: Exception) -> None:
    """Raise `error` unless `holds`."""
    require(state, leaf_of(truth(state, holds)), error)


def report(state: State, statement: str, is_staged: bool, line: Line | None = None) -> None:
    key = line or user_line(), statement
    state.statements[key] = is_staged or state.statements.get(key, False)
