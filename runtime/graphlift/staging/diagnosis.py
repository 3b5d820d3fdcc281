"""Telling the program's own exceptions from those that only staging causes."""

import dis
import re
import traceback

import tensorflow as tf
from graphlift_transpiler import is_converted

from graphlift.errors import GraphliftError, LimitError, StagingError, WrongGraphError
from graphlift.staging.context import Line, user_line
from graphlift.staging.graphs import InvalidOperation
from graphlift.staging.state import State
from graphlift.staging.tracebacks import user_traceback
from graphlift.tf_private.tracing import InaccessibleTensorError

_FOREIGN_TENSOR = re.compile("out of scope|different graph|same graph|is from a different")
_STAGED_VALUE = re.compile(
    r"Symbolic|symbolic|<staged |'(Host|Number|Deferred|Choice|Rows)'|"
    r"[Ee]ager (execution|mode)|executing eagerly|unknown rank|[Cc]annot infer|fully defined|Tensor\(\""
)
_MISMATCHED_DTYPES = re.compile("that does not match type|that don't all match|not in list of allowed values")


def _is_raise_statement(error: BaseException) -> bool:
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    code = last and last.tb_frame.f_code
    return bool(last and code and is_converted(code) and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS")


def _refusal(error: BaseException, kind: type[GraphliftError], problem: str, fix: str) -> GraphliftError:
    frames = user_traceback(error)
    line = Line(*frames[-1][:2]) if frames else user_line()
    return kind(line.explain(problem, fix)).with_traceback(error.__traceback__)


def vet(state: State, error: BaseException) -> BaseException:
    """The exception that eager code would raise here. Raises a refusal if there is none."""
    if isinstance(error, GraphliftError):
        raise error
    if any(error is known for known in state.vetted):
        return error
    if not _is_raise_statement(error):
        error = _from_library(state, error)
    state.vetted.append(error)
    return error


def _from_library(state: State, error: BaseException) -> BaseException:
    text = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, RecursionError):
        raise _refusal(error, LimitError, "the recursion here is too deep to trace", "Write it as a loop.") from None
    if isinstance(error, InaccessibleTensorError) or _FOREIGN_TENSOR.search(text):
        problem = "this line uses a tensor from another graph, or from a branch or loop that has ended"
        fix = "Pass the tensor as an argument or a result, not inside a closure or a library's object."
        raise _refusal(error, WrongGraphError, problem, fix) from error
    if isinstance(error, RuntimeError) and "during iteration" in text and state.key_orders.changes:
        problem = "a tensor decides whether this dict changes while a loop walks it"
        raise _refusal(error, StagingError, problem, "Walk a `list` of its keys.") from None
    is_kernel_error = isinstance(error, InvalidOperation) or _MISMATCHED_DTYPES.search(text)
    if (
        isinstance(error, tf.errors.OperatorNotAllowedInGraphError)
        or not is_kernel_error
        and _STAGED_VALUE.search(text)
    ):
        problem = f"a library needs a value or a size here that only the running graph knows ({text.splitlines()[0]})"
        raise _refusal(
            error, StagingError, problem, "Use the matching TensorFlow operation, or `tf.ensure_shape` for a size."
        ) from error
    if isinstance(error, TypeError | ValueError | AttributeError):
        state.prefer_unrolling(text)
        state.speculation.doubt(error)
    if is_kernel_error:
        error = tf.errors.InvalidArgumentError(None, None, str(error)).with_traceback(error.__traceback__)
    return error
