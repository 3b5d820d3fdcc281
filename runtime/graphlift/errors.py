"""The errors graphlift raises. Each has a failing example and its repair in docs/errors.md."""


class GraphliftError(Exception):
    """The base of every error that graphlift raises itself."""


class StagingError(GraphliftError, TypeError):
    """The program does something that a graph cannot express."""


class LimitError(GraphliftError, RuntimeError):
    """The program is past a stated limit on nesting, unrolling or recursion."""


class VariableCreationError(GraphliftError, ValueError):
    """A call after the first would create a variable."""


class SourceError(GraphliftError, OSError):
    """A function needs converting, and its source is missing or has changed."""


class SignatureError(GraphliftError, TypeError):
    """An argument does not fit the declared signature."""


class CompilationError(GraphliftError, ValueError):
    """`jit_compile=True` was asked of a function that XLA cannot run."""


class WrongGraphError(GraphliftError, TypeError):
    """A symbolic tensor was used outside the graph that it belongs to."""


class ReleasedError(GraphliftError, RuntimeError):
    """A function was used after it was closed."""
