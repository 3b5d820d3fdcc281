"""Library calls that have effects, or give a fresh value each time, and so must happen on every call."""

import copy
import logging
import random
import threading
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from graphlift.guards.admission import is_host_object
from graphlift.operators.host_functions import call_method, call_on_host, detached, host_value
from graphlift.operators.tensors import sample, to_numpy
from graphlift.staging.context import name_of, refusal
from graphlift.staging.effects import ask, perform
from graphlift.staging.readers import THIS_CALL
from graphlift.staging.slots import Slot
from graphlift.staging.state import State
from graphlift.staging.structures import leaves
from graphlift.staging.values import NUMBER_DTYPES, Deferred, Holder, Number, Staged, is_dynamic

_RANDOM = "random _random numpy.random secrets uuid".split()
_CLOCKS = "time timeit".split()
_REPORTS = "logging warnings _warnings absl.logging pprint traceback wandb mlflow matplotlib".split()
# A function of any other module is taken to have effects.
_PURE = (
    "builtins math cmath numpy scipy pandas sklearn ml_dtypes re string textwrap statistics fractions decimal "
    "json heapq _heapq bisect _bisect struct _struct unicodedata base64 binascii hashlib _hashlib zlib codecs "
    "datetime pathlib posixpath ntpath numbers colorsys difflib jaxtyping queue threading _thread array"
).split()
ARRANGING = (
    "collections _collections itertools functools _functools operator _operator dataclasses copy typing "
    "types contextlib abc enum inspect weakref graphlift"
).split()
"""These only arrange their arguments, or call them, and so work on staged values as they are."""
_ACTIONS_BY_NAME = frozenset("open input now utcnow today load loadtxt dump save savez savetxt read_csv".split())
_PURE_BY_NAME = frozenset("getLogger pformat fspath StringIO BytesIO catch_warnings".split())
_PATH_ACTIONS = frozenset(
    "open read_text read_bytes write_text write_bytes exists is_file is_dir stat touch mkdir unlink rmdir "
    "rename iterdir glob rglob".split()
)
ARRAY_MUTATORS = frozenset("fill put sort resize partition setfield __setitem__".split())
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState
LOCKS = type(threading.Lock()), type(threading.RLock()), threading.Condition, threading.Semaphore


def _within(module: str, packages: Sequence[str]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def _is_value(receiver: Any) -> bool:
    """Whether the methods of `receiver` leave it as it is."""
    kind = type(receiver)
    is_immutable = kind.__hash__ not in (None, object.__hash__)
    return (
        is_immutable
        or isinstance(receiver, np.ndarray | list | dict | set | BaseException | Holder)
        or kind.__module__.startswith(("pandas", "scipy"))
    )


def is_action(state: State, function: Any, receiver: Any, module: str) -> bool:
    name = getattr(function, "__name__", "")
    if name in _PURE_BY_NAME:
        return False
    if receiver is None:
        return name in _ACTIONS_BY_NAME or _within(module, _RANDOM) or not _within(module, (*_PURE, *ARRANGING))
    if module.startswith("pathlib"):
        return name in _PATH_ACTIONS
    if isinstance(receiver, np.ndarray):
        return name in ARRAY_MUTATORS
    return isinstance(receiver, (*_GENERATORS, logging.Logger)) or (
        is_host_object(receiver) and not _is_value(receiver)
    )


def act(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any], module: str) -> Any:
    receiver = getattr(function, "__self__", None)
    if isinstance(receiver, types.ModuleType | types.NoneType | type):
        return _act(state, function, args, kwargs, module, None)
    if state.outside.owns(receiver) or _within(module, (*_RANDOM, *_REPORTS, "tqdm", "pathlib")):
        return act_on(state, receiver, function.__name__, args, kwargs)
    return change_own(state, function, args, kwargs)


