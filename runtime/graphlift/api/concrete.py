"""A function with one signature."""

import inspect
from collections.abc import Sequence
from typing import Any, Self

import tensorflow as tf

from graphlift.api import scopes
from graphlift.api.definition import Definition, Options
from graphlift.api.dispatcher import Dispatcher
from graphlift.api.environments import environment
from graphlift.api.native import Imported, NativeView
from graphlift.api.signatures import rules_of
from graphlift.api.specs import by_name, components, flat_names, has_specs, is_savable
from graphlift.errors import ReleasedError, StagingError
from graphlift.inspection.tracebacks import hide_our_frames
from graphlift.libraries import Staging
from graphlift.staging.values import MISSING
from graphlift.tf_private import exporting as private
from graphlift.tracing.parameters import Arguments


def format_signature(name: str, named: Sequence[tuple[str, Any]], verbose: bool) -> str:
    parameters = [f"{parameter}={value!r}" for parameter, value in named]
    return (
        f"{name}(\n" + "".join(f"  {p},\n" for p in parameters) + ")" if verbose else f"{name}({', '.join(parameters)})"
    )


class ConcreteFunction(Staging, private.NativeConcrete):  # type: ignore[misc]
    """Takes only arguments that fit its specs. It shares its function's traces, and so sees changed globals.

    `graph`, `inputs`, `structured_outputs` and the rest are TensorFlow's own properties. They read a view that is
    built on first use, which a function that needs Python on every call does not have.
    """

    autograph_info__ = None

    def __init__(self, dispatcher: Dispatcher, instance: tuple[Any, ...], specs: Arguments) -> None:
        definition, parameters = dispatcher.definition, dispatcher.definition.parameters
        self.__name__, self._dispatcher, self._instance, self.specs = definition.name, dispatcher, instance, specs
        named = dict(list(zip(parameters.names, specs))[len(instance) :])
        self._signature = definition.signature(rules_of(named) | dispatcher.declared)
        # An argument without tensors is fixed, so it may be left out.
        self._bind = parameters.binder(
            {
                name: parameters.defaults.get(name, MISSING) if has_specs(value) else value
                for name, value in named.items()
            }
        )
        bare = [p.replace(default=p.empty, annotation=p.empty) for p in parameters.signature.parameters.values()]
        self.__signature__ = inspect.Signature([p for p in bare if p.name in named])
        savable: Any = {name: value for name, value in named.items() if is_savable(value)}
        self._visible = inspect.BoundArguments(inspect.Signature([p for p in bare if p.name in savable]), savable)
        self._view: NativeView | None = None
        self._is_closed = False
        dispatcher.dependants.add(self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            where = environment()
            if self._is_closed:
                self._refuse()
            if where.is_saving and not args and kwargs.keys() == set(flat_names(self._visible)):
                # A serving signature calls with one keyword for each dense input, and wants only tensors back.
                return self.native()(**kwargs)
            return where.call(self._dispatcher, self._bind(*self._instance, *args, **kwargs), self._signature)
        except BaseException as error:
            hide_our_frames(error)
            raise

    inline = __call__

    @property
    def python_function(self) -> Any:
        if self._is_closed:
            self._refuse()
        function = self._dispatcher.definition.function
        return function.__get__(*self._instance) if self._instance else function

    def _refuse(self) -> None:
        raise ReleasedError(f"this concrete function of {self.__name__}() was closed, by `close()` or with its scope")

    def native(self) -> Any:
        """TensorFlow's kind of concrete function, for the Python state as it is now."""
        if self._is_closed:
            self._refuse()
        if self._view is None or not self._view.is_current():
            self._view = NativeView(self._dispatcher, self.specs, self._visible)
        return self._view.function

    def __getattr__(self, name: str) -> Any:
        if name not in private.CONCRETE_STATE:
            raise AttributeError(f"'ConcreteFunction' object has no attribute {name!r}")
        return getattr(self.native(), name)

    @property
    def structured_input_signature(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._visible.args, self._visible.kwargs

    def freeze(self) -> "ConcreteFunction":
        """A copy with the variables' current values as constants."""
        native = self.native()
        graph = native.graph.as_graph_def()
        nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
        writers = "Assign", "ResourceApply", "ResourceScatter", "ResourceSparseApply", "ResourceStridedSliceAssign"
        if writer := next((node.op for node in nodes if node.op.startswith(writers)), None):
            problem = f"{self.__name__}() writes a variable ({writer}), so its variables cannot become constants"
            raise StagingError(self._dispatcher.definition.line.explain(problem, "Freeze a function that only reads."))
        frozen, result = private.with_constants(native), native.structured_outputs

        def call(bound: inspect.BoundArguments) -> Any:
            outputs = iter(private.call_flat(frozen, components([value for _, value in by_name(bound)])))
            return tf.nest.map_structure(lambda x: x if x is None else next(outputs), result, expand_composites=True)

        imported = Imported(self.__name__, self._visible.signature, call, frozen)
        return from_graph(imported, tuple(self._visible.arguments.values()))

    def pretty_printed_signature(self, verbose: bool = True) -> str:
        named = list(zip(self.__signature__.parameters, self.specs[len(self._instance) :]))
        return format_signature(self.__name__, named, verbose)

    def __repr__(self) -> str:
        return f"<graphlift.ConcreteFunction {self.pretty_printed_signature(verbose=False)}>"

    __str__ = __repr__

    def close(self) -> None:
        """Release this signature. The traces go too, unless they are shared with a `Function`."""
        was_open, self._is_closed, self._view = not self._is_closed, True, None
        if was_open and isinstance(self._dispatcher.definition.function, Imported):
            self._dispatcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def from_graph(imported: Imported, specs: Arguments) -> ConcreteFunction:
    made = ConcreteFunction(Dispatcher(Definition(imported, Options())), (), specs)
    scopes.adopt([made])
    return made
