"""Assembling the state of a new trace."""

from typing import Any

from graphlift.guards.draws import Draws
from graphlift.guards.history import History
from graphlift.guards.outside import Outside
from graphlift.operators.calls import apply
from graphlift.operators.conversion import converted_code_if_any
from graphlift.staging.context import Line
from graphlift.staging.journal import Journal
from graphlift.staging.speculation import Speculation
from graphlift.staging.state import State
from graphlift.staging.variables import Hoisting


def new_state(
    graph: Any,
    definition: Line,
    speculation: Speculation,
    *,
    history: History | None = None,
    draws: Draws | None = None,
    hoisting: Hoisting | None = None,
    is_portable: bool = True,
) -> State:
    journal = Journal()
    outside = Outside(graph, journal, speculation, history or History(), [] if draws is None else draws)
    outside.library.convert = converted_code_if_any
    hoisting = hoisting or Hoisting(is_allowed=True, will_run=False)
    return State(graph, definition, journal, outside, speculation, hoisting, apply, is_portable, graphs=[graph])
