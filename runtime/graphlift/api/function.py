"""`graphlift.function`, and the functions and bound methods that it gives."""

import copy
import functools
import inspect
import sys
import types
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self, overload

import numpy as np
import tensorflow as tf

from graphlift.api import scopes
from graphlift.api.concrete import ConcreteFunction, format_signature
from graphlift.api.definition import Definition, Options
from graphlift.api.dispatcher import Dispatcher
from graphlift.api.environments import EAGER, Graph, environment
from graphlift.api.specs import is_savable, placeholders, spec_of
from graphlift.errors import SignatureError
from graphlift.inspection.report import Explanation, report_of
from graphlift.inspection.tracebacks import hide_our_frames
from graphlift.libraries import Staging
from graphlift.staging.structures import map_leaves
from graphlift.tf_private import exporting as private
from graphlift.tf_private.tracing import FuncGraph
from graphlift.tracing.parameters import Arguments, signature_of


class Function(Staging, private.NativeFunction):  # type: ignore[misc]
    """A Python function that runs as graphs. It derives from TensorFlow's class only to be recognised by it."""

    autograph_info__ = None  # Tells AutoGraph to call it as it is.
    _jit_compile = None
    _instance: tuple[Any, ...] = ()

    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        definition = self._definition = Definition(function, options)
        is_plain = isinstance(function, types.FunctionType)
        functools.update_wrapper(self, function, updated=["__dict__"] if is_plain else [])
        self.__name__, self.__qualname__ = definition.name, definition.qualified_name
        self.__signature__ = signature_of(function, follow_wrapped=True)
        self._dispatcher = Dispatcher(definition)
        self._methods: dict[Any, dict[str, Any]] = {}
        """The attributes that the bound methods of one instance share, by the instance's id."""
        self._on_replicas: dict[Any, Function] = {}
        scopes.adopt([self])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        dispatcher = self._dispatcher
        try:
            return environment().call(
                dispatcher, dispatcher.bind(*self._instance + args, **kwargs), dispatcher.signature
            )
        except BaseException as error:
            hide_our_frames(error)
            raise

    inline = __call__

    def __get__(self, instance: Any, owner: Any = None) -> "Function":
        if instance is None:
            return self
        attributes = self._methods.get(id(instance)) or self._attributes_for(instance)
        if attributes is None:
            return self
        method = object.__new__(Method)
        method.__dict__, method._instance = attributes, (instance,)
        return method

    def _attributes_for(self, instance: Any) -> dict[str, Any] | None:
        """None if the callable is one that Python does not bind, such as a partial or a model."""
        function, methods = self._definition.function, self._methods
        if not hasattr(type(function), "__get__") or isinstance(
            function, types.MethodType | Method | functools.partial
        ):
            return None
        # Instances that are values, or whose end cannot be noticed, share traces by class.
        is_shared = not type(instance).__weakrefoffset__ or isinstance(instance, tf.__internal__.CompositeTensor)
        key = type(instance) if is_shared else id(instance)
        if key not in methods:
            own = {
                "__func__": self,
                "__signature__": signature_of(types.MethodType(function, instance), follow_wrapped=True),
                "_dispatcher": Dispatcher(self._definition, is_method=True),
                "_methods": {},
                "_on_replicas": {},
                "_watch": None if is_shared else weakref.ref(instance, lambda _: methods.pop(key, None)),
            }
            methods.setdefault(key, {k: v for k, v in vars(self).items() if not k.startswith("_self_")} | own)
        return methods[key]

    @property
    def python_function(self) -> Any:
        """The undecorated function. Other traces guard on it, so they too notice `close()`."""
        self._dispatcher.check_open()
        function = self._definition.function
        return function.__get__(*self._instance) if self._instance else function

    @property
    def name(self) -> str:
        """Keras names scopes after it, so it has to be a valid name for an operation."""
        return self._definition.graph_name

    @property
    def input_signature(self) -> tuple[Any, ...] | None:
        """The specs that were given, or those of annotations that settle every required parameter."""
        if (given := self._definition.options.input_signature) is not None:
            return tuple(given)
        specs, declared = [], self._dispatcher.declared
        for parameter in self.__signature__.parameters.values():
            rule = declared.get(parameter.name)
            if parameter.default is parameter.empty:
                if rule is None or len(rule.dtypes) > 1 or parameter.kind is parameter.KEYWORD_ONLY:
                    return None
                specs.append(rule.spec())
        return tuple(specs) or None

    def _dispatchers(self) -> list[Dispatcher]:
        others = (function._dispatcher for function in self._on_replicas.values())
        return [self._dispatcher, *others, *(attributes["_dispatcher"] for attributes in list(self._methods.values()))]

    @property
    def variables(self) -> list[tf.Variable]:
        """The variables that first calls created, for as long as something else keeps them."""
        return [variable for dispatcher in self._dispatchers() for variable in dispatcher.variables]

    def experimental_get_tracing_count(self) -> int:
        return sum(dispatcher.history.traces for dispatcher in self._dispatchers())

    def explain(self) -> Explanation:
        """Why each trace was made, and how it runs."""
        return report_of(self._definition.qualified_name, self._dispatchers())

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """Trace for these specs, tensors and Python values. Declared parameters may be left out."""
        dispatcher, where = self._dispatcher, environment()
        try:
            specs = self._specs(args, kwargs)
            where.prepare(dispatcher, placeholders(specs))
        except BaseException as error:
            hide_our_frames(error)
            raise
        return ConcreteFunction(dispatcher, self._instance, specs)

    def _specs(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
        parameters, signature = self._definition.parameters, self._dispatcher.signature
        given = parameters.signature.bind_partial(*self._instance, *args, **kwargs).arguments
        declared = parameters.signature.bind_partial(*self._instance, *self.input_signature or ()).arguments
        bound = inspect.BoundArguments(parameters.signature, declared | given)
        bound.apply_defaults()
        arguments = parameters.bind(*bound.args, **bound.kwargs)
        if signature:
            with FuncGraph("signature").as_default() as graph:
                # Arrays are left for the signature to convert.
                general = map_leaves(lambda leaf: leaf if isinstance(leaf, np.ndarray) else spec_of(leaf), arguments)
                conformed = signature.apply(placeholders(general, graph), Graph().to_tensor)
            arguments, _ = signature.generalise(conformed)
        specs = dict(zip(parameters.names, map_leaves(spec_of, arguments)))
        if self._definition.options.input_signature is not None:
            specs |= declared
        return *self._instance, *(_named(spec, name) for name, spec in list(specs.items())[len(self._instance) :])

    def pretty_printed_concrete_signatures(self, verbose: bool = True) -> str:
        names, skip = self._definition.parameters.names, len(self._instance)
        texts = (
            format_signature(self.name, list(zip(names, specs))[skip:], verbose) for specs in self._dispatcher.seen
        )
        return ("\n\n" if verbose else "\n").join(texts)

    def experimental_get_compiler_ir(self, /, *args: Any, **kwargs: Any) -> Callable[..., Any]:
        """A function from a stage, such as "hlo" or "optimized_hlo", to what XLA makes of this call."""
        dispatcher = self._dispatcher
        arguments = map_leaves(_example, dispatcher.bind(*self._instance, *args, **kwargs))
        if dispatcher.signature:
            arguments = dispatcher.signature.apply(arguments, EAGER.to_tensor)
        trace, inputs, _ = EAGER.prepare(dispatcher, arguments, dispatcher.signature)
        return functools.partial(trace.executable.compiler_ir, inputs)

    def close(self) -> None:
        """Release the traces, graphs and registered functions. Results and variables stay valid."""
        self._definition.is_closed |= not self._instance
        for dispatcher in self._dispatchers():
            dispatcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<graphlift.Function {self._definition.qualified_name}>"

    def __reduce__(self) -> Any:
        """By name if it can be imported, as a function is. Otherwise a copy starts with no traces."""
        module: Any = sys.modules.get(self.__module__)
        if (
            functools.reduce(lambda owner, name: getattr(owner, name, None), self.__qualname__.split("."), module)
            is self
        ):
            return self.__qualname__
        return Function, (self._definition.function, self._definition.options)

    # What SavedModel and tf.distribute ask of a function.

    _get_concrete_function_garbage_collected = get_concrete_function

    @property
    def function_spec(self) -> Any:
        return private.function_spec(self.python_function, self.input_signature)

    @property
    def function_type(self) -> Any:
        return self.function_spec.function_type

    def concrete_functions(self) -> list[ConcreteFunction]:
        """One for the declared signature, or else one for each traced signature that a SavedModel can store."""
        if self.input_signature is not None:
            return [self.get_concrete_function()]
        skip, unbind = len(self._instance), self._definition.parameters.unbind
        calls = [(args[skip:], kwargs) for args, kwargs in map(unbind, self._dispatcher.seen)]
        return [self.get_concrete_function(*args, **kwargs) for args, kwargs in filter(is_savable, calls)]

    def _list_all_concrete_functions_for_serialization(self) -> list[Any]:
        return [concrete.native() for concrete in self.concrete_functions()]

    _list_all_concrete_functions = _list_all_concrete_functions_for_serialization

    def _clone(self, python_function: Any) -> Callable[..., Any]:
        """What an eager `strategy.run(self)` calls. It is cached until `self` dies, so it holds `self` weakly."""
        strategy, reference = tf.distribute.get_strategy(), weakref.ref(self)
        if strategy not in self._on_replicas:
            self._on_replicas[strategy] = Function(strategy.run, Options(debug=self._dispatcher.debug))
        run = self._on_replicas[strategy]
        if run._dispatcher.debug or tf.config.functions_run_eagerly():
            return python_function  # type: ignore[no-any-return]
        return lambda *args, **kwargs: run(reference(), args, kwargs)


class Method(Function):
    """A function bound to an instance. Each access makes one, so only these hold the instance, as in Python."""

    __slots__ = ("_instance",)

    def __get__(self, instance: Any, owner: Any = None) -> Function:
        return self

    @property
    def __self__(self) -> Any:
        return self._instance[0]

    @property
    def __wrapped__(self) -> Any:
        return self.python_function

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Method) and other._dispatcher is self._dispatcher and other.__self__ is self.__self__

    def __hash__(self) -> int:
        return id(self._dispatcher)

    def __reduce__(self) -> Any:
        return getattr, (self.__self__, self.__name__)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.__func__.__get__(copy.deepcopy(self.__self__, memo))


