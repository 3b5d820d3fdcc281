"""A function's parameters, and binding a call to them."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

Arguments = tuple[Any, ...]
"""One value for each parameter. `*args` is one tuple, and `**kwargs` one dict."""


class Parameters:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self.signature = inspect.signature(function, follow_wrapped=False)
        self.names = list(self.signature.parameters)
        self.bind = self._binder(name)

    def _binder(self, name: str) -> Callable[..., Arguments]:
        """Python binds a call in C, twenty times as fast as `Signature.bind`, and with its own errors."""
        parameters = self.signature.parameters.values()
        defaults = [parameter.default for parameter in parameters]
        bare = [
            parameter.replace(
                annotation=parameter.empty, default=parameter.empty if default is parameter.empty else None
            )
            for parameter, default in zip(parameters, defaults)
        ]
        header = str(inspect.Signature(bare))[1:-1]
        bind = eval(f"lambda {header}: ({''.join(f'{name}, ' for name in self.names)})", {})
        given = [parameter for parameter in parameters if parameter.default is not parameter.empty]
        bind.__defaults__ = tuple(p.default for p in given if p.kind is not p.KEYWORD_ONLY)
        bind.__kwdefaults__ = {p.name: p.default for p in given if p.kind is p.KEYWORD_ONLY}
        bind.__qualname__ = name
        return bind  # type: ignore[no-any-return]

    def unbind(self, arguments: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        bound = inspect.BoundArguments(self.signature, dict(zip(self.names, arguments)))  # type: ignore[arg-type]
        return bound.args, bound.kwargs
