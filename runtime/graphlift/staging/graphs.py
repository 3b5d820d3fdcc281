"""The graphs that a trace builds, and what happens to each operation on its way into one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from graphlift.staging import randomness
from graphlift.staging.context import Line, user_line
from graphlift.staging.ordering import Role, may_fail, order, role_of
from graphlift.staging.powers import as_product
from graphlift.staging.tracebacks import Frame, operation_prefix, user_traceback
from graphlift.tf_private import tracing as private
from graphlift.tf_private.gradients import with_described_lists, with_own_captures, wrap_gradient

if TYPE_CHECKING:
    from graphlift.staging.state import State


class Traced(private.Watched):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.lines: dict[str, Line] = {}
        """The user's line for each operation, by name."""
        self.frames: dict[str, list[Frame]] = {}
        """The user's calls that led to each operation that may fail, by name."""
        self.fillers: set[str] = set()
        """The operations whose values only fill a slot and are never read."""
        self.fallible: dict[Any, bool] = {}
        self.roles: dict[Any, Role] = {}


class FunctionGraph(Traced, private.FuncGraph):  # type: ignore[misc]
    pass


class BranchGraph(Traced, private.BranchGraph):  # type: ignore[misc]
    pass


class BodyGraph(Traced, private.BodyGraph):  # type: ignore[misc]
    pass


class TestGraph(Traced, private.TestGraph):  # type: ignore[misc]
    pass


class InvalidOperation(tf.errors.InvalidArgumentError, ValueError):  # type: ignore[misc]
    """A graph finds mismatched shapes early, with a ValueError that libraries expect. Eager's kernels don't."""

    def __init__(self, message: str) -> None:
        super().__init__(None, None, message)


@contextmanager
def building(state: "State", graph: Any) -> Iterator[None]:
    def watch(graph: Any, create: Callable[[str], Any], op_type: str, inputs: Sequence[Any], attrs: Any) -> Any:
        if op_type in randomness.STATELESS and not state.is_portable:
            return private.Substitute(randomness.draw(state, op_type, inputs, attrs), inputs, attrs)
        if op_type == "Pow" and (product := as_product(*inputs)) is not None:
            return private.Substitute(product, inputs, attrs)
        if fallible := may_fail(op_type, inputs):
            state.failures.checkpoint(state)
        try:
            op = create("" if op_type == "Placeholder" else operation_prefix())
        except ValueError as error:
            raise InvalidOperation(str(error)) from None
        if op_type == "IdentityN" and isinstance(graph, BranchGraph | BodyGraph):
            wrap_gradient(op, with_own_captures)
        elif op_type.endswith(("If", "While")) and any(tensor.dtype == tf.variant for tensor in inputs):
            wrap_gradient(op, with_described_lists)
        graph.lines[op.name] = user_line()
        if fallible:
            graph.frames[op.name] = user_traceback()
        graph.fallible[op] = fallible
        state.operations += 1
        return op

    graph.watcher = watch
    try:
        with private.building(graph):
            yield
            # An If or While learns its graphs just after it is made, so roles are found here.
            roles = ((op, role_of(op, fallible)) for op, fallible in graph.fallible.items())
            graph.roles = {op: role for op, role in roles if role}
            order(graph.roles)
    finally:
        graph.watcher = None
