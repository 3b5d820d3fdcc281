"""What TensorFlow's functions do eagerly. Their callbacks may print, raise and write as any Python may."""

from typing import Any

import tensorflow as tf


def cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: Any = None) -> Any:
    return true_fn() if pred else false_fn()


def case(pred_fn_pairs: Any, default: Any = None, exclusive: bool = False, strict: bool = False, name: Any = "") -> Any:
    pairs = list(pred_fn_pairs)
    holding = sum(int(pred) for pred, _ in pairs)
    if (exclusive and holding > 1) or (default is None and not holding):
        raise tf.errors.InvalidArgumentError(None, None, "the wrong number of the conditions of `tf.case` hold")
    result = next((branch for pred, branch in pairs if pred), default or pairs[-1][1])()
    return result[0] if not strict and isinstance(result, list | tuple) and len(result) == 1 else result


def switch_case(branch_index: Any, branch_fns: Any, default: Any = None, name: Any = "") -> Any:
    numbered = dict(enumerate(branch_fns)) if all(map(callable, branch_fns)) else dict(branch_fns)
    for index in range(len(numbered)):
        if branch_index == index:
            return numbered[index]()
    return (default or numbered[len(numbered) - 1])()


def while_loop(
    cond: Any,
    body: Any,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    maximum_iterations: Any = None,
    name: Any = None,
) -> Any:
    values = [value.read_value() if isinstance(value, tf.Variable) else value for value in loop_vars]
    kind, count = type(loop_vars), 0
    while cond(*values) and (maximum_iterations is None or count < maximum_iterations):
        result = body(*values)
        if isinstance(result, list | tuple):
            kind, values = type(result), list(result)
        else:
            values = [result]
        if len(values) != len(loop_vars):
            raise ValueError("the body of `tf.while_loop` changes the number of loop variables")
        count += maximum_iterations is not None
    results = [tf.nest.map_structure(_as_tensor, value) for value in values]
    return getattr(kind, "_make", kind)(results)


def _as_tensor(value: Any) -> Any:
    is_kept = isinstance(value, tf.TensorArray | tf.__internal__.CompositeTensor)
    return value if is_kept else tf.convert_to_tensor(value)


def global_norm(t_list: Any, name: Any = None) -> Any:
    return tf.sqrt(tf.reduce_sum([tf.reduce_sum(tf.square(t)) for t in t_list if t is not None]))


def clip_by_global_norm(t_list: Any, clip_norm: Any, use_norm: Any = None, name: Any = None) -> Any:
    norm = global_norm(t_list) if use_norm is None else use_norm
    # An infinite norm gives NaN.
    scale = clip_norm / tf.maximum(norm, clip_norm) + (norm - norm)
    return [None if t is None else t * scale for t in t_list], norm


def join(inputs: Any, separator: str = "", name: Any = None) -> Any:
    return tf.strings.reduce_join(tf.stack(inputs), axis=0, separator=separator)
