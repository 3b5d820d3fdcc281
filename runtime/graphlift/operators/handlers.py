"""`try` and `with`: code that runs on each way out of a block."""

import contextlib
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import tensorflow as tf

from graphlift.errors import GraphliftError
from graphlift.libraries import builds_graphs, is_user_class, is_user_function
from graphlift.operators.generators import Call, push
from graphlift.operators.protocols import negated, truth, when
from graphlift.operators.purity import LOCKS
from graphlift.staging.branches import branch, distribute, resume, run_scope, trace_side
from graphlift.staging.context import name_of, refusal, tracing, user_line
from graphlift.staging.exits import Ending, Exit, Jump, as_pending, pending_exit
from graphlift.staging.failures import Protection
from graphlift.staging.state import State
from graphlift.staging.values import Choice, Staged

Block = Callable[[], Any]
Handlers = Callable[[BaseException], Any]

_KERNEL_ERRORS = tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError, tf.errors.NotFoundError
_UNSTAGEABLE = *LOCKS, contextlib.redirect_stdout, contextlib.redirect_stderr


def try_(
    body: Block, handlers: Handlers | None = None, orelse: Block | None = None, finalbody: Block | None = None
) -> None:
    state = tracing()
    if finalbody is None:
        return _python_try(body, handlers, orelse) if state is None else _try(state, body, handlers, orelse)
    if state is not None:
        return _finally(state, lambda: _try(state, body, handlers, orelse), finalbody)
    jumps = []
    try:
        _python_try(body, handlers, orelse)
    except Jump as pending:
        # A jump is no exception, so `finally` must not find it in `sys.exc_info`.
        jumps.append(pending)
    finally:
        finalbody()
    if jumps:
        raise jumps.pop()


def _python_try(body: Block, handlers: Handlers | None, orelse: Block | None) -> None:
    try:
        body()
    except BaseException as error:
        if handlers is None or isinstance(error, Jump):
            raise
        handlers(error)
    else:
        if orelse:
            orelse()


def _protected(state: State, block: Callable[..., Any], *args: Any) -> tuple[Ending, Protection]:
    protection = Protection(user_line(), state.protection)
    with state.having(protection=protection):
        return run_scope(state, block, *args), protection


def on_each_exit(state: State, ending: Ending, handle: Callable[[Exit], Any]) -> Any:
    """Run `handle` in a branch for each exit, with the places as they are on that way out."""
    if not ending:
        return resume(state, ending)
    first, *rest = ending

    def take_first() -> Any:
        state.journal.apply(first.writes)
        if first.is_error and isinstance(first.value, Choice):
            return distribute(state, first.value, lambda error: handle(Exit(first.kind, error)))
        return handle(Exit(first.kind, first.value))

    return branch(state, first.when, take_first, lambda: on_each_exit(state, rest, handle)) if rest else take_first()


def _while_handling(state: State, error: BaseException, block: Callable[..., Any], *args: Any) -> Any:
    state.vetted.append(error)
    try:
        raise error
    except BaseException:
        return state.run(block, *args)


def _try(state: State, body: Block, handlers: Handlers | None, orelse: Block | None) -> None:
    if handlers is None:
        return state.run(body)  # type: ignore[no-any-return]
    ending, protection = _protected(state, body)
    protection.intercepts = protection.is_exposed and any(_catches(state, handlers, kind) for kind in _KERNEL_ERRORS)

    def handle(exit: Exit) -> None:
        if exit.is_error:
            _while_handling(state, exit.value, handlers, exit.value)
        else:
            resume(state, [exit])
            if orelse:
                state.run(orelse)

    if any(exit.is_error for exit in ending):
        on_each_exit(state, ending, handle)
    else:
        resume(state, ending)
        handle(Exit())


def _catches(state: State, handlers: Handlers, kind: Any) -> bool:
    """Whether `handlers` would do anything about a kernel's error. The branch that finds out is dropped."""
    probe = kind(None, None, "")
    try:
        with state.having(protection=Protection(user_line(), None)):
            side = trace_side(state, lambda: _while_handling(state, probe, handlers, probe))
    except GraphliftError:
        return True
    return bool(side.graph or side.writes) or [exit.value is probe for exit in side.ending] != [True]


def _finally(state: State, body: Block, finalbody: Block) -> None:
    def handle(exit: Exit) -> None:
        _while_handling(state, exit.value, finalbody) if exit.is_error else state.run(finalbody)
        resume(state, [exit])

    on_each_exit(state, _protected(state, body)[0], handle)


