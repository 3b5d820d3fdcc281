"""Rows for solvers. XLA's use other algorithms, which agree with eager's only on well-conditioned matrices."""

import numpy as np
import tensorflow as tf

from graphlift.execution.operations.rows import Inputs, Op, Require, Rule, Tensor, Uncompilable, copy_op


def _real(matrices: Tensor) -> Tensor:
    if matrices.dtype not in (tf.float32, tf.float64) or 0 in matrices.shape:
        raise Uncompilable("its matrices are empty, complex or of half precision")
    return matrices


def _finite_result(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    _real(inputs[0])
    outputs = copy_op(op, inputs)
    require(tf.reduce_all(tf.math.is_finite(outputs[-1])))
    return outputs


def _well_conditioned(op: Op, inputs: Inputs, require: Require) -> list[Tensor]:
    matrices = _real(inputs[0])
    norms = [tf.sqrt(tf.reduce_sum(tf.square(m), [-2, -1])) for m in (matrices, tf.linalg.inv(matrices))]
    # The two algorithms then share at least three digits.
    require(tf.reduce_all(norms[0] * norms[1] < 1e-3 / float(np.finfo(matrices.dtype.as_numpy_dtype).eps)))
    return _finite_result(op, inputs, require)


# Determinants have no row, since XLA has no kernel for them in TensorFlow 2.20.
ROWS: dict[str, Rule] = {
    **dict.fromkeys(["Cholesky", "MatrixTriangularSolve"], _finite_result),
    **dict.fromkeys(["MatrixInverse", "MatrixSolve"], _well_conditioned),
}
