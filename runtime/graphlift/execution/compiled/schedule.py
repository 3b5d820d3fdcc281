"""Decides where each node of a dataflow graph runs.

A node goes into the innermost branch that holds all its users, and out of every loop that it does not
depend on. A branch whose arms are cheap is dissolved again: computing both and selecting is faster.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Sequence

from graphlift.execution.compiled.costs import cost
from graphlift.execution.compiled.dataflow import Dataflow, Loop, Node, Op, Tensor, in_order, operands, producer

# In nanoseconds. A real branch ends fusion, and copies what it returns.
DEAREST_SELECT = 400


@dataclasses.dataclass(eq=False)
class Region:
    """The whole program, a loop body, or an arm."""

    parent: Region | None = None
    loop: Loop | None = None
    nodes: list[Node] = dataclasses.field(default_factory=list)

    def outwards(self) -> Iterator[Region]:
        region: Region | None = self
        while region is not None:
            yield region
            region = region.parent


@dataclasses.dataclass(eq=False)
class Branch:
    """Selects on one test, and what only they need."""

    selects: list[Op] = dataclasses.field(default_factory=list)
    arms: tuple[Region, ...] = ()


def is_repeatable(op: Node) -> bool:
    """Constants are written into every function that uses them, where XLA can see their values."""
    if isinstance(op, Loop):
        return False
    return op.type == "Const" or (op.type in ("BroadcastTo", "Reshape") and is_repeatable(op.inputs[0].op))


class Schedule:
    def __init__(self, graph: Dataflow, outputs: Sequence[Tensor]) -> None:
        self.root = Region()
        self.bodies: dict[Loop, Region] = {}
        self._graph = graph
        self._branches: dict[Hashable, Branch] = {}
        for node in in_order(map(producer, outputs), lambda node: map(producer, operands(node))):
            if node in graph.branch_of:
                self._branches.setdefault(graph.branch_of[node], Branch()).selects.append(node)
        self._used_in: dict[Node, Region] = {}
        self._use(outputs, self.root)
        for node in reversed(in_order(self._nodes(outputs), self._earlier)):
            self._place(node)
        self._order(self.root)

    def _nodes(self, tensors: Sequence[Tensor]) -> list[Node]:
        nodes = (self._branches.get(self._graph.branch_of.get(node), node) for node in map(producer, tensors))
        return [n for n in nodes if isinstance(n, Branch | Loop) or not (n.type == "Placeholder" or is_repeatable(n))]

    def _earlier(self, node: Node) -> list[Node]:
        return self._nodes(
            [t for op in node.selects for t in op.inputs] if isinstance(node, Branch) else operands(node)
        )

    def _use(self, tensors: Sequence[Tensor], region: Region) -> None:
        for node in self._nodes(tensors):
            if (other := self._used_in.setdefault(node, region)) is not region:
                around = set(region.outwards())
                self._used_in[node] = next(outer for outer in other.outwards() if outer in around)

    def _place(self, node: Node) -> None:
        region = self._used_in[node]
        depends = self._graph.depends[node.selects[0] if isinstance(node, Branch) else node]
        for outer in list(region.outwards()):
            if outer.loop in depends:
                break
            if outer.loop is not None and outer.parent is not None:
                region = outer.parent
        region.nodes.append(node)
        if isinstance(node, Branch):
            node.arms = Region(region), Region(region)
            for position, place in enumerate((region, *node.arms)):
                self._use([op.inputs[position] for op in node.selects], place)
        elif isinstance(node, Loop):
            self.bodies[node] = Region(region, node)
            self._use(operands(node)[: -len(node.slots)], region)
            self._use([slot.next for slot in node.slots], self.bodies[node])
        else:
            self._use(node.inputs, region)

    def _order(self, region: Region) -> float:
        """Put a region's nodes in running order and dissolve its cheap branches. Returns its cost."""
        ordered: list[Node] = []
        total = 0.0
        for node in reversed(region.nodes):
            if isinstance(node, Branch):
                work = sum(map(self._order, node.arms))
                is_cheap = work + sum(map(cost, node.selects)) - 10 * len(node.selects) <= DEAREST_SELECT
                ordered += [*node.arms[0].nodes, *node.arms[1].nodes, *node.selects] if is_cheap else [node]
                total += work
            else:
                ordered.append(node)
                if isinstance(node, Loop):
                    self._order(self.bodies[node])
                total += cost(node) or (float("inf") if isinstance(node, Loop) else 0)
        region.nodes = ordered
        return total