def _named(spec: Any, name: str) -> Any:
    return tf.TensorSpec(spec.shape, spec.dtype, spec.name or name) if isinstance(spec, tf.TensorSpec) else spec


def _example(leaf: Any) -> Any:
    if isinstance(leaf, tf.TensorSpec) and not leaf.shape.is_fully_defined():
        raise SignatureError(f"XLA compiles for known shapes only, and {leaf} has an open one")
    return tf.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, tf.TensorSpec) else leaf


@overload
def function(fn: Callable[..., Any], **options: Any) -> Function: ...
@overload
def function(fn: None = None, **options: Any) -> Callable[[Callable[..., Any]], Function]: ...
def function(
    fn: Any = None,
    *,
    input_signature: Sequence[Any] | None = None,
    jit_compile: bool | None = None,
    reduce_retracing: bool = False,
    autograph: bool = True,
    debug: bool = False,
    **experimental: Any,
) -> Any:
    """Make `fn` run as a graph, and do on every call what it does in eager TensorFlow.

    `autograph` and `tf.function`'s `experimental_` options are accepted and change nothing. See docs/api.md.
    """
    for name in experimental.keys() - _IGNORED_OPTIONS:
        raise TypeError(f"function() got an unexpected keyword argument {name!r}")
    options = Options(input_signature, jit_compile, reduce_retracing, debug)

    def decorate(fn: Any) -> Any:
        return type(fn)(decorate(fn.__func__)) if isinstance(fn, staticmethod | classmethod) else Function(fn, options)

    return decorate if fn is None else decorate(fn)


_IGNORED_OPTIONS = {
    f"experimental_{name}"
    for name in "implements attributes autograph_options relax_shapes compile follow_type_hints".split()
}
