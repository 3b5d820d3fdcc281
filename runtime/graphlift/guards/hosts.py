"""Values that Python computes before each call: changing numbers, NumPy inputs and fresh draws."""

import functools
import operator
import types
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from graphlift.guards.admission import Mode, Source, is_host_object
from graphlift.guards.draws import Drawer, Draws
from graphlift.staging.context import current, entered
from graphlift.staging.effects import live
from graphlift.staging.readers import Kept
from graphlift.staging.speculation import Retrace
from graphlift.staging.structures import leaves, map_leaves, take_apart
from graphlift.staging.values import Host

if TYPE_CHECKING:
    from graphlift.guards.outside import Outside

_SHORT = 64


def _value(leaf: Any) -> Any:
    return leaf.value if isinstance(leaf, Host) else leaf


class Hosts:
    def __init__(self, outside: "Outside", draws: Draws) -> None:
        self._outside, self._program, self._draws = outside, outside.program, draws
        self.kept: Kept = {}
        """The values that results and effects need, by expression, as they are on the call being traced."""

    @functools.cached_property
    def drawer(self) -> Host:
        return Host(self._program.bind(f"{self._program.constant(Drawer)}(draws)"), "draws", Drawer(self._draws))

    def is_hosted(self, value: Any) -> bool:
        """Whether what `value` holds can differ on the next call without a guard noticing."""
        return isinstance(value, Host) or (self._outside.owns(value) and is_host_object(value))

    def express(self, value: Any) -> str:
        """An expression of the guard program that gives `value`."""
        outside, constant = self._outside, self._program.constant
        if isinstance(value, Host):
            return value.expression
        if outside.owns(value):
            return outside.source_of(value).expression
        if isinstance(value, types.MethodType | types.BuiltinMethodType) and outside.owns(value.__self__):
            return f"getattr({self.express(value.__self__)}, {constant(value.__name__)})"
        if isinstance(value, tuple | list | dict | slice) and (parts := take_apart(value)):
            if parts.is_mutable or any(isinstance(leaf, Host) or outside.owns(leaf) for leaf in leaves(value)):
                return f"{constant(parts.rebuild)}([{', '.join(map(self.express, parts.children))}])"
        return constant(value)

    def keep(self, value: Any) -> str:
        expression = self.express(value)
        self.kept[expression] = _value(value)
        return expression

    def pin(self, host: Host) -> Any:
        """Make the trace hold for this value only, and return it."""
        current().opaques.check(host)
        if isinstance(host.value, list | dict) and ("whole", host.name) not in self._outside.speculation.withdrawn:
            # The stand-in would not see what the code goes on to do to the items.
            raise Retrace(("whole", host.name))
        return self._outside.admit(Source(host.expression, host.name, Mode.FIXED), host.value)

    def feed(self, host: Host, dtype: tf.DType | None) -> tf.Tensor:
        current().opaques.check(host)
        try:
            return self._outside.inputs.feed(host, dtype)
        except (ValueError, OverflowError):
            self.pin(host)
            raise

    def compute(self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """A call with no effects, made before each run of the graph."""
        hosts = [leaf for leaf in leaves([args, kwargs]) if isinstance(leaf, Host)]
        named = [f"**{self.express(kwargs)}"] if kwargs else []
        call = f"{self.express(function)}({', '.join([*map(self.express, args), *named])})"
        result = self._evaluate(call, lambda: function(*map(self._actual, args), **self._actual(kwargs)))
        name = f"{_name(function)}({', '.join(host.name for host in hosts)})"
        return self._result(call, name, result, is_item=function is operator.getitem and self._outside.owns(args[0]))

    def draw(self, kind: Hashable, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """A call with effects or a fresh result, made exactly once before each run of the graph."""
        drawer = self.drawer
        self._program.draws += 1
        call = f"{drawer.expression}.before_run({', '.join(map(self.express, (kind, function, tuple(args), kwargs)))})"
        actual = function, [*map(self._actual, args)], self._actual(kwargs)
        result = self._evaluate(call, lambda: drawer.value.before_run(kind, *actual))
        return self._result(call, f"{_name(function)}()", result)

    def _actual(self, value: Any) -> Any:
        """What `express(value)` gives on the call being traced."""
        return (
            value
            if isinstance(value, list | deque) and self._outside.is_untouched(value)
            else map_leaves(_value, value)
        )

    def _evaluate(self, expression: str, call: Callable[[], Any]) -> Any:
        try:
            with tf.init_scope(), entered(None):
                return call()
        except Exception as error:
            # The trace now follows the failure, and a later call has to fail in the same way to use it.
            constant = self._program.constant
            self._program.bind(f"{constant(_fails)}(lambda: {expression}, {constant((type(error), str(error)))})")
            current().vetted.append(error)
            raise

    def _result(self, expression: str, name: str, value: Any, is_item: bool = False) -> Any:
        """An item of an outside container is the user's own object, so a change to it has to reach that."""
        source, constant = Source(self._program.bind(expression), name), self._program.constant
        found = source.expression
        if isinstance(value, tf.Tensor | tf.__internal__.CompositeTensor) or (is_item and type(value) is list):
            return self._outside.admit(Source(found, name, Mode.ARGUMENT), value)
        if value is None or isinstance(value, np.dtype | type) or callable(value):
            return self._outside.admit(source, value)
        self._outside.guard(source, f"type({found}) is {constant(type(value))}", value)
        if isinstance(value, np.ndarray):
            self._outside.guard(source, f"{found}.dtype == {constant(value.dtype)}", value)
        if type(value) in (tuple, list) and len(value) <= _SHORT:
            self._outside.guard(source, f"len({found}) == {len(value)}", value)
            return type(value)(
                self._result(f"{found}[{i}]", f"{name}[{i}]", item, is_item) for i, item in enumerate(value)
            )
        if ("whole", name) in self._outside.speculation.withdrawn and isinstance(value, list | dict):
            return self._outside.admit(Source(found, name, Mode.ARGUMENT), value)
        host = Host(found, name, value)
        return live(host) if ("array", name) in self._outside.speculation.withdrawn else host


def _name(function: Any) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def _fails(call: Callable[[], Any], expected: tuple[type, str]) -> None:
    try:
        call()
    except Exception as error:
        if (type(error), str(error)) == expected:
            return
    raise LookupError("the call did not fail as it had")
