"""Boolean operators, conditional expressions and comparisons."""

import operator
from collections.abc import Callable
from typing import Any

from graphlift.operators.protocols import negated, truth, when
from graphlift.staging.context import tracing
from graphlift.staging.state import State
from graphlift.staging.values import Choice, Number

Thunk = Callable[[], Any]


def if_exp(test: Any, then: Thunk, orelse: Thunk) -> Any:
    state = tracing()
    if state is None:
        return then() if test else orelse()
    return when(state, truth(state, test), then, orelse)


def _short_circuit(value: Any, rest: tuple[Thunk, ...], goes_on: bool, as_truth: bool) -> Any:
    state = tracing()
    for index, thunk in enumerate(rest):
        test = bool(value) if state is None else truth(state, value)
        if isinstance(test, Number):
            return _staged(state, test, value, rest[index:], goes_on, as_truth)  # type: ignore[arg-type]
        if test != goes_on:
            return test if as_truth else value
        value = thunk() if state is None else state.run(thunk)
    return value if not as_truth else bool(value) if state is None else truth(state, value)


def _staged(state: State, test: Number, value: Any, rest: tuple[Thunk, ...], goes_on: bool, as_truth: bool) -> Any:
    def proceed() -> Any:
        return _short_circuit(state.run(rest[0]), rest[1:], goes_on, as_truth)

    def stop() -> Any:
        if isinstance(value, Choice) and not goes_on and not as_truth:
            return _without_none(value)
        return not goes_on if as_truth else value

    return when(state, test, *((proceed, stop) if goes_on else (stop, proceed)))


def _without_none(value: Choice) -> Any:
    """What `value or default` gives when `value` is true."""
    flags, options = zip(*(pair for pair in zip(value.flags, value.options) if pair[1] is not None))
    return options[0] if len(options) == 1 else Choice(flags, options)


def and_(first: Any, *rest: Thunk) -> Any:
    return _short_circuit(first, rest, True, False)


def or_(first: Any, *rest: Thunk) -> Any:
    return _short_circuit(first, rest, False, False)


def both(first: Any, *rest: Thunk) -> Any:
    """`and`, where only the truth of the result matters."""
    return _short_circuit(first, rest, True, True)


def either(first: Any, *rest: Thunk) -> Any:
    return _short_circuit(first, rest, False, True)


def not_(value: Any) -> Any:
    state = tracing()
    return negated(truth(state, value)) if state else not value


def is_(left: Any, right: Any) -> Any:
    state = tracing()
    return state.apply(operator.is_, left, right) if state else left is right


def is_not(left: Any, right: Any) -> Any:
    return not_(is_(left, right))


def in_(item: Any, container: Any) -> Any:
    state = tracing()
    return state.apply(operator.contains, container, item) if state else item in container


def not_in(item: Any, container: Any) -> Any:
    return not_(in_(item, container))


def _comparison(op: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: state.apply(op, left, right) if (state := tracing()) else op(left, right)


_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "is": is_,
    "is not": is_not,
    "in": in_,
    "not in": not_in,
}


def compare(left: Any, symbol: str, right: Any, *rest: Any) -> Any:
    """`a < b <= c` is `compare(a, "<", b, "<=", lambda: c)`."""
    result = _COMPARISONS[symbol](left, right)
    if not rest:
        return result
    return and_(
        result,
        lambda: compare(right, rest[0], state.run(rest[1]) if (state := tracing()) else rest[1](), *rest[2:]),
    )
