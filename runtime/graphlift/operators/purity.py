"""What a call into a host library does beside computing its result."""

import logging
import random
import re
import threading
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import PurePath
from typing import Any

import numpy as np

from graphlift.guards.admission import is_host_object
from graphlift.libraries import is_value_class
from graphlift.staging.values import Holder


class Nature(Enum):
    ARRANGING = auto()
    """It only arranges its arguments, or calls them, and so works on staged values as they are."""
    PURE = auto()
    RANDOM = auto()
    CLOCK = auto()
    REPORT = auto()
    """It has an effect, and no result that matters."""
    ACTION = auto()
    """It may have an effect, and a fresh result. This is what an unknown function is taken for."""


GENERATORS = random.Random, np.random.Generator, np.random.RandomState
LOCKS = type(threading.Lock()), type(threading.RLock()), threading.Condition, threading.Semaphore


def _table(names: dict[Nature, str]) -> dict[str, Nature]:
    return {name: nature for nature, listed in names.items() for name in listed.split()}


_MODULES = _table(
    {
        Nature.ARRANGING: "collections _collections itertools functools _functools operator _operator dataclasses "
        "copy typing types contextlib abc enum inspect weakref graphlift",
        Nature.PURE: "builtins math cmath numpy scipy pandas sklearn ml_dtypes re string textwrap statistics fractions "
        "decimal json heapq _heapq bisect _bisect struct _struct unicodedata base64 binascii hashlib _hashlib zlib "
        "codecs datetime pathlib posixpath ntpath numbers colorsys difflib jaxtyping queue threading _thread array",
        Nature.RANDOM: "random _random numpy.random secrets uuid",
        Nature.CLOCK: "time timeit",
        Nature.ACTION: "scipy.io scipy.datasets sklearn.datasets pandas.io",
        Nature.REPORT: "logging warnings _warnings absl.logging pprint traceback numpy.testing wandb mlflow",
    }
)
_FUNCTIONS = _table(
    {
        Nature.ARRANGING: "dict slice super callable id issubclass vars property object __new__",
        Nature.PURE: "getLogger pformat fspath StringIO BytesIO catch_warnings",
        Nature.ACTION: "open input now utcnow today load loadtxt dump save savez savetxt sleep cwd "
        "fromfile genfromtxt savez_compressed memmap read_csv read_json read_parquet set_printoptions seterr",
    }
)
# For these classes only the named methods are actions. Of any other with state, all are.
_ACTION_METHODS: dict[Any, Sequence[str]] = {
    np.ndarray: "fill put sort resize partition setfield tofile dump".split(),
    PurePath: "open read_text read_bytes write_text write_bytes exists is_file is_dir stat touch mkdir unlink rmdir "
    "rename iterdir glob rglob".split(),
}
_WRITES_FILE = re.compile(r"(save|write|dump|export).*|to_(csv|json|pickle|parquet|excel|hdf|sql|feather|html|latex)")
_LOGGER_QUERIES = "isEnabledFor", "getEffectiveLevel"
_DATA_LIBRARIES = "numpy", "scipy", "pandas", "sklearn"
_CONTAINERS = list, dict, tuple, set, frozenset, BaseException, Holder


def _of_module(module: str) -> Nature:
    packages = module.split(".")
    return _MODULES.get(".".join(packages[:2])) or _MODULES.get(packages[0], Nature.ACTION)


def nature_of_function(function: Any, module: str) -> Nature:
    if isinstance(function, type) and issubclass(function, _CONTAINERS):
        return Nature.ARRANGING
    name = getattr(function, "__name__", "")
    if module.startswith(_DATA_LIBRARIES) and _WRITES_FILE.fullmatch(name):
        return Nature.ACTION
    return _FUNCTIONS.get(name) or _of_module(module)


def nature_of_method(receiver: Any, name: str) -> Nature:
    kind = type(receiver)
    if isinstance(receiver, _CONTAINERS):
        return Nature.ARRANGING
    if isinstance(receiver, GENERATORS):
        return Nature.RANDOM
    if isinstance(receiver, logging.Logger | logging.LoggerAdapter):
        return Nature.ACTION if name in _LOGGER_QUERIES else Nature.REPORT
    for base, names in _ACTION_METHODS.items():
        if isinstance(receiver, base):
            return Nature.ACTION if name in names else Nature.PURE
    if kind.__module__.startswith(_DATA_LIBRARIES) and _WRITES_FILE.fullmatch(name):
        return Nature.ACTION
    if kind.__module__.startswith("sklearn") and name.startswith(("transform", "predict", "score", "inverse")):
        return Nature.PURE
    if is_value_class(kind) or not is_host_object(receiver) or kind.__module__.startswith(("pandas", "scipy")):
        return Nature.ARRANGING if _of_module(kind.__module__) is Nature.ARRANGING else Nature.PURE
    return Nature.ACTION
