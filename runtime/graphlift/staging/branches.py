"""Running blocks under tensor conditions.

When a branch may jump, the code after it must only run if it did not. That code is traced into a
*region*: a branch that stays open while Python carries on, and is merged when the enclosing scope ends.
"""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

import tensorflow as tf
from graphlift_transpiler import is_converted

from graphlift.errors import GraphliftError, LimitError
from graphlift.staging.context import current, refusal
from graphlift.staging.diagnosis import vet
from graphlift.staging.exits import Ending, Exit, Jump, Leave, Relabel
from graphlift.staging.failures import is_fixed
from graphlift.staging.graphs import BranchGraph, building
from graphlift.staging.merging import Side, fold, merge
from graphlift.staging.state import State
from graphlift.staging.values import MISSING, Choice
from graphlift.tf_private import tracing as private

MAX_NESTING = 256
# Making a graph takes about as long as making this many operations.
_OPERATIONS_PER_GRAPH = 10


class Arm:
    """A graph and a journal page that are open together."""

    def __init__(self, state: State, kind: type = BranchGraph, name: str = "branch") -> None:
        if len(state.graphs) > MAX_NESTING:
            raise refusal(
                f"tensor conditions, loops and early exits are nested more than {MAX_NESTING} deep here",
                "Replace the chain of conditions by a lookup, such as `tf.gather`, or by a loop.",
                LimitError,
            )
        self._state, self._contexts = state, ExitStack()
        self._checkpoint = state.failures.last
        self.graph = private.nested_graph(kind, name)
        self._contexts.enter_context(building(state, self.graph))
        state.graphs.append(self.graph)
        state.operations += _OPERATIONS_PER_GRAPH
        state.journal.begin()

    def close(self, ending: Ending) -> Side:
        writes = self._end()
        self._contexts.close()
        ending = [replace(exit, writes=writes | exit.writes) for exit in ending]
        return Side(ending, self.graph if self.graph.num_operations() else None, writes)

    def abandon(self) -> None:
        self._end()
        self._contexts.__exit__(*sys.exc_info())

    def _end(self) -> Any:
        self._state.graphs.pop()
        if self._state.failures.last is not self._checkpoint:
            self._state.failures.last = [self]
        return self._state.journal.undo()


@dataclass
class Region:
    test: tf.Tensor
    arm: Arm
    bypassed_by: Ending


@dataclass
class Scope:
    first_block: int
    regions: list[Region] = field(default_factory=list)


def run_scope(
    state: State,
    block: Callable[..., Any],
    *args: Any,
    relabel: Relabel = lambda exit: exit,
    roots: Iterable[Any] = (),
) -> Ending:
    """Run `block`, close the regions that it opened, and say how it ended."""
    scope = Scope(len(state.blocks))
    roots = block, args, *roots
    state.scopes.append(scope)

    def finish(ending: Ending) -> Ending:
        return fold(state, [relabel(exit) for exit in _abort_unhandled(state, ending)], roots)

    try:
        ending = finish(_attempt(state, block, args))
        while scope.regions:
            rest = scope.regions[-1].arm.close(ending)
            region = scope.regions.pop()
            bypass = Side(fold(state, [relabel(exit) for exit in region.bypassed_by], roots))
            ending = merge(state, region.test, rest, bypass, roots)
        return ending
    except BaseException:
        for region in reversed(scope.regions):
            region.arm.abandon()
        raise
    finally:
        state.scopes.pop()


def _attempt(state: State, block: Callable[..., Any], args: Any) -> Ending:
    try:
        return [Exit(None, state.run(block, *args))]
    except Leave as leave:
        return leave.ending
    except Jump as jump:
        return [Exit(type(jump), jump.value)]
    except (Exception, SystemExit) as raised:
        error = vet(state, raised)
        return [Exit(type(error), error)]


def _abort_unhandled(state: State, ending: Ending) -> Ending:
    """An exception under a tensor condition that no `try` awaits ends the call where it stands."""
    if state.protection or not any(exit.is_error for exit in ending):
        return ending
    if len(ending) == 1 and not state.journal.is_conditional:
        return ending
    for exit in ending:
        if exit.is_error:
            _abort(state, exit)
    rest = [exit for exit in ending if not exit.is_error]
    return [replace(rest[0], when=True)] if len(rest) == 1 else rest