def with_(manager: Any, body: Callable[[Any], Any]) -> None:
    state = tracing()
    if state is None:
        _python_with(manager, body)
    elif isinstance(manager, Choice):
        distribute(state, manager, lambda option: with_(option, body))
    elif isinstance(manager, contextlib.ContextDecorator) and is_user_function(getattr(manager, "func", None)):
        _generator_with(state, state.apply(manager.func, *manager.args, **manager.kwds), body)  # type: ignore[attr-defined]
    elif isinstance(manager, _UNSTAGEABLE):
        raise refusal(
            f"{name_of(manager, f'this {type(manager).__name__}')} cannot be held while a graph runs",
            "Put the `with` around the call of the function.",
        )
    elif _only_shapes_the_graph(state, manager):
        _native_with(state, manager, body)
    else:
        _staged_with(state, manager, body)


def _python_with(manager: Any, body: Callable[[Any], Any]) -> None:
    jumps = []
    with manager as value:
        try:
            body(value)
        except Jump as pending:
            jumps.append(pending)
    if jumps:
        raise jumps.pop()


def _only_shapes_the_graph(state: State, manager: Any) -> bool:
    """Whether `manager` is a tape, a device, a name scope or the like, which has its effect while tracing."""
    if isinstance(manager, Staged | contextlib.suppress | contextlib.ExitStack | contextlib.closing):
        return False
    kind = type(manager)
    if builds_graphs(kind):
        return not any("__exit__" in vars(base) for base in kind.__mro__ if is_user_class(base))
    return not is_user_class(kind) and not state.outside.owns(manager)


def _native_with(state: State, manager: Any, body: Callable[[Any], Any]) -> None:
    ending: Ending = [Exit()]
    if isinstance(manager, tf.GradientTape):
        vars(manager).setdefault("recorded_in", []).append(state.graphs[-1])
    before = copy_context()
    with manager as value:
        if tracing() is None:
            ending = _plain_ending(body, value)
        else:
            settings = {variable: now for variable, now in copy_context().items() if before.get(variable) is not now}
            with state.having(settings=state.settings | settings):
                ending = run_scope(state, body, value)
            if len(ending) == 1 and ending[0].is_error:
                raising, ending = ending, [Exit()]
                resume(state, raising)
    resume(state, ending)


def _plain_ending(body: Callable[[Any], Any], value: Any) -> Ending:
    try:
        body(value)
    except Jump as jump:
        return [Exit(type(jump), jump.value)]
    return [Exit()]


def _staged_with(state: State, manager: Any, body: Callable[[Any], Any]) -> None:
    if not isinstance(manager, Staged) and not hasattr(type(manager), "__exit__"):
        raise TypeError(f"'{type(manager).__name__}' object does not support the context manager protocol")
    leave = state.apply(getattr, manager, "__exit__")
    ending, protection = _protected(state, body, state.apply(state.apply(getattr, manager, "__enter__")))
    if isinstance(manager, contextlib.suppress):
        protection.intercepts = any(manager.__exit__(kind, kind(None, None, ""), None) for kind in _KERNEL_ERRORS)
        leave = lambda *details: manager.__exit__(*details)  # noqa: E731

    def handle(exit: Exit) -> None:
        if not exit.is_error:
            state.apply(leave, None, None, None)
            resume(state, [exit])
        else:
            swallows = _while_handling(state, exit.value, state.apply, leave, exit.kind, exit.value, None)
            when(state, negated(truth(state, swallows)), lambda: resume(state, [exit]))

    on_each_exit(state, ending, handle)


def _generator_with(state: State, generator: Call, body: Callable[[Any], Any]) -> None:
    """The block runs at the generator's `yield`. Exceptions surface there, and jumps wait for its end."""

    def hold_jumps(exit: Exit) -> Exit:
        return exit if exit.is_error else replace(exit, kind=None, value=as_pending(exit))

    def at_yield(value: Any) -> None:
        state.journal.write(pending, resume(state, run_scope(state, body, value, relabel=hold_jumps)))

    def jump_now(jump: Any) -> None:
        resume(state, [pending_exit(jump)])

    with state.local(None, "the pending jump") as pending:
        push(state, generator, at_yield)
    distribute(state, pending.get(), jump_now) if isinstance(pending.get(), Choice) else jump_now(pending.get())
