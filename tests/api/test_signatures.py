import graphlift
import numpy as np
import pytest
import tensorflow as tf
from jaxtyping import Float, Float32, Int32

SCALE = 2.0


def test_input_signature_gives_one_trace_and_converts():
    f = graphlift.function(lambda x, d: x + d["b"], input_signature=[tf.TensorSpec([None]), {"b": tf.TensorSpec([])}])
    for x in [1, 2], np.arange(3.0), tf.zeros([5]):
        np.testing.assert_array_equal(f(x, {"b": 1}), np.add(x, 1))
    assert f.experimental_get_tracing_count() == 1
    for x, d in (tf.zeros([2, 2]), {"b": 1}), (tf.zeros([2], tf.int32), {"b": 1}), ([1], {"c": 1}), ("a", {"b": 1}):
        with pytest.raises(graphlift.SignatureError):
            f(x, d)


def test_the_signature_also_applies_inside_a_trace():
    inner = graphlift.function(lambda x: x / 2, input_signature=[tf.TensorSpec([None])])
    outer = graphlift.function(lambda x: inner(x))
    assert outer([1, 2]).dtype == outer(np.arange(2)).dtype == tf.float32
    with pytest.raises(TypeError, match="`x`"):
        outer(tf.zeros([1, 1]))


@pytest.mark.parametrize("signature", [tf.TensorSpec([]), [1], [tf.TensorSpec([])] * 2])
def test_a_bad_signature_is_refused_at_once(signature):
    with pytest.raises(graphlift.SignatureError):
        graphlift.function(lambda x: x, input_signature=signature)


def test_annotations_are_the_signature():
    @graphlift.function
    def pick(x: Float32[tf.Tensor, "batch 2"], labels: Int32[tf.Tensor, " batch"]):  # noqa: F722
        return tf.gather(x, labels, batch_dims=1)

    for size in range(1, 4):
        assert pick(np.ones((size, 2)), [0] * size).shape == (size,)
    assert pick.experimental_get_tracing_count() == 1
    for labels in [0], np.array([0.5, 1]), np.array([2**40, 0]):
        with pytest.raises(TypeError, match="`labels`"):
            pick(tf.ones([2, 2]), labels)
    assert pick.get_concrete_function().inputs[0].shape.as_list() == [None, 2]


def test_variadic_and_optional_annotations():
    @graphlift.function
    def add(x: Float[tf.Tensor, "*lead n"], y: Float[tf.Tensor, "*lead n"] | None = None):  # noqa: F722
        return x if y is None else x + y

    array = np.ones((2, 3))
    result = add(array)
    array[:] = 0
    assert result.dtype == tf.float64 and np.all(result.numpy() == 1)
    assert add([1.0], [2.0])[0] == 3
    with pytest.raises(TypeError, match="`y`"):
        add(np.ones((2, 3)), np.ones(3))


def test_a_concrete_function_checks_arguments_and_sees_globals(monkeypatch):
    concrete = graphlift.function(lambda x, n: {"y": x * SCALE + n}).get_concrete_function(tf.TensorSpec([None]), 1)
    assert concrete(tf.ones([1]))["y"] == concrete.native()(tf.ones([1]), 1)["y"] == 3
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert concrete(tf.ones([1]), n=1)["y"] == concrete.native()(tf.ones([1]), 1)["y"] == 6
    for arguments in (tf.ones([1]), 2), (tf.ones([]),), ():
        with pytest.raises(TypeError):
            concrete(*arguments)
    assert concrete.structured_input_signature == ((tf.TensorSpec([None], name="x"), 1), {})
    assert concrete.output_dtypes == {"y": tf.float32}
    assert "Mul" in {op.type for op in concrete.graph.get_operations()}


def test_the_rest_of_tf_functions_interface():
    f = graphlift.function(lambda x: x * x, reduce_retracing=True, autograph=False)
    for size in range(1, 6):
        f(tf.ones([size]))
    assert f.experimental_get_tracing_count() == 2
    assert "shape=(None,)" in f.pretty_printed_concrete_signatures()
    assert "multiply" in f.experimental_get_compiler_ir(tf.TensorSpec([2]))(stage="hlo")
    with pytest.raises(TypeError, match="jit"):
        graphlift.function(jit=True)


class Masked(tf.experimental.ExtensionType):
    values: tf.Tensor
    mask: tf.Tensor

    @graphlift.function
    def total(self):
        return tf.reduce_sum(tf.where(self.mask, self.values, 0))


def test_extension_types_and_ragged_specs():
    assert [Masked([n, 2], [True, False]).total() for n in (1, 5)] == [1, 5]
    assert Masked.total.experimental_get_tracing_count() == 1
    f = graphlift.function(lambda rows: rows * 2, input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)])
    for rows in [[1], [2, 3]], [[4]]:
        for call in f, f.get_concrete_function().native():
            assert call(tf.ragged.constant(rows))[0, 0] == 2 * rows[0][0]
    assert f.experimental_get_tracing_count() == 1


def test_a_first_call_with_a_signature_keeps_its_set_up():
    held = []

    @graphlift.function(input_signature=[tf.TensorSpec([None])])
    def centre(x):
        if not held:
            held.append(tf.Variable(tf.reduce_mean(x)))
            held[0].assign_add(1.0)
        return x - held[0]

    assert centre([1.0, 3.0])[0] == -2 and centre([5.0])[0] == 2
