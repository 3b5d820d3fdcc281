"""Giving a program's own uses of `tf.function` to graphlift, while libraries keep TensorFlow's."""

import functools
import importlib.abc
import importlib.machinery
import os
import site
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

import graphlift
from graphlift.libraries import library_of


def substitute_tf_function() -> None:
    """TensorFlow is not imported here, because programs set its environment variables before they import it."""
    if "tensorflow" in sys.modules:
        _substitute(sys.modules["tensorflow"])
    else:
        sys.meta_path.insert(0, _AfterImport())


class _AfterImport(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "tensorflow" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_substitute(module: ModuleType) -> None:
                execute(module)
                _substitute(module)

            spec.loader.exec_module = execute_and_substitute  # type: ignore[method-assign]
        return spec


def _substitute(tf: ModuleType) -> None:
    original: Callable[..., Any] = tf.function

    @functools.wraps(original)
    def function(func: Any = None, *args: Any, **options: Any) -> Any:
        chosen: Any = graphlift.function if _is_own_code(sys._getframe(1)) else original
        return chosen(func, *args, **options)

    for module in (tf, tf.compat.v1, tf.compat.v2):
        module.function = function  # type: ignore[union-attr]


def _is_own_code(frame: FrameType) -> bool:
    name = frame.f_globals.get("__name__", "__main__")
    installed = tuple(folder + os.sep for folder in (*site.getsitepackages(), site.getusersitepackages()))
    return name == "__main__" or not (library_of(name) or frame.f_code.co_filename.startswith(installed))
