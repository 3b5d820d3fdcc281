"""The operations that may run under XLA, each with what it takes to keep eager's meaning.

A row copies its operation, adds a check to it, or rewrites it. A call whose check fails runs again on the plain
tier. An operation with no row is never compiled.
"""

from graphlift.execution.operations import arithmetic, draws, extremes, indexing, matrices, networks, pooling, unchanged
from graphlift.execution.operations.failures import can_fail
from graphlift.execution.operations.rows import Require, Rule, Uncompilable, copy_op

__all__ = ["RULES", "Require", "Rule", "Uncompilable", "can_fail", "copy_op"]

RULES: dict[str, Rule] = {
    **unchanged.ROWS,
    **arithmetic.ROWS,
    **extremes.ROWS,
    **indexing.ROWS,
    **networks.ROWS,
    **pooling.ROWS,
    **matrices.ROWS,
    **draws.ROWS,
}
