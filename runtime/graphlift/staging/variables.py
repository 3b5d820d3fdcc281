"""Hoisting the creation of variables out of the graph and into the first call."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from graphlift.errors import VariableCreationError
from graphlift.libraries import builds_graphs
from graphlift.staging.context import entered, local, refusal
from graphlift.staging.journal import Writes
from graphlift.staging.ordering import Role, role_of
from graphlift.staging.places import Place
from graphlift.staging.structures import leaves
from graphlift.staging.values import Host, Staged, is_dynamic
from graphlift.tf_private import tracing as private
from graphlift.tf_private.keras_state import is_making_keras_seed

if TYPE_CHECKING:
    from graphlift.staging.state import State


class NeedsGraph(Exception):
    pass


class Hoisting:
    def __init__(self, is_allowed: bool, will_run: bool) -> None:
        self.is_allowed, self._will_run = is_allowed, will_run
        self.made = 0
        self.variables: list[tf.Variable] = []
        self.pending: list[tf.Variable] = []
        """The variables that get their first value from the graph."""
        self._committed: Writes = {}

    def claim(self, state: "State", what: str) -> None:
        """Something that outlives the call is about to be made."""
        if not self.is_allowed:
            raise refusal(
                f"this line creates a {what}, and only the first call of a function may do that",
                "Create it outside the function, or keep it and create it once: `if self.v is None: self.v = ...`.",
                VariableCreationError,
            )
        state.prefer_unrolling(f"a {what} is created in this loop")
        self.made += 1

    def create(self, next_creator: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
        state = local.state
        if state is None:
            return next_creator(**options)
        if is_making_keras_seed():
            with tf.init_scope(), entered(None):
                return next_creator(**options)
        self.claim(state, "variable")
        value = options["initial_value"]
        try:
            with tf.init_scope():
                value = value() if callable(value) else value
        except (TypeError, private.InaccessibleTensorError):
            value = value()  # It reads the graph's tensors.
        if any(is_dynamic(leaf) or isinstance(leaf, Host) for leaf in leaves(value)):
            value = state.apply(tf.convert_to_tensor, value, options.get("dtype"))
        try:
            with tf.init_scope(), entered(None), private.stop_recording():
                variable = next_creator(**options | {"initial_value": evaluate_now(state, value, {})})
        except NeedsGraph:
            variable = self._initialised_by_graph(state, value, options)
        self.variables.append(variable)
        return variable

    def _initialised_by_graph(self, state: "State", value: tf.Tensor, options: dict[str, Any]) -> tf.Variable:
        if state.loops or not self._will_run or not value.shape.is_fully_defined():
            raise refusal(
                "this variable's initial value is not known until the graph runs, or changes in a tensor loop",
                "Give it a fixed initial value, such as zeros, and `assign` the computed one.",
                VariableCreationError,
            )
        shape = value.shape if options.get("shape") is None else options["shape"]
        variable = private.UninitializedVariable(**options | {"shape": shape, "dtype": value.dtype})
        variable.assign(value, read_value=False)
        self.pending.append(variable)
        return variable

    def commit_holders(self, state: "State", places: Iterable[Place]) -> None:
        """A new variable stays where it was stored, whichever branch the graph takes."""
        if self.variables:
            made = set(map(id, self.variables))
            for place in places:
                if any(id(getattr(leaf, "_value", leaf)) in made for leaf in leaves(place.get()) if _is_library(leaf)):
                    self.commit(state, [place])

    def commit(self, state: "State", places: Iterable[Place]) -> None:
        """Keep the writes that set variables up, such as `self.built = True`, through every undo."""
        for place in dict.fromkeys(places):
            if state.outside.owns(place.owner) and not state.snapshot(place.get()).slots():
                if not any(isinstance(leaf, Staged) for leaf in leaves(place.get())):
                    self._committed.setdefault(place, state.journal.original(place))
                    state.journal.commit(place)
                    state.outside.commit(place)

    def discard_unfinished(self) -> bool:
        """Take back the set-up if a variable never got its value. Says whether it did."""
        if all(variable.is_initialized() for variable in self.pending):
            return False
        for place, value in self._committed.items():
            place.set(value)
        self.variables.clear()
        return True


def _is_library(value: Any) -> bool:
    return builds_graphs(type(value))


def evaluate_now(state: "State", value: Any, known: dict[Any, Any]) -> Any:
    """What a tensor will be on this call, where running its operations early changes nothing."""
    if not isinstance(value, private.SymbolicTensor):
        return value
    op = value.op
    if op.type == "Placeholder":
        captured = (outer for outer, inner in op.graph.captures if inner is value)
        source = next(captured, state.outside.argument_for(value))
        if source is None or (source is value):
            raise NeedsGraph
        return evaluate_now(state, source, known)
    if op not in known:
        if private.subgraphs(op) or not tf.executing_eagerly() and op.type != "Const":
            raise NeedsGraph
        if private.is_stateful(op) and (op.type != "ReadVariableOp" or has_written(state)):
            raise NeedsGraph
        inputs = [evaluate_now(state, tensor, known) for tensor in op.inputs]
        try:
            known[op] = [tf.get_static_value(value)] if op.type == "Const" else private.run_eagerly(op, inputs)
        except (tf.errors.OpError, TypeError, ValueError):
            raise NeedsGraph from None
    return tf.convert_to_tensor(known[op][value.value_index], value.dtype)


def has_written(state: "State") -> bool:
    """Whether the graph so far has an effect, or a check that could end the call."""
    roles = (role_of(op, False) for graph in state.graphs for op in getattr(graph, "fallible", ()))
    return any(role in (Role.WRITER, Role.BARRIER) for role in roles)
