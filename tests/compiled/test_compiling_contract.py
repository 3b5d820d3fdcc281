"""The private names of TensorFlow that the compiler rests on, each doing what it is relied on for."""

import numpy as np
import pytest
import tensorflow as tf
from graphlift.execution.compiled.dataflow import Dataflow, parameter
from graphlift.tf_private import compiling


def test_a_definition_runs_by_name_and_fails_as_expected():
    definition = compiling.FunctionDef()
    definition.CopyFrom(tf.function(lambda x: tf.gather([5, 6], x)).get_concrete_function(tf.constant(0)).function_def)
    name = definition.signature.name = compiling.unique_name("contract")
    compiling.eager_context.add_function_def(definition)
    (result,) = compiling.execute(compiling.context_handle(), "", name, [tf.constant(1)], None, 1)
    assert int(result) == 6
    with pytest.raises(compiling.ExecutionFailure):
        compiling.execute(compiling.context_handle(), "", name, [tf.constant(2)], None, 1)
    compiling.eager_context.remove_function(name)
    assert not compiling.eager_context.has_function(name)


def test_conversions():
    tensor = compiling.from_numpy(np.arange(6, dtype="int32").reshape(2, 3)[:, :2], "")
    assert compiling.shape_of(tensor) == (2, 2)
    assert compiling.to_numpy(tensor).tolist() == [[0, 1], [3, 4]]
    assert memoryview(tf.constant([7, 8]))[1] == 8


def test_a_graph_can_intercept_evaluate_and_rewire():
    with Dataflow({}).as_default():
        x, y = parameter(None, tf.float32, [2]), parameter(None, tf.float32, [2])
        total = x + 1.0
        assert x + 1.0 is total
        assert compiling.evaluate(total.op, [np.float32([1, 2]), np.float32(3)])[0].tolist() == [4, 5]
        compiling.replace_input(total.op, 0, y)
        assert total.op.inputs[0] is y


def test_the_batcher_adds_an_axis():
    graph = Dataflow({})
    with graph.as_default():
        product = parameter(None, tf.float32, [2, 3]) @ tf.ones([3, 4])
        inputs = [parameter(None, tf.float32, [5, 2, 3]), product.op.inputs[1]]
        assert compiling.Batcher.supports(product.op)
        (batched,) = compiling.Batcher(graph, 5).convert(product.op, inputs, [True, False])
    assert batched.shape == [5, 2, 4]


def test_slices_at_run_time_offsets():
    @tf.function(jit_compile=True)
    def rotate(x, at):
        (x,) = compiling.optimization_barrier([x])
        return compiling.dynamic_update_slice(x, compiling.dynamic_slice(x, at, [1]), [0])

    assert rotate(tf.range(3), tf.constant([2])).numpy().tolist() == [2, 1, 2]


def test_variables_describe_themselves():
    spec = tf.TensorSpec([2], tf.int64)
    assert compiling.variable_spec(tf.Variable(tf.zeros([2], tf.int64)).handle) == spec
    first, second = compiling.anonymous_variable(spec), compiling.anonymous_variable(spec)
    tf.raw_ops.AssignVariableOp(resource=first, value=tf.zeros([2], tf.int64))
    assert not tf.raw_ops.VarIsInitializedOp(resource=second)


def test_called_graphs_and_stateful_operations():
    variable = tf.Variable(1)
    traced = tf.function(lambda x: tf.cond(x, lambda: variable + 1, lambda: 0)).get_concrete_function(tf.constant(True))
    (branch,) = (op for op in traced.graph.get_operations() if op.type == "If")
    for cached_as in ("_true_graph", ""):
        graph = compiling.called_graph(branch, cached_as, branch.get_attr("then_branch").name, branch.inputs[1:])
        assert [op.type for op in graph.get_operations() if compiling.is_stateful(op)] == ["ReadVariableOp"]


def test_determinism_is_off_by_default():
    assert compiling.determinism_enabled() is False


def test_a_small_loop_becomes_one_kernel(check):
    def function(x, n):
        for _ in range(n):
            x = tf.tanh(x) + tf.reduce_mean(x)
        return x

    x = np.linspace(0, 0.01, 512, dtype="float32")
    executable = check(function, [[x, 3]])
    assert "xla_cpu_small_call" in executable.compiler_ir([tf.constant(x), tf.constant(3)], "optimized_hlo")
