"""Function bodies, `if` statements and `assert`."""

import types
from collections.abc import Callable
from typing import Any

from graphlift.errors import LimitError
from graphlift.operators.foreign import run_in_callback, run_standalone
from graphlift.operators.protocols import insist, negated, report, truth, when
from graphlift.staging.branches import resume, run_scope
from graphlift.staging.context import Line, local, refusal, tracing
from graphlift.staging.exits import Return, landing
from graphlift.staging.state import State
from graphlift.staging.values import Number
from graphlift.tf_private.tracing import default_graph, is_building

Block = Callable[[], Any]

MAX_STAGED_RECURSION = 24


def run(body: types.FunctionType) -> Any:
    state = tracing()
    if state is None:
        if local.state is None and is_building():
            return run_standalone(body)
        try:
            return body()
        except Return as jump:
            return jump.value
    if default_graph() is not state.graphs[-1]:
        return run_in_callback(state, body)
    depths = {depth for code, depth in state.functions if code is body.__code__}
    if len(depths) > MAX_STAGED_RECURSION:
        raise refusal(
            f"`{body.__code__.co_name}` calls itself to a depth that a tensor decides, which a graph cannot do",
            "Write it as a `while` loop, with a list of pending work if it branches, or bound it by a Python depth.",
            LimitError,
        )
    mark = len(state.journal.log)
    with state.having(functions=[*state.functions, (body.__code__, len(state.graphs))]):
        ending = run_scope(state, body, relabel=landing(Return))
    state.hoisting.commit_holders(state, state.journal.log[mark:])
    return resume(state, ending)


def if_(
    test: Any, then: Block, *elifs: tuple[Block, Block], orelse: Block | None = None, line: Line | None = None
) -> None:
    state = tracing()
    if state is None:
        if test:
            return then()  # type: ignore[no-any-return]
        for condition, block in elifs:
            if condition():
                return block()  # type: ignore[no-any-return]
        if orelse:
            orelse()
        return None
    for index in range(len(elifs) + 1):
        test = truth(state, test)
        report(state, "if", isinstance(test, Number), _line_of(elifs[index - 1][0]) if index else line)
        if isinstance(test, Number):
            rest = elifs[index:]

            def others() -> None:
                if_(state.run(rest[0][0]), rest[0][1], *rest[1:], orelse=orelse, line=_line_of(rest[0][0]))

            when(state, test, then, others if rest else orelse)
            return
        if test:
            return _run_chosen(state, then)
        if index < len(elifs):
            test, then = state.run(elifs[index][0]), elifs[index][1]
    if orelse:
        _run_chosen(state, orelse)


def _line_of(block: Block) -> Line:
    return Line(block.__code__.co_filename, block.__code__.co_firstlineno)


def _run_chosen(state: State, block: Block) -> None:
    """A Python branch that creates variables is set-up, which no enclosing branch or loop may undo."""
    variables, mark = state.hoisting.made, len(state.journal.log)
    state.run(block)
    if state.hoisting.made > variables:
        state.hoisting.commit(state, state.journal.log[mark:])


def assert_(test: Any, message: Block | None = None) -> None:
    state = tracing()
    if state is None:
        if not test:
            raise AssertionError(*([message()] if message else []))
    elif message is None or not (message.__code__.co_names or message.__code__.co_freevars):
        insist(state, test, AssertionError(*([message()] if message else [])))
    else:
        when(
            state,
            negated(truth(state, test)),
            lambda: insist(state, False, AssertionError(state.run(message))),
        )
