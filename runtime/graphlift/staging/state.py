"""Everything that a trace in progress knows."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from graphlift_transpiler import is_converted

from graphlift.staging.blocks import imported_places, names_used
from graphlift.staging.context import Line, refusal
from graphlift.staging.copies import Copies
from graphlift.staging.failures import Failures, Protection
from graphlift.staging.forms import Form
from graphlift.staging.journal import Journal
from graphlift.staging.key_order import KeyOrders
from graphlift.staging.opaque import Opaques
from graphlift.staging.places import Cell, Place
from graphlift.staging.randomness import Keys
from graphlift.staging.snapshots import Camera
from graphlift.staging.speculation import Speculation
from graphlift.staging.variables import Hoisting

if TYPE_CHECKING:
    from graphlift.guards.outside import Outside
    from graphlift.staging.branches import Scope
    from graphlift.staging.loops import Loop


@dataclass
class State:
    graph: Any
    definition: Line
    journal: Journal
    outside: "Outside"
    speculation: Speculation
    hoisting: Hoisting
    apply: Callable[..., Any]
    """Calls a function as converted code would."""
    is_portable: bool = False
    """Whether the graph must run with no Python beside it."""

    copies: Copies = field(default_factory=Copies)
    opaques: Opaques = field(default_factory=Opaques)
    failures: Failures = field(default_factory=Failures)
    key_orders: KeyOrders = field(default_factory=KeyOrders)
    keys: Keys = field(default_factory=Keys)
    statements: dict[tuple[Line, str], bool] = field(default_factory=dict)
    """Whether each control-flow statement was staged, for reports."""
    vetted: list[BaseException] = field(default_factory=list)
    """Errors known to be the program's own, which eager code would raise too."""
    callers_error: BaseException | None = field(default_factory=sys.exception)
    """What was being handled when the trace began, which later calls know nothing of."""

    stacks: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    """Each `tf.stack` of a list that may be empty, with the length of that list."""
    in_graph: set[Any] = field(default_factory=set)
    """The kinds of fresh value that can no longer be taken before the run, without changing their order."""
    tapes: list[Any] = field(default_factory=list)
    libraries: set[str | None] = field(default_factory=set)
    """The graph libraries that the code has called."""
    is_reusable: bool = True
    operations: int = 0
    tickets: int = 0
    """The places that ask Python for a result which the call then keeps."""

    # Where in the program the trace now is.
    graphs: list[Any] = field(default_factory=list)
    scopes: list["Scope"] = field(default_factory=list)
    blocks: list[Any] = field(default_factory=list)
    roots: list[Any] = field(default_factory=list)
    """What the running operators hold of the program's state, beside the blocks."""
    loops: list["Loop"] = field(default_factory=list)
    functions: list[tuple[CodeType, int]] = field(default_factory=list)
    """The running functions, each with the number of graphs that were open when it was called."""
    consumers: list[Callable[[Any], None]] = field(default_factory=list)
    protection: Protection | None = None
    settings: dict[ContextVar[Any], Any] = field(default_factory=dict)
    """What enclosing blocks such as `np.errstate` have set, which Python that runs later must find set too."""

    def snapshot(self, value: Any) -> Form:
        return self.camera().snapshots([value])[0]

    def camera(self) -> Camera:
        return Camera(self, self.outside.owns, {})

    def will_write(self, place: Place) -> None:
        self.copies.check_change(self, place.owner)
        self.outside.will_write(place)
        self.journal.note(place)

    def write(self, place: Place, value: Any) -> None:
        self.will_write(place)
        place.set(value)
        self.hoisting.commit_holders(self, [place])

    def announce(self, function: FunctionType) -> None:
        """Guard the outer names that `function` reads, and journal those it writes."""
        code = function.__code__
        written = names_used(code, written=True).places(function)
        for place in (*names_used(code, written=False).places(function), *imported_places(function), *written):
            self.outside.read(place)
        for place in written:
            self.will_write(place)

    def run(self, block: Callable[..., Any], *args: Any) -> Any:
        self.blocks.append(block)
        try:
            if isinstance(block, FunctionType) and is_converted(block.__code__):
                self.announce(block)
            return block(*args)
        finally:
            self.blocks.pop()

    @contextmanager
    def having(self, **changes: Any) -> Iterator[None]:
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        try:
            yield
        finally:
            vars(self).update(before)

    @contextmanager
    def local(self, value: Any, name: str) -> Iterator[Place]:
        """A variable of an operator's own, which branches and loops merge like the user's."""
        place = Cell(CellType(value), name)
        with self.having(roots=[*self.roots, place]):
            yield place

    def prefer_unrolling(self, reason: str) -> None:
        """Give up on a graph loop that Python could run instead."""
        if self.speculation.rolling:
            raise refusal(reason, "Keep the loop's bounds and exits in Python.")
