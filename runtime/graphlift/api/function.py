"""`graphlift.function`."""

import functools
import inspect
import linecache
import traceback
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from graphlift_transpiler import remember_source

from graphlift.api.dispatcher import TRACING, Dispatcher
from graphlift.libraries import Staging, library_of
from graphlift.staging.context import Line, current, tracing
from graphlift.staging.structures import map_leaves
from graphlift.tf_private.tracing import FuncGraph, eager_context, eager_switch
from graphlift.tracing.parameters import Arguments, Parameters


def _definition(code: Any) -> Line:
    """Where the function is defined, or, if it has no source, where it is decorated."""
    if code and linecache.getline(code.co_filename, code.co_firstlineno):
        return Line(code.co_filename, code.co_firstlineno)
    frames = (
        frame for frame, _ in traceback.walk_stack(None) if not library_of(frame.f_globals.get("__name__", "__main__"))
    )
    return next((Line(frame.f_code.co_filename, frame.f_lineno) for frame in frames), Line("<unknown>", 0))


class Function(Staging):
    autograph_info__ = None

    def __init__(
        self, function: Callable[..., Any], input_signature: Any, jit_compile: bool | None, debug: bool
    ) -> None:
        functools.update_wrapper(self, function)
        self._function, self.input_signature, self._debug = function, input_signature, debug
        inner = inspect.unwrap(getattr(function, "func", function))
        code = getattr(inner, "__code__", None)
        if code:
            remember_source(code, inner.__globals__)
        self._parameters = Parameters(function, getattr(function, "__qualname__", "function"))
        definition = _definition(code)
        self._new_dispatcher = functools.partial(Dispatcher, function, self._parameters, definition, jit_compile)
        self._dispatcher = self._new_dispatcher()
        self._instances: dict[int, tuple[Any, Dispatcher]] = {}
        self._bound: tuple[Any, ...] = ()
        self.__signature__ = self._parameters.signature

    @property
    def python_function(self) -> Any:
        return self._function.__get__(*self._bound) if self._bound else self._function

    def inline(self, *args: Any, **kwargs: Any) -> Any:
        return current().apply(self._function, *self._bound, *args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> "Function":
        if instance is None:
            return self
        key, instances = id(instance), self._instances
        if key not in instances:
            instances.setdefault(key, (weakref.ref(instance, lambda _: instances.pop(key)), self._new_dispatcher()))
        bound = object.__new__(Function)
        bound.__dict__ = self.__dict__ | {"_bound": (instance,), "_dispatcher": instances[key][1]}
        return bound

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._debug or eager_switch.RUN_FUNCTIONS_EAGERLY:
            return self._function(*self._bound, *args, **kwargs)
        arguments = self._parameters.bind(*self._bound, *args, **kwargs)
        dispatcher = self._dispatcher
        if eager_context.executing_eagerly():
            if self.input_signature is not None and not dispatcher.find(arguments, []):
                with TRACING:
                    for _ in range(2):
                        if dispatcher.trace(self._abstract(arguments), [], False).is_reusable:
                            break
            return dispatcher.call(arguments)
        if tracing():
            return self.inline(*args, **kwargs)
        with TRACING:
            if hit := dispatcher.find(arguments, [], portable=True):
                return hit[0].attach(*hit[1:])
            traced = dispatcher.trace(arguments, [], False, is_portable=True)
        return traced.trace.attach(traced.inputs, traced.kept)

    def _abstract(self, arguments: Arguments) -> Arguments:
        with FuncGraph("signature").as_default():
            given = map_leaves(
                lambda spec: tf.raw_ops.Placeholder(dtype=spec.dtype, shape=spec.shape),
                tuple(self.input_signature),
            )
        return (*self._bound, *given, *arguments[len(self._bound) + len(given) :])

    def experimental_get_tracing_count(self) -> int:
        return self._dispatcher.history.traces


def function(
    fn: Any = None, *, input_signature: Any = None, jit_compile: bool | None = None, debug: bool = False
) -> Any:
    if fn is None:
        return functools.partial(function, input_signature=input_signature, jit_compile=jit_compile, debug=debug)
    return Function(fn, input_signature, jit_compile, debug)
