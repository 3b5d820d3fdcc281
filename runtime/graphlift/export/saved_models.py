"""`graphlift.save` and `graphlift.load`."""

import inspect
import keyword
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from graphlift.api.concrete import ConcreteFunction, from_graph
from graphlift.api.function import Function
from graphlift.api.native import Imported
from graphlift.errors import SignatureError
from graphlift.export.replacing import replacing
from graphlift.tf_private import exporting as private

_MODEL_ENTRIES = frozenset(
    "saved_model.pb saved_model.pbtxt fingerprint.pb keras_metadata.pb variables assets assets.extra debug".split()
)


def save(functions: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write a SavedModel with one signature for each function. An earlier model at `path` is replaced in one step."""
    if not isinstance(functions, Mapping) or not functions:
        raise TypeError('save() takes a mapping from names to functions, such as {"serving_default": predict}')
    if "://" in os.fspath(path):
        raise ValueError(f"save() writes to local paths only, and {path} is not one; use tf.saved_model.save")
    target = Path(path).resolve()
    if target.exists() and not _is_replaceable(target):
        raise FileExistsError(f"{path} holds something other than a SavedModel, which saving would delete")
    signatures = {name: _native(name, function) for name, function in functions.items()}
    owners = (private.owner_of(handle) for native in signatures.values() for handle in native.captured_inputs)
    variables = (variable for native in signatures.values() for variable in native.variables)
    root = tf.Module()
    root.state = list({id(owner): owner for owner in (*variables, *owners) if owner is not None}.values())
    with replacing(target) as new:
        tf.saved_model.save(root, os.fspath(new), signatures)


def _is_replaceable(target: Path) -> bool:
    if not target.is_dir():
        return False
    entries = set(os.listdir(target))
    return not entries or (entries <= _MODEL_ENTRIES and tf.saved_model.contains_saved_model(os.fspath(target)))


def _native(name: str, function: Any) -> Any:
    if isinstance(function, Function):
        if len(every := function.concrete_functions()) != 1:
            raise SignatureError(
                f"{name!r} needs one signature, and {function.name}() has {len(every)}.\n"
                "Give it an input_signature, or pass the result of get_concrete_function()."
            )
        return every[0].native()
    if isinstance(function, ConcreteFunction):
        return function.native()
    if not isinstance(function, private.NativeConcrete):
        raise TypeError(f"{name!r} must be a graphlift function or a concrete function, and is {function!r}")
    return function


def load(path: str | os.PathLike[str], tags: Any = None) -> dict[str, ConcreteFunction]:
    """The signatures of any SavedModel. Each takes its inputs by name, and returns a dict of named outputs."""
    model = tf.saved_model.load(os.fspath(path), tags)
    return {name: _signature(name, native, model) for name, native in model.signatures.items()}


def _signature(name: str, native: Any, model: Any) -> ConcreteFunction:
    names, kinds = private.input_names(native), inspect.Parameter
    specs = {key: tf.TensorSpec(tensor.shape, tensor.dtype, key) for key, tensor in zip(names, native.inputs)}
    are_parameters = all(key.isidentifier() and not keyword.iskeyword(key) for key in names)
    parameters = [kinds(key, kinds.POSITIONAL_OR_KEYWORD) for key in names] if are_parameters else None

    def call(bound: inspect.BoundArguments) -> Any:
        inputs = bound.arguments if are_parameters else bound.kwargs
        return private.call_flat(native, [inputs[key] for key in names])

    signature = inspect.Signature([kinds("inputs", kinds.VAR_KEYWORD)] if parameters is None else parameters)
    return from_graph(Imported(name, signature, call, model), tuple(specs.values()) if are_parameters else (specs,))
