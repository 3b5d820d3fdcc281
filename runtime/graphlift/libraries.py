"""Which code is a library's. Libraries are called; all other code is converted."""

import functools
import os
import sys
import sysconfig
from collections.abc import Callable
from types import FunctionType, WrapperDescriptorType
from typing import Any, TypeVar

GRAPH_LIBRARIES = frozenset(
    "tensorflow keras tf_keras tensorboard tensorflow_probability tensorflow_text tensorflow_hub "
    "keras_hub sonnet optree".split()
)
"""These take tensors and build graph operations."""

_HOST_MODULES = (
    "keras.src.callbacks",
    "keras.src.utils.progbar",
    "tensorflow.python.lib.io",
    "tensorflow.python.platform.gfile",
)
"""The parts of those that work in Python, on files and logs."""

HOST_LIBRARIES = frozenset(
    "numpy scipy pandas sklearn matplotlib PIL absl tqdm rich wandb mlflow jaxtyping ml_dtypes wrapt "
    "pytest _pytest IPython graphlift graphlift_transpiler".split()
)

EQUIVALENTS = "graphlift.equivalents"
"""Our own Python in the place of library functions, which is converted like the user's."""

_STANDARD_FOLDER = sysconfig.get_path("stdlib") + os.sep


T = TypeVar("T")


def per_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remember a fact about each class, without keeping classes that were made at run time for ever."""
    return functools.lru_cache(maxsize=1024)(function)


@functools.lru_cache(maxsize=4096)
def library_of(module: str | None) -> str | None:
    """The top-level package of a library's module, or None for the user's own."""
    root = (module or "builtins").partition(".")[0]
    if module and module.startswith(EQUIVALENTS):
        return None
    if root in GRAPH_LIBRARIES or root in HOST_LIBRARIES:
        return root
    if root not in sys.stdlib_module_names:
        return None
    # The user's `test.py` or `code.py` shares only its name with the standard library.
    file = getattr(sys.modules.get(root), "__file__", None)
    return root if file is None or file.startswith(_STANDARD_FOLDER) else None


@per_class
def is_user_class(kind: type) -> bool:
    """A class that is written in C belongs to a library, whatever its module."""
    is_native = any(
        isinstance(member, WrapperDescriptorType) and member.__objclass__ is kind for member in vars(kind).values()
    )
    return library_of(kind.__module__) is None and not is_native


_VALUE_MODULES = "builtins numpy datetime decimal fractions pathlib re uuid typing types ipaddress ml_dtypes".split()


def is_value_class(kind: Any) -> bool:
    """Whether instances never change. Hashing by value says so, in the libraries that keep to that rule."""
    hashes_by_value = kind.__hash__ not in (None, object.__hash__) and kind.__eq__ is not object.__eq__
    return hashes_by_value and library_of(kind.__module__) in _VALUE_MODULES


def is_user_function(function: Any) -> bool:
    """`functools.wraps` copies `__module__`, so the function's globals are asked instead."""
    return type(function) is FunctionType and library_of(function.__globals__.get("__name__", "__main__")) is None


def is_graph_module(module: str) -> bool:
    return library_of(module) in GRAPH_LIBRARIES and not module.startswith(_HOST_MODULES)


@per_class
def builds_graphs(kind: type) -> bool:
    """Whether `kind` is, or derives from, a class of TensorFlow or of a library on top of it."""
    modules = [base.__module__ for base in kind.__mro__]
    return any(map(is_graph_module, modules)) and not any(module.startswith(_HOST_MODULES) for module in modules)


class Staging:
    """A base for graphlift's own callables. Inside a trace, their Python function runs in their place."""

    @property
    def python_function(self) -> Any:
        raise NotImplementedError

    def inline(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError
