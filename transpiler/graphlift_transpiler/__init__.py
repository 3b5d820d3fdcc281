"""Rewrites Python functions so that their control flow, calls and accesses go through operators.

Follow a conversion through `source` (find and verify the definition), `passes` (rewrite it), `scaffold`
(compile it) and `linking` (finish the code object). The package imports only the standard library.
"""

from graphlift_transpiler.code_objects import convert_code, function_source
from graphlift_transpiler.linking import is_converted
from graphlift_transpiler.outline import Entry, outline
from graphlift_transpiler.pipeline import convert_tree, operators_alias, trees_after_each_pass
from graphlift_transpiler.source import SourceUnavailable, remember_source

__all__ = [
    "Entry",
    "SourceUnavailable",
    "convert_code",
    "convert_tree",
    "function_source",
    "is_converted",
    "operators_alias",
    "outline",
    "remember_source",
    "trees_after_each_pass",
]
