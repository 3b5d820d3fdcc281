"""Runs single operations eagerly and, through their rows, under XLA."""

import dataclasses
import enum

import numpy as np
import tensorflow as tf
from graphlift.execution.operations import RULES

TOLERANCES = {"bfloat16": 2e-2, "float16": 3e-3, "float32": 2e-5, "complex64": 2e-5}
# Eager gives these either zero, depending on an element's place in a vector or on the order of a sum.
EITHER_ZERO = """
    BiasAddGrad ClipByValue Erfinv Max Maximum MaxPoolGrad Min Minimum Relu Relu6 RsqrtGrad Sign Xdivy Xlog1py Xlogy
""".split()


class Outcome(enum.Enum):
    SAME = "the check holds, and the results are eager's"
    RAISES = "eager raises, and the check fails"
    DEFERS = "eager has a result that XLA would miss, and the check fails"


@dataclasses.dataclass
class Case:
    """A call of `tf.raw_ops`. The NumPy values among its arguments are only known at run time."""

    name: str
    arguments: dict
    outcome: Outcome = Outcome.SAME

    def __str__(self):
        return f"{self.name}({', '.join(f'{key}={_brief(value)}' for key, value in self.arguments.items())})"

    @property
    def inputs(self):
        return [leaf for leaf in tf.nest.flatten(self.arguments) if _is_input(leaf)]

    def call(self, convert):
        leaves = [convert(leaf) if _is_input(leaf) else leaf for leaf in tf.nest.flatten(self.arguments)]
        return tf.nest.flatten(getattr(tf.raw_ops, self.name)(**tf.nest.pack_sequence_as(self.arguments, leaves)))

    def eager(self):
        return [tensor.numpy() for tensor in self.call(tf.constant)]

    def traced(self):
        with tf.Graph().as_default():
            return self.call(lambda array: tf.raw_ops.Placeholder(dtype=array.dtype, shape=array.shape))[0].op

    def emit(self, tensors):
        """The results of the row, and whether all its checks hold."""
        op, checks = self.traced(), [tf.constant(True)]
        placeholders = [other for other in op.graph.get_operations() if other.type == "Placeholder"]
        given = dict(zip(placeholders, tensors))
        inputs = [given[t.op] if t.op in given else RULES["Const"](t.op, [], checks.append)[0] for t in op.inputs]
        results = RULES[op.type](op, inputs, checks.append)
        return results, tf.reduce_all(tf.stack(checks))


def _is_input(value):
    return isinstance(value, np.ndarray | np.generic)


def _brief(value):
    return f"{value.dtype}{list(value.shape)}" if _is_input(value) else repr(value)[:40]


def same(name, /, **arguments):
    return Case(name, arguments)


def raises(name, /, **arguments):
    return Case(name, arguments, Outcome.RAISES)


def defers(name, /, **arguments):
    return Case(name, arguments, Outcome.DEFERS)


def compiled(cases):
    """What each case gives, from one XLA program."""

    @tf.function(jit_compile=True, autograph=False)
    def program(inputs):
        return [case.emit(tensors) for case, tensors in zip(cases, inputs)]

    return program([[tf.constant(array) for array in case.inputs] for case in cases])


def fault(case, results, holds):
    """How the compiled outcome of a case departs from the expected one, or None."""
    try:
        wanted = case.eager()
    except tf.errors.OpError as error:
        if case.outcome is not Outcome.RAISES:
            return f"eager raises {error.message[:100]}"
        return "the check misses eager's error" if holds else None
    if case.outcome is not (Outcome.SAME if holds else Outcome.DEFERS):
        return f"eager returns, and the check {'holds' if holds else 'fails'}"
    if holds:
        differences = (_difference(case, a, b.numpy()) for a, b in zip(wanted, results, strict=True))
        return next(filter(None, differences), None)


def _difference(case, wanted, found):
    wanted, found = np.asarray(wanted), np.asarray(found)
    if (wanted.dtype, wanted.shape) != (found.dtype, found.shape):
        return f"eager gives {_brief(wanted)}, the row {_brief(found)}"
    if wanted.dtype.kind in "biu":
        agrees = wanted == found
    else:
        tolerance = TOLERANCES.get(wanted.dtype.name, 1e-11)
        wanted, found = (array.astype(complex if array.dtype.kind == "c" else float) for array in (wanted, found))
        with np.errstate(all="ignore"):
            agrees = np.isclose(found, wanted, tolerance, tolerance, equal_nan=True)
        if case.name not in EITHER_ZERO:
            agrees &= (wanted != 0) | (found != 0) | (np.signbit(wanted.real) == np.signbit(found.real))
    if agrees.all():
        return None
    operands = [array[~agrees][:6].tolist() for array in case.inputs if array.shape == wanted.shape]
    return f"at {operands} eager gives {wanted[~agrees][:6].tolist()}, the row {found[~agrees][:6].tolist()}"
