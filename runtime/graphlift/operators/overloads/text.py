"""Formatting and printing. Text that depends on a tensor is put together by Python, when it is needed."""

import string
import sys
from typing import Any

import tensorflow as tf

from graphlift.operators.actions import change_own
from graphlift.operators.host_functions import call_on_host, detached, host_value
from graphlift.operators.protocols import special_method
from graphlift.operators.table import method, overload
from graphlift.staging.context import refusal
from graphlift.staging.effects import perform
from graphlift.staging.failures import printable
from graphlift.staging.state import State
from graphlift.staging.values import Deferred, Host


@overload(str, repr, ascii, format, told_which=True, whole_from=0)
def to_text(state: State, function: Any, *args: Any, **kwargs: Any) -> Any:
    if args and (own := special_method(state, args[0], f"__{function.__name__}__")):
        return state.apply(own, *(args[1:] or [""] if function is format else []))
    state.outside.use([args, kwargs])
    return call_on_host(state, function, args, kwargs, gives_text=True)


@method(str, "format", whole_from=0)
def fill_template(state: State, bound: Any, *args: Any, **kwargs: Any) -> Any:
    state.outside.use([args, kwargs])
    return call_on_host(state, str.format, (bound.__self__, *args), kwargs, gives_text=True)


@method(str, "join")
def join(state: State, bound: Any, iterable: Any) -> Any:
    return call_on_host(state, str.join, (bound.__self__, state.apply(list, iterable)), {}, gives_text=True)


@overload(print, whole_from=0)
def print_later(state: State, *values: Any, file: Any = None, **options: Any) -> None:
    if file is not None and not isinstance(file, Host | Deferred) and not state.outside.owns(file):
        text = call_on_host(state, _printed, values, options, gives_text=True)
        change_own(state, file, "write", [text], {})
    elif state.is_portable:
        _print_in_graph(detached(state, values), host_value(file), **options)
    else:
        perform(state, print, detached(state, values), options | {"file": file})


def _printed(*values: Any, sep: str | None = None, end: str | None = None, flush: bool = False) -> str:
    return (" " if sep is None else sep).join(map(str, values)) + ("\n" if end is None else end)


def _print_in_graph(
    values: Any, file: Any, sep: str | None = None, end: str | None = None, flush: bool = False
) -> None:
    if file not in (None, sys.stdout, sys.stderr):
        raise refusal("a graph that runs without Python cannot print to a Python file", "Use `tf.print`.")
    pieces = [piece for value in values for piece in (" " if sep is None else sep, *_pieces(value))]
    tf.print(*pieces[1:], sep="", end="\n" if end is None else end, output_stream=file or sys.stdout)


def _pieces(value: Any) -> list[Any]:
    if not isinstance(value, Deferred) or value.function is not str.format:
        return printable(value)
    template, *values = value.args
    fields = iter(values)
    parsed = string.Formatter().parse(template)
    return [
        piece for text, name, _, _ in parsed for piece in (text, *(printable(next(fields)) if name is not None else ()))
    ]
