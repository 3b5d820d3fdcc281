"""Rewrites Python functions so that their control flow, calls and accesses go through operators.

Follow a conversion through `source` (find and verify the definition), `passes` (rewrite it), `scaffold`
(compile it) and `linking` (finish the code object). The package imports only the standard library.
"""

from graphlift_transpiler.code_objects import convert_code, function_source
from graphlift_transpiler.linking import is_converted
from graphlift_transpiler.pipeline import converted_source, operators_alias, source_after_each_pass
from graphlift_transpiler.source import SourceUnavailable, remember_source

__all__ = [
    "SourceUnavailable",
    "convert_code",
    "converted_source",
    "function_source",
    "is_converted",
    "operators_alias",
    "remember_source",
    "source_after_each_pass",
]
