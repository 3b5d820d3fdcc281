"""Ordering failures against effects: what comes before a failure happens, and what comes after does not."""

from enum import Enum, auto
from typing import Any

from graphlift.execution.operations import can_fail
from graphlift.tf_private.tracing import is_stateful, run_after, subgraphs


class Role(Enum):
    """Neighbours with the same role may run in any order, except that barriers run alone."""

    FALLIBLE = auto()
    WRITER = auto()
    BARRIER = auto()


_READERS = frozenset(
    "ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp VarHandleOp "
    "LookupTableFindV2 LookupTableSizeV2".split()
)
_FALLIBLE_STRUCTURE = frozenset(
    "If StatelessIf While StatelessWhile Assert OptionalGetValue TensorListGetItem TensorListSetItem "
    "TensorListPopBack TensorListGather TensorListStack TensorListConcatV2".split()
)


def may_fail(op_type: str, inputs: Any) -> bool:
    return op_type in _FALLIBLE_STRUCTURE or can_fail(op_type, inputs)


def role_of(op: Any, fallible: bool) -> Role | None:
    if inner := subgraphs(op):
        roles = {role for graph in inner for role in getattr(graph, "roles", {op: Role.BARRIER}).values()}
        return Role.BARRIER if len(roles) > 1 else next(iter(roles), None)
    # Collectives wait for their peers, so putting two in a row would hang.
    if not is_stateful(op) or op.type in _READERS or op.type.startswith("Collective"):
        return Role.FALLIBLE if fallible else None
    has_resource = any(tensor.dtype.name == "resource" for tensor in op.inputs)
    return Role.WRITER if has_resource and not fallible else Role.BARRIER


def order(roles: dict[Any, Role]) -> None:
    """Make each run of operations with one role wait for the run before it."""
    earlier: list[Any] = []
    run: list[Any] = []
    run_role = None
    for op, role in roles.items():
        if role is not run_role or role is Role.BARRIER:
            earlier, run, run_role = run, [], role
        run_after(op, earlier)
        run.append(op)
