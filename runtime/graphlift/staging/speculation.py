"""Liberties that a trace takes to be reused more or built faster, and starting again without one."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum


class Liberty(Enum):
    ROLLED_LOOPS = "turning Python loops into graph loops"
    OPEN_SHAPES = "leaving dimensions open"
    STACKED_LISTS = "taking a list of tensors whose length keeps changing as one input"
    CHANGING_INTEGERS = "taking changing integers and strings as inputs"
    CHANGING_VALUES = "taking changing floats, arrays and tensors as inputs"
    PYTHON_SETS = "keeping the items of a set in Python"
    ONE_KEY_ORDER = "taking the keys of a dict to have one order on every path"
    PUSHED_GENERATORS = "running a generator's body around its consumer"
    SINGLE_USE_TAPES = "leaving tapes as they are, since persistent ones make slower graphs"
    CONSTANTS_IN_LOOPS = "taking the text, NumPy scalars and tuple lengths in graph loops for fixed"
    EARLY_CLOCK = "reading the clock before the run, which is right if it is read only once"
    STAGED_HOST_TESTS = "staging conditions on changing Python values"


class Retrace(BaseException):
    """The trace must start again without `liberty`."""

    def __init__(self, liberty: Hashable, error: BaseException | None = None) -> None:
        self.liberty, self.error = liberty, error


@dataclass
class Speculation:
    withdrawn: frozenset[Hashable] = frozenset()
    taken: list[Hashable] = field(default_factory=list)
    trusts_errors: bool = False
    rolling: int = 0
    """How many enclosing graph loops could still be unrolled instead."""

    def take(self, liberty: Hashable) -> bool:
        """Whether `liberty` is allowed. If so, it is the first suspect when the trace fails."""
        if liberty not in self.withdrawn:
            self.taken.append(liberty)
        return liberty not in self.withdrawn

    def doubt(self, error: BaseException) -> None:
        """Start again if `error` could come from a liberty and not from the program."""
        if self.taken and not self.trusts_errors:
            raise Retrace(self.taken[-1], error)
