"""A function's parameters, and binding a call to them."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Arguments = tuple[Any, ...]
"""One value for each parameter. `*args` is one tuple, and `**kwargs` one dict."""

_ANYTHING = inspect.signature(lambda *args, **kwargs: None)


def signature_of(function: Callable[..., Any], follow_wrapped: bool) -> inspect.Signature:
    try:
        return inspect.signature(function, follow_wrapped=follow_wrapped)
    except ValueError:  # Some builtins do not say.
        return _ANYTHING


class Parameters:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.signature = signature_of(function, follow_wrapped=False)
        self.names = list(self.signature.parameters)
        self.defaults = {p.name: p.default for p in self.signature.parameters.values() if p.default is not p.empty}
        self._name = name
        self.bind = self.binder(self.defaults)

    def binder(self, defaults: Mapping[str, Any]) -> Callable[..., Arguments]:
        """Python binds a call in C, twenty times as fast as `Signature.bind`, and with its own errors."""
        parameters = self.signature.parameters.values()
        bare = inspect.Signature([p.replace(annotation=p.empty, default=p.empty) for p in parameters])
        bind = eval(f"lambda {str(bare)[1:-1]}: ({''.join(f'{name}, ' for name in self.names)})", {})
        given = [p for p in parameters if p.name in defaults]
        bind.__defaults__ = tuple(defaults[p.name] for p in given if p.kind <= p.POSITIONAL_OR_KEYWORD)
        bind.__kwdefaults__ = {p.name: defaults[p.name] for p in given if p.kind is p.KEYWORD_ONLY}
        bind.__qualname__ = self._name
        return bind  # type: ignore[no-any-return]

    def unbind(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = inspect.BoundArguments(self.signature, dict(zip(self.names, arguments)))
        return bound.args, bound.kwargs
