"""Stand-ins for Python values that are not fixed while tracing.

They only hold data. Every operator on them goes to `State.apply`, the one interception point.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import tensorflow as tf

from graphlift.staging.context import current, local, name_of, refusal, tracing
from graphlift.tf_private.tracing import SymbolicTensor

if TYPE_CHECKING:
    from graphlift.staging.forms import Form

# Magnitudes of staged integers. A length or an index is SMALL, which leaves room to add in 32 bits.
SMALL, INT32, INT64 = 2**30, 2**31 - 1, 2**63 - 1
NUMBER_DTYPES = {bool: tf.bool, int: tf.int64, float: tf.float64}


class _Missing:
    def __repr__(self) -> str:
        return "<missing>"


MISSING: Any = _Missing()
"""What an unbound name, an absent attribute and an absent key hold."""


class Holder:
    """A base for graphlift's own objects that hold the user's, and so keep them reachable."""


class Listing:
    """A base for the stand-in of a set that a tensor decides the items of."""

    items: list[Any]


class Staged:
    # Makes NumPy hand `array * staged` to our reflected operator.
    __array_ufunc__ = None

    def concrete(self) -> Any:
        """The Python value, for code that cannot work without it."""
        raise refusal(
            f"{name_of(self)} depends on a tensor, and this line needs its Python value while tracing",
            "Compute it from Python values, or use a TensorFlow operation that accepts a tensor here.",
        )

    def __bool__(self) -> bool:
        return bool(self.concrete())

    def __index__(self) -> int:
        return operator.index(self.concrete())

    def __int__(self) -> int:
        return int(self.concrete())

    def __float__(self) -> float:
        return float(self.concrete())

    def __hash__(self) -> int:
        return hash(self.concrete())

    def __str__(self) -> str:
        return str(self.concrete())

    def __format__(self, spec: str) -> str:
        return format(self.concrete(), spec)

    def __repr__(self) -> str:
        return f"<staged {type(self).__name__}>"

    def __deepcopy__(self, memo: object) -> Staged:
        return self


@dataclass(eq=False, repr=False)
class Host(Staged):
    """A value that Python computes before each call. `value` is what it is on this call."""

    expression: str
    name: str
    value: Any

    def concrete(self) -> Any:
        # Another thread may meet a stand-in in a shared object, and just needs the value.
        return self.value if local.state is None else local.state.outside.hosts.pin(self)


@dataclass(eq=False, repr=False)
class Number(Staged):
    """A Python bool, int or float that the graph computes. An int is no larger than `bound`."""

    tensor: tf.Tensor
    bound: int = INT64

    @property
    def kind(self) -> type:
        dtype = self.tensor.dtype
        return bool if dtype.is_bool else int if dtype.is_integer else float


@dataclass(eq=False, repr=False)
class Deferred(Staged):
    """A Python value, such as formatted text, that `function` gives once the graph has computed `args`."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    examples: tuple[Any, ...] = ()
    """Values like it, which tell its type and shape."""


def _to_numpy(tensor: tf.Tensor) -> Any:
    return tensor.numpy()


class Array(Deferred):
    """`tensor.numpy()`, which goes back into the graph without passing through Python."""

    @classmethod
    def of(cls, tensor: tf.Tensor) -> Array:
        return cls(_to_numpy, (tensor,), examples=(_blank_like(tensor),))

    @property
    def tensor(self) -> tf.Tensor:
        return self.args[0]


def _blank_like(tensor: tf.Tensor) -> Any:
    blank = b"" if tensor.dtype == tf.string else tensor.dtype.as_numpy_dtype(0)
    return blank if tensor.shape.rank == 0 else np.array([blank])


@dataclass(eq=False, repr=False)
class Choice(Staged):
    """One of several values that share no tensor type. Exactly one flag is true."""

    flags: tuple[tf.Tensor, ...]
    options: tuple[Any, ...]


@dataclass(eq=False, repr=False)
class Rows(Staged):
    """A run of list items whose number the graph decides, with one tensor list per leaf of an item.

    It sits inside the user's own list in place of those items, so every alias sees it.
    """

    item: Form
    columns: tuple[tf.Tensor, ...]
    start: int | Number
    stop: int | Number

    def concrete(self) -> NoReturn:
        raise refusal(
            "the length of this list depends on a tensor, and this line needs it while tracing",
            "Loop over the list, index it, or turn it into a tensor with `tf.stack`.",
        )

    def __iter__(self) -> Iterator[Any]:
        self.concrete()


def is_tensor(value: object) -> bool:
    """Whether `value` is a tensor or a variable, Keras's included."""
    return isinstance(value, tf.Tensor | tf.Variable) or hasattr(type(value), "__tf_tensor__")


def is_dynamic(value: object) -> bool:
    """Whether only the running graph knows `value`."""
    if isinstance(value, tf.Tensor):
        return isinstance(value, SymbolicTensor)
    if isinstance(value, Staged):
        return not isinstance(value, Host)
    if isinstance(value, tf.__internal__.CompositeTensor) and not is_tensor(value):
        return any(map(is_dynamic, tf.nest.flatten(value, expand_composites=True)))
    return is_tensor(value)


def _forward(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        operands = operands[::-1] if reflected else operands
        if tracing() is None:
            return function(*(x.concrete() if isinstance(x, Staged) else x for x in operands))
        return current().apply(function, *operands)

    return method


ARITHMETIC: dict[str, Callable[..., Any]] = {
    name: getattr(operator, f"__{name}__")
    for name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
} | {"divmod": divmod}
COMPARISONS = {name: getattr(operator, name) for name in "lt le gt ge eq ne".split()}
UNARY = {name: getattr(operator, name) for name in "neg pos abs invert".split()}

for _name, _function in (ARITHMETIC | COMPARISONS | UNARY).items():
    setattr(Staged, f"__{_name}__", _forward(_function))
for _name, _function in ARITHMETIC.items():
    setattr(Staged, f"__r{_name}__", _forward(_function, reflected=True))


class Range(Holder):
    """A `range` with a bound that is staged."""

    def __init__(self, start: Any, stop: Any, step: Any) -> None:
        self.start, self.stop, self.step = start, stop, step

    @classmethod
    def of(cls, bounds: Sequence[Any]) -> Range | range:
        return cls(*bounds) if any(isinstance(bound, Staged) for bound in bounds) else range(*bounds)

    def deferred(self) -> Deferred:
        return Deferred(range, (self.start, self.stop, self.step), examples=(range(1),))

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.start, self.stop, self.step))
