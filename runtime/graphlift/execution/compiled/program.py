"""A translation that is registered with TensorFlow, and can be called."""

import itertools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from graphlift.execution.buckets import Bucket, pad
from graphlift.execution.compiled.source import Source
from graphlift.execution.compiled.translation import Piece, Translation
from graphlift.tf_private import compiling
from graphlift.tf_private.compiling import HOST, ExecutionFailure, execute, from_numpy, shape_of, to_numpy
from graphlift.tf_private.running import device

# Given the inputs of a run that changed nothing, and its status or XLA's error, gives the results another way.
OnMiss = Callable[[list[Any], Any], Sequence[Any]]

# Up to this many elements, NumPy cuts off padding sooner than TensorFlow can dispatch a slice.
LARGEST_HOST_TRIM = 1 << 15


def whole(source: Source) -> Piece:
    return Piece(source.live_ops(source.graph), source.graph.inputs, source.outputs)


def spec_of(tensor: Any) -> Any:
    return compiling.variable_spec(tensor) if tensor.dtype == tf.resource else tf.TensorSpec(tensor.shape, tensor.dtype)


def register(owner: object, definitions: Sequence[Any]) -> Callable[[], Any]:
    """Register functions until `owner` is collected, or the result is called."""
    for definition in reversed(definitions):
        compiling.eager_context.add_function_def(definition)
    release = weakref.finalize(owner, _unregister, [definition.signature.name for definition in definitions])
    release.atexit = False
    return release


def _unregister(names: Sequence[str]) -> None:
    for name in names:
        compiling.eager_context.remove_function(name)


def _trim(tensor: Any, sizes: tuple[int, ...]) -> Any:
    if shape_of(tensor) == sizes:
        return tensor
    if math.prod(sizes) > LARGEST_HOST_TRIM:
        return tf.slice(tensor, [0] * len(sizes), sizes)
    return from_numpy(to_numpy(tensor)[tuple(map(slice, sizes))], HOST)


class Program:
    """XLA compiles it during its first run."""

    def __init__(self, translation: Translation, captures: Sequence[Any], on_miss: OnMiss, bucket: Bucket) -> None:
        signature = translation.definitions[0].signature
        self.calls = 0
        self.avoided, self.has_doubtful_kernel = translation.avoided, translation.has_doubtful_kernel
        self.close = register(self, translation.definitions)
        self._on_miss = on_miss
        self._handle = compiling.context_handle()
        self._name, self._count = signature.name, len(signature.output_arg)
        self._captures, self._taken = list(captures), translation.taken
        self._has_status, self._effects = translation.has_status, translation.effects
        ends = itertools.accumulate(translation.trimmed.values(), initial=1)
        # For each padded output, where its sizes are in the status.
        self._trimmed = [(i, slice(*span)) for i, span in zip(translation.trimmed, itertools.pairwise(ends))]
        self._bucket, self._takes_all = bucket, all(translation.taken) and not bucket

    def _arguments(self, inputs: list[Any]) -> list[Any]:
        arguments = inputs + self._captures
        return list(itertools.compress(pad(self._bucket, arguments) if self._bucket else arguments, self._taken))

    def run(self, inputs: list[Any]) -> Sequence[Any]:
        self.calls += 1
        arguments = inputs + self._captures if self._takes_all else self._arguments(inputs)
        try:
            outputs = execute(self._handle, device(), self._name, arguments, None, self._count)
        except ExecutionFailure as error:
            cause: Any = error
        else:
            status: Any = memoryview(outputs.pop()) if self._has_status else (0,)
            if not (cause := status[0]):
                for i, sizes in self._trimmed:
                    outputs[i] = _trim(outputs[i], tuple(status[sizes]))
                return self._replay(outputs) if self._effects else outputs
        return self._on_miss(inputs, cause)

    def _replay(self, outputs: list[Any]) -> list[Any]:
        count = len(outputs) - sum(n for _, n in self._effects)
        arguments = iter(outputs[count:])
        for callback, n in self._effects:
            callback(list(itertools.islice(arguments, n)))
        return outputs[:count]

    def compiler_ir(self, inputs: list[Any], stage: str) -> Any:
        text = compiling.eager_context.get_compiler_ir(
            device_name=tf.config.list_logical_devices("CPU")[0].name,
            platform_name=None,
            function_name=self._name,
            flat_args=self._arguments(inputs),
            captured_inputs=[],
            stage=stage,
        )
        return text if stage.endswith("serialized") else text.decode()