def _abort(state: State, exit: Exit) -> None:
    def abort() -> None:
        state.journal.apply(exit.writes)
        state.failures.abort(state, exit.value)

    if exit.when is True:
        abort()
    elif not exit.writes and is_fixed(state, exit.value):
        state.failures.check(state, tf.logical_not(exit.when), exit.value)
    else:
        side = trace_side(state, abort)
        merge(state, exit.when, replace(side, ending=[]), Side([]))


def resume(state: State, ending: Ending) -> Any:
    """Carry on after `ending`: return the value it falls through with, or unwind."""
    if len(ending) > 1:
        ending = _abort_unhandled(state, ending)
    onward = next((exit for exit in ending if exit.kind is None), None)
    if len(ending) == 1 and ending[0].is_error:
        state.journal.apply(ending[0].writes)
        raise ending[0].value if _is_vetted(state, ending[0].value) else Leave(ending)
    if onward is None:
        raise Leave(ending)
    if len(ending) > 1:
        scope = state.scopes[-1]
        scope.regions.append(Region(onward.when, Arm(state), [exit for exit in ending if exit is not onward]))
        for block in state.blocks[scope.first_block :]:
            if isinstance(block, FunctionType) and is_converted(block.__code__):
                state.announce(block)
    state.journal.apply(onward.writes)
    return onward.value


def _is_vetted(state: State, error: Any) -> bool:
    """A merged exception is a new object, or a `Choice` of several that cannot be raised in Python."""
    if isinstance(error, BaseException):
        state.vetted.append(error)
    return isinstance(error, BaseException)


def trace_side(state: State, block: Callable[[], Any] | None, relabel: Relabel = lambda exit: exit) -> Side:
    if block is None:
        return Side([Exit()])
    arm = Arm(state)
    try:
        ending = run_scope(state, block, relabel=relabel)
    except BaseException:
        arm.abandon()
        raise
    return arm.close(ending)


def branch(state: State, test: tf.Tensor, then: Callable[[], Any] | None, orelse: Callable[[], Any] | None) -> Any:
    """`then() if test else orelse()`, for a scalar boolean tensor."""
    first = trace_side(state, then)
    if not first.ending:
        # The call never gets past `then`, so the other side needs no branch of its own.
        merge(state, test, first, Side([]))
        return state.run(orelse) if orelse else None
    return resume(state, merge(state, test, first, trace_side(state, orelse), (then, orelse)))


def require(state: State, holds: Any, error: Exception) -> None:
    """Raise `error` wherever `holds`, a bool or a scalar boolean tensor, is false."""
    state.vetted.append(error)
    if not isinstance(holds, tf.Tensor):
        if not holds:
            raise error
    elif not isinstance(error, GraphliftError) and (state.protection or not is_fixed(state, error)):
        resume(state, [Exit(when=holds), Exit(type(error), error, when=tf.logical_not(holds))])
    else:
        state.failures.check(state, holds, error)


def present(value: Any, error: Exception) -> Any:
    """`value`, raising `error` wherever it is missing."""
    if not isinstance(value, Choice):
        require(current(), value is not MISSING, error)
        return value
    pairs = list(zip(value.flags, value.options))
    for flag, option in pairs:
        if option is MISSING:
            require(current(), ~flag, error)
    flags, options = zip(*((flag, option) for flag, option in pairs if option is not MISSING))
    return options[0] if len(options) == 1 else Choice(flags, options)


def distribute(state: State, choice: Choice, function: Callable[[Any], Any]) -> Any:
    """`function(choice)`, as a branch for each option."""
    # An empty option mostly raises, and when it goes first the others run outside any branch.
    pairs = sorted(zip(choice.flags, choice.options), key=lambda pair: pair[1] is not None and pair[1] is not MISSING)

    def apply(option: Any) -> Any:
        try:
            return function(option)
        except (TypeError, AttributeError, ValueError) as error:
            if option is None:
                state.vetted.append(error)
            raise

    def starting_at(index: int) -> Any:
        flag, option = pairs[index]
        if index == len(pairs) - 1:
            return apply(option)
        return branch(state, flag, lambda: apply(option), lambda: starting_at(index + 1))

    return starting_at(0)
