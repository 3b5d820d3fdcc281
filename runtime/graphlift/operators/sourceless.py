"""Calling the user's functions that cannot be converted, such as those made by `exec`."""

import dis
import functools
import linecache
import traceback
import types
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from graphlift.errors import SourceError
from graphlift.libraries import is_user_function, library_of
from graphlift.operators.conversion import with_code
from graphlift.staging.blocks import names_used
from graphlift.staging.context import Line, user_line
from graphlift.staging.places import Attribute, Contents
from graphlift.staging.state import State
from graphlift.staging.values import MISSING

_STORES = frozenset("STORE_ATTR STORE_SUBSCR STORE_SLICE DELETE_ATTR DELETE_SUBSCR STORE_GLOBAL DELETE_GLOBAL".split())
_MODULES_WITH_EFFECTS = frozenset("random time logging numpy.random datetime os sys".split())


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for nested in code.co_consts:
        if isinstance(nested, types.CodeType):
            yield from _instructions(nested)


def _calling_line() -> Line:
    """The nearest line of the user's that can be shown, which for a decorated function is where it was called."""
    frames = (
        Line(frame.f_code.co_filename, number)
        for frame, number in traceback.walk_stack(None)
        if library_of(frame.f_globals.get("__name__")) is None
    )
    return next((line for line in frames if linecache.getline(*line)), user_line())


def call_sourceless(
    state: State, function: types.FunctionType, args: Sequence[Any], kwargs: dict[str, Any], reason: str
) -> Any:
    """Run it as it is, after guarding all that it can reach. What that cannot make safe is refused."""
    code, outside = function.__code__, state.outside
    if code.co_name in ("__init__", "__new__") and code.co_filename.startswith("<"):
        # A dataclass or a named tuple only stores its fields, though perhaps not for the first time.
        for name in getattr(type(args[0]), "__dataclass_fields__", ()):
            if Attribute(args[0], name).get() is not MISSING:
                state.will_write(Attribute(args[0], name))
        return function(*args, **kwargs)

    def refusal(problem: str) -> SourceError:
        line = Line(code.co_filename, code.co_firstlineno)
        message = f"`{function.__name__}` {problem}, so it has to be converted, but {reason}"
        return SourceError(_calling_line().explain(f"{message} ({line})", "Define it in a file or a notebook cell."))

    places = names_used(code, written=False, nested=True).places(function)
    reached: set[int] = set()
    outside.use([args, kwargs, *map(outside.read, places)], reached)
    changeable = [value for value in outside.objects(reached) if not callable(value)]
    operations = {instruction.opname for instruction in _instructions(code)}
    if "STORE_GLOBAL" in operations or (operations & _STORES and changeable):
        raise refusal("may write to objects outside it")
    if any(_has_effects(place.get(), code) for place in places):
        raise refusal("may use the clock, a log or a random generator")
    for place in names_used(code, written=True, nested=True).places(function):
        outside.read(place)
        state.will_write(place)
    for value in changeable:
        if isinstance(value, list):
            state.will_write(Contents(value))
    callees = {p.key: p.get() for p in places if p.owner is function.__globals__ and is_user_function(p.get())}
    converting = {name: functools.partial(state.apply, f) for name, f in ({"print": print} | callees).items()}
    try:
        return with_code(function, code, function.__globals__ | converting)(*args, **kwargs)
    except tf.errors.OperatorNotAllowedInGraphError as error:
        raise refusal("branches or loops on a tensor") from error


def _has_effects(value: Any, code: types.CodeType) -> bool:
    if not isinstance(value, types.ModuleType):
        return False
    return any(
        name in _MODULES_WITH_EFFECTS for name in (value.__name__, *(f"{value.__name__}.{n}" for n in code.co_names))
    )
