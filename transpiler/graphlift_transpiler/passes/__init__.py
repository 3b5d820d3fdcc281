"""The passes, in the order they run. Each takes a function and returns its new body."""

import ast
from collections.abc import Callable

from graphlift_transpiler.analysis.function import Function
from graphlift_transpiler.passes.comprehensions import lower_comprehensions
from graphlift_transpiler.passes.conditions import lower_conditions
from graphlift_transpiler.passes.expressions import route_expressions
from graphlift_transpiler.passes.fstrings import lower_fstrings
from graphlift_transpiler.passes.hoisting import hoist_thunks
from graphlift_transpiler.passes.matching import lower_matches
from graphlift_transpiler.passes.scopes import declare_variables
from graphlift_transpiler.passes.simplify import simplify
from graphlift_transpiler.passes.statements import lower_statements
from graphlift_transpiler.passes.unbound import check_unbound_reads
from graphlift_transpiler.passes.unpacking import lower_unpacking

PASSES: dict[str, Callable[[Function], list[ast.stmt]]] = {
    "simplify": simplify,
    "matching": lower_matches,
    "fstrings": lower_fstrings,
    "conditions": lower_conditions,
    "unbound": check_unbound_reads,
    "statements": lower_statements,
    "comprehensions": lower_comprehensions,
    "unpacking": lower_unpacking,
    "expressions": route_expressions,
    "hoisting": hoist_thunks,
    "scopes": declare_variables,
}
