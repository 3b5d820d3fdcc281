"""The exception that is being handled, which Python knows only while the handler is traced."""

import sys
import traceback
from typing import Any

from graphlift.operators.host_functions import call_on_host
from graphlift.operators.table import overload
from graphlift.staging.state import State


def _is_handling(state: State) -> bool:
    return sys.exception() is not state.callers_error


@overload(sys.exception, sys.exc_info, told_which=True)
def handled(state: State, function: Any) -> Any:
    return function() if _is_handling(state) else NotImplemented


@overload(traceback.print_exc)
def print_handled(state: State, limit: Any = None, file: Any = None, chain: bool = True) -> Any:
    if not _is_handling(state):
        return NotImplemented
    return state.apply(traceback.print_exception, sys.exception(), limit=limit, file=file, chain=chain)


@overload(traceback.format_exc)
def format_handled(state: State, limit: Any = None, chain: bool = True) -> Any:
    if not _is_handling(state):
        return NotImplemented
    return call_on_host(state, _formatted, (sys.exception(), limit, chain), {}, gives_text=True)


def _formatted(error: BaseException, limit: Any, chain: bool) -> str:
    return "".join(traceback.format_exception(error, limit=limit, chain=chain))
