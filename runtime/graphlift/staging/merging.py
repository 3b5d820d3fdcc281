"""Joining the two sides of a tensor condition into one If, and one ending."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import tensorflow as tf

from graphlift.staging import slots
from graphlift.staging.exits import Ending, Exit
from graphlift.staging.forms import Built, Form, join
from graphlift.staging.graphs import BranchGraph
from graphlift.staging.journal import Writes
from graphlift.staging.places import Place
from graphlift.staging.reachability import Reachable
from graphlift.staging.slots import FLAG, Leaf, Slot
from graphlift.staging.snapshots import Camera
from graphlift.staging.state import State
from graphlift.staging.tapes import on_idle_tapes
from graphlift.staging.unused import protect_within
from graphlift.tf_private import tracing as private


@dataclass
class Side:
    """A finished branch. `graph` is None when it holds no operations."""

    ending: Ending
    graph: Any = None
    writes: Writes = field(default_factory=dict)

    def as_default(self) -> Any:
        return self.graph.as_default() if self.graph else contextlib.nullcontext()

    def owns(self, leaf: Leaf) -> bool:
        return isinstance(leaf, private.SymbolicTensor) and leaf.graph is self.graph

    def leftovers(self, reachable: Reachable) -> Writes:
        """The writes to objects that the branch made itself, which need no undoing."""
        return {place: value for place, value in self.writes.items() if place.owner not in reachable}


@dataclass
class _Merged:
    """The exits of one kind: the forms of their value and places, and each side's leaves."""

    kind: Any
    places: list[Place]
    forms: list[Form]
    leaves: list[list[Leaf]]

    def slots(self) -> list[Slot]:
        return [FLAG, *(slot for form in self.forms for slot in form.slots())]

    def build(self, leaves: Iterator[Leaf]) -> Exit:
        built: Built = {}
        when = next(leaves)
        value, *contents = (form.build(leaves, built) for form in self.forms)
        return Exit(self.kind, value, dict(zip(self.places, contents)), when)


@on_idle_tapes
def merge(state: State, test: tf.Tensor, then: Side, orelse: Side, roots: Iterable[Any] = ()) -> Ending:
    sides, reachable = (then, orelse), Reachable(state, roots)
    kinds = dict.fromkeys(exit.kind for side in sides for exit in side.ending)
    merged = [_merge_kind(state, kind, sides, reachable) for kind in kinds]
    if len(merged) == 1:
        merged[0].leaves[0][0] = merged[0].leaves[1][0] = True
    rows = [row for part in merged for row in zip(part.slots(), *part.leaves)]
    leaves = iter(_choose(test, sides, rows))
    for side in sides:
        state.journal.apply(side.leftovers(reachable))
    return [part.build(leaves) for part in merged]


def _merge_kind(state: State, kind: Any, sides: Sequence[Side], reachable: Reachable) -> _Merged:
    exits = [next((exit for exit in side.ending if exit.kind == kind), None) for side in sides]
    written = dict.fromkeys(place for exit in exits if exit for place in exit.writes)
    places = [place for place in written if place.owner in reachable]
    snapshots: list[list[Form]] = []
    for side, exit in zip(sides, exits):
        with side.as_default():
            snapshots.append(snapshots_of(state, exit, places, reachable) if exit else [])
    # Joining a form with itself merges options that a `Choice` still holds apart.
    forms = list(map(join, snapshots[0] or snapshots[1], snapshots[1] or snapshots[0]))
    leaves = []
    for side, exit, taken in zip(sides, exits, snapshots):
        with side.as_default():
            filled = (form.fill(snapshot) for form, snapshot in zip(forms, taken)) if exit else map(Form.blank, forms)
            leaves.append([exit.when if exit else False, *(leaf for part in filled for leaf in part)])
    return _Merged(kind, places, forms, leaves)


def snapshots_of(state: State, exit: Exit, places: Iterable[Place], reachable: Reachable) -> list[Form]:
    """The snapshots of an exit's value and of what `places` hold there."""
    values = [exit.value, *(exit.writes[place] if place in exit.writes else place.get() for place in places)]
    return Camera(state, reachable.__contains__, exit.writes).snapshots(values)


def _choose(test: tf.Tensor, sides: Sequence[Side], rows: Sequence[tuple[Slot, Leaf, Leaf]]) -> list[Leaf]:
    """For each slot, the leaf of the side that runs. Only what must goes through the If."""

    def needs_if(slot: Slot, a: Leaf, b: Leaf) -> bool:
        if sides[0].owns(a) or sides[1].owns(b):
            return True
        return not (a is None or b is None or a is b or slots.is_cheap_to_select(slot))

    inside = {(slot.dtype, id(a), id(b)): (slot, a, b) for slot, a, b in rows if needs_if(slot, a, b)}
    chosen = {}
    if inside or any(side.graph and side.graph.control_outputs for side in sides):
        graphs = [side.graph or private.nested_graph(BranchGraph, "branch") for side in sides]
        for index, graph in enumerate(graphs, 1):
            with graph.as_default():
                private.seal(graph, [], [row[0].tensor(row[index]) for row in inside.values()])
            protect_within(graph)
        chosen = dict(zip(inside, private.build_if(test, *graphs)))
        for key, output in chosen.items():
            output.set_shape(inside[key][0].shape)
    for slot, a, b in rows:
        if (key := (slot.dtype, id(a), id(b))) not in chosen:
            chosen[key] = slots.select(test, slot, a, b)
    return [chosen[slot.dtype, id(a), id(b)] for slot, a, b in rows]


def fold(state: State, ending: Ending, roots: Iterable[Any] = ()) -> Ending:
    """The same ending with one exit of each kind."""
    folded: dict[Any, Exit] = {}
    for exit in ending:
        if other := folded.get(exit.kind):
            (both,) = merge(state, exit.when, Side([exit]), Side([other]), roots)
            exit = replace(both, when=tf.logical_or(exit.when, other.when))
        folded[exit.kind] = exit
    exits = list(folded.values())
    return [replace(exits[0], when=True)] if len(exits) == 1 else exits
