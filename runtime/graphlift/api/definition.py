"""What is fixed about a function when it is decorated."""

import inspect
import linecache
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from graphlift_transpiler import remember_source

from graphlift.api.annotations import rule_of
from graphlift.api.signatures import Signature, rules_of
from graphlift.errors import SignatureError
from graphlift.libraries import library_of
from graphlift.staging.context import Line
from graphlift.staging.structures import leaves
from graphlift.tracing.parameters import Parameters


@dataclass(frozen=True)
class Options:
    input_signature: Sequence[Any] | None = None
    jit_compile: bool | None = None
    reduce_retracing: bool = False
    debug: bool = False


class Definition:
    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        if not callable(function):
            raise TypeError(f"graphlift.function takes a callable, and {function!r} is not one")
        self.function, self.options = function, options
        inner = inspect.unwrap(getattr(function, "func", function))
        self.name: str = getattr(inner, "__name__", type(inner).__name__)
        self.qualified_name: str = getattr(inner, "__qualname__", self.name)
        self.graph_name = re.sub(r"\W+", "_", self.name, flags=re.ASCII).strip("_") or "function"
        code, namespace = getattr(inner, "__code__", None), getattr(inner, "__globals__", {})
        if code:
            remember_source(code, namespace)
        self.line = _line_of(code)
        self.parameters = Parameters(function, self.qualified_name)
        declared = self.parameters.signature.parameters.values()
        named = (p for p in declared if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        rules = ((p.name, rule_of(p.annotation, namespace)) for p in named)
        self._annotated = {name: rule for name, rule in rules if rule}
        self.is_closed = False

    def declared(self, is_method: bool) -> dict[str, Any]:
        """The rule for each parameter that `input_signature` or an annotation covers."""
        specs = self.options.input_signature
        if specs is None:
            return self._annotated
        if not isinstance(specs, list | tuple) or not all(isinstance(leaf, tf.TypeSpec) for leaf in leaves(specs)):
            raise SignatureError(f"input_signature must be a list of tf.TensorSpec or of nests of them, not {specs!r}")
        lead = [None] * (is_method or self.parameters.names[:1] in (["self"], ["cls"]))
        try:
            bound = self.parameters.signature.bind_partial(*lead, *specs)
        except TypeError:
            raise SignatureError(f"input_signature has more specs than {self.name}() has parameters") from None
        return self._annotated | {name: rules_of(spec) for name, spec in bound.arguments.items() if spec is not None}

    def signature(self, rules: dict[str, Any]) -> Signature | None:
        names = self.parameters.names
        return Signature(self.name, names, {names.index(name): rule for name, rule in rules.items()}) if rules else None


def _line_of(code: Any) -> Line:
    """Where the function is defined, or, if it has no source, where it is decorated."""
    if code and linecache.getline(code.co_filename, code.co_firstlineno):
        return Line(code.co_filename, code.co_firstlineno)
    frames = (frame for frame, _ in traceback.walk_stack(None))
    users = (frame for frame in frames if not library_of(frame.f_globals.get("__name__", "__main__")))
    return next((Line(frame.f_code.co_filename, frame.f_lineno) for frame in users), Line("<unknown>", 0))
