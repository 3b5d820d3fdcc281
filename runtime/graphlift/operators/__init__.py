"""What converted code calls, as `gl`. Outside a trace every operator does what plain Python does."""

from graphlift.operators import overloads, patterns
from graphlift.operators.access import at, bound, call, format, merge, mod, spread, unpack, update, updating, use
from graphlift.operators.blocks import assert_, if_, run
from graphlift.operators.comprehensions import dict_comp, generator, list_comp, set_comp
from graphlift.operators.generators import iterate, python_bool, yield_, yield_from
from graphlift.operators.handlers import try_, with_
from graphlift.operators.logic import and_, both, compare, either, if_exp, in_, is_, is_not, not_, not_in, or_
from graphlift.operators.loops import for_, while_
from graphlift.operators.patterns import *  # noqa: F403
from graphlift.staging.exits import Break, Continue, Return

__all__ = [
    "Break",
    "Continue",
    "Return",
    "run",
    "if_",
    "while_",
    "for_",
    "try_",
    "with_",
    "assert_",
    "if_exp",
    "and_",
    "or_",
    "not_",
    "both",
    "either",
    "compare",
    "is_",
    "is_not",
    "in_",
    "not_in",
    "at",
    "updating",
    "update",
    "call",
    "use",
    "bound",
    "spread",
    "merge",
    "unpack",
    "mod",
    "format",
    "list_comp",
    "set_comp",
    "dict_comp",
    "generator",
    "yield_",
    "yield_from",
    "iterate",
    "python_bool",
    "overloads",
]
__all__ += patterns.__all__
