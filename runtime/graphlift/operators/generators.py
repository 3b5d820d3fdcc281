"""Generators. A graph cannot pause one, so its body runs around its consumer: `yield` calls the loop's body."""

import types
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from graphlift_transpiler import SourceUnavailable

from graphlift.operators.conversion import converted_code, with_code
from graphlift.operators.loops import for_
from graphlift.operators.protocols import Truth, truth
from graphlift.operators.streams import Consumer, Stream, from_iterator, stream_of
from graphlift.staging.blocks import names_used
from graphlift.staging.branches import resume, run_scope
from graphlift.staging.context import current, refusal, tracing
from graphlift.staging.exits import Exit
from graphlift.staging.speculation import Liberty, Retrace
from graphlift.staging.state import State
from graphlift.staging.values import Number


class Producer(Stream):
    """Runs as `push(consumer)` when a loop takes all of it, and as a real generator when asked for one item."""

    def __init__(self, push: Callable[[Consumer], Any], pull: Callable[[], Iterator[Any]]) -> None:
        self._push, self._pull = push, pull
        self._generator: Any = None
        self._pulled: Stream | None = None
        self._is_spent = False

    def pusher(self, state: State) -> Callable[[Consumer], None] | None:
        if self._pulled or Liberty.PUSHED_GENERATORS in state.speculation.withdrawn:
            return None
        self._spend()
        return self._push

    def _spend(self) -> None:
        if self._is_spent:
            raise Retrace(Liberty.PUSHED_GENERATORS)
        self._is_spent = True

    def _started(self) -> Stream:
        if self._pulled is None:
            self._spend()
            self._generator = self._pull()
            self._pulled = from_iterator(self._generator, self)
        return self._pulled

    def advance(self, state: State) -> Truth:
        return self._started().advance(state)

    def item(self, state: State) -> Any:
        return self._started().item(state)

    def send(self, value: Any) -> Any:
        return self._resume("send", value)

    def throw(self, *error: Any) -> Any:
        return self._resume("throw", *error)

    def close(self) -> Any:
        return self._resume("close")

    def _resume(self, name: str, *args: Any) -> Any:
        self._started()
        current().opaques.change(current(), self)
        return getattr(self._generator, name)(*args)


class Call(Producer):
    """A call of one of the user's generator functions."""

    def __init__(self, function: types.FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        super().__init__(lambda consumer: _push_apart(current(), self, consumer), lambda: function(*args, **kwargs))
        self.function, self.args, self.kwargs = function, args, kwargs

    def advance(self, state: State) -> Truth:
        # The real generator has no blocks to announce its names.
        for place in names_used(self.function.__code__, written=False).places(self.function):
            state.outside.read(place)
        state.announce(self.function)
        return super().advance(state)


def generator_call(state: State, function: types.FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    try:
        converted_code(function, push=True)
    except SourceUnavailable:
        return function(*args, **kwargs)
    return Call(function, args, kwargs)


def push(state: State, call: Call, consumer: Consumer) -> Any:
    """Run the generator's body, with `consumer` in the place of each `yield`."""
    outer = state.consumers

    def deliver(item: Any) -> None:
        with state.having(consumers=outer):
            state.run(consumer, item)

    with state.having(consumers=[*outer, deliver]):
        return with_code(call.function, converted_code(call.function, push=True))(*call.args, **call.kwargs)


def apart(state: State, produce: Callable[[Consumer], Any], consumer: Consumer) -> Any:
    """`produce(consumer)`, where the consumer's jumps and exceptions pass the producer's loops and handlers."""
    token = object()

    def disguise(exit: Exit) -> Exit:
        return exit if exit.kind is None else replace(exit, kind=(token, exit.kind))

    def unmask(exit: Exit) -> Exit:
        return replace(exit, kind=exit.kind[1]) if isinstance(exit.kind, tuple) and exit.kind[0] is token else exit

    def consume(item: Any) -> None:
        resume(state, run_scope(state, consumer, item, relabel=disguise))

    return resume(state, run_scope(state, produce, consume, relabel=unmask))


def _push_apart(state: State, call: Call, consumer: Consumer) -> Any:
    return apart(state, lambda consume: push(state, call, consume), consumer)


def yield_(item: Any = None) -> None:
    current().consumers[-1](item)


def yield_from(iterable: Any) -> Any:
    if isinstance(iterable, Call) and (run := iterable.pusher(current())):
        return run(current().consumers[-1])
    return for_(iterable, lambda item: yield_(item))


def iterate(iterable: Any) -> Any:
    """The iterable of a `for` that yields, in a generator that is run one item at a time."""
    state = tracing()
    return stream_of(state, iterable) if state else iterable


def python_bool(value: Any) -> Any:
    state = tracing()
    test = truth(state, value) if state else value
    if isinstance(test, Number):
        raise refusal(
            "a tensor decides whether this generator yields, and its items are taken one at a time",
            "Consume it with a `for` loop or a comprehension, or collect it with `list` first.",
        )
    return test