def change_own(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The trace made the method's object, so it is changed now, like any other of the trace's own."""
    receiver = function.__self__
    state.outside.use([args, kwargs])
    if any(is_dynamic(leaf) for leaf in leaves([args, kwargs])):
        raise refusal(
            f"a value that depends on a tensor is stored in {name_of(receiver, f'a {type(receiver).__name__}')}",
            "Collect the values in a list, and use `tf.stack` if you need an array.",
        )
    state.opaques.change(state, receiver)
    return function(*(arg.concrete() if isinstance(arg, Staged) else arg for arg in args), **kwargs)


def call_staged_method(state: State, receiver: Staged, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A method of a value that Python computes before or during the call."""
    value = host_value(receiver)
    if isinstance(receiver, Deferred):
        is_pure = receiver.args[0] is not THIS_CALL
    else:
        is_pure = isinstance(value, Number) or not is_action(state, getattr(value, name), value, type(value).__module__)
    if is_pure:
        state.outside.use([args, kwargs])
        return call_on_host(state, call_method, (receiver, name, *args), kwargs)
    return act_on(state, receiver, name, args, kwargs)


def act_on(state: State, receiver: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    value = host_value(receiver)
    if isinstance(value, np.ndarray):
        result = perform(state, call_method, (receiver, name, *detached(state, tuple(args))), kwargs)
        state.opaques.spoil(state, receiver)
        return result
    generator = value if isinstance(value, _GENERATORS) else None
    module = "random" if generator else "logging" if isinstance(value, logging.Logger) else type(value).__module__
    effects = state.failures.effects
    result = _act(state, call_method, (receiver, name, *args), kwargs, module, generator)
    if state.failures.effects > effects and state.outside.owns(receiver) and module != "logging":
        state.opaques.spoil(state, receiver)
    return result


def _act(state: State, function: Any, args: Sequence[Any], kwargs: dict[str, Any], module: str, generator: Any) -> Any:
    name = args[1] if function is call_method else function.__name__
    if _within(module, _REPORTS) and name not in ("isEnabledFor", "getEffectiveLevel"):
        if function is call_method:
            function, args = Deferred(getattr, tuple(args[:2])), args[2:]
        return perform(state, function, detached(state, tuple(args)), detached(state, kwargs))
    is_random, is_clock = _within(module, _RANDOM), _within(module, _CLOCKS) and name != "sleep"
    if is_random:
        state.outside.use([args, kwargs])
    earlier = state.failures.fresh_values
    # Before the run is the right time if nothing that the graph does should have come first.
    is_first = (
        "in graph" not in earlier if is_random else "clock" not in earlier if is_clock else not state.failures.effects
    )
    if is_first and not state.journal.is_conditional and not any(map(is_dynamic, leaves([args, kwargs]))):
        if state.is_portable:
            return perform(state, function, args, kwargs)
        earlier.update(["clock"] if is_clock else [])
        return state.outside.hosts.draw(function, args, kwargs)
    if not is_random and not is_clock or name == "seed":
        earlier.update(["in graph"] if is_random else [])
        return perform(state, function, args, kwargs)
    earlier.add("in graph" if is_random else "clock")
    trial = (copy.deepcopy(generator), *args[1:]) if generator else args
    return _fresh_in_graph(
        state,
        Deferred(function, tuple(args), kwargs),
        sample(Deferred(function, tuple(trial), kwargs)),
        is_clock,
    )


def _fresh_in_graph(state: State, call: Deferred, example: Any, waits: bool) -> Any:
    if type(example) not in NUMBER_DTYPES and not isinstance(example, np.ndarray | np.generic):
        raise refusal(
            f"this call gives a new {type(example).__name__} each time, under tensor control flow",
            "Make the call before the loop or branch, or draw with `tf.random`.",
        )
    dtype = NUMBER_DTYPES.get(type(example)) or tf.as_dtype(example.dtype)
    is_sized_by_graph = any(map(is_dynamic, leaves([call.args, call.kwargs])))
    shape = [None if is_sized_by_graph else size for size in np.shape(example)]
    # A clock that is read twice measures the work between, so the second reading waits for it.
    with tf.control_dependencies(list(getattr(state.graphs[-1], "fallible", ())) if waits else []):
        tensor = ask(state, call, Slot(dtype, tf.TensorShape(shape)))
    return Number(tensor) if type(example) in NUMBER_DTYPES else Deferred(to_numpy, (tensor,))
