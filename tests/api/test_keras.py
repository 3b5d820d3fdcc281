import graphlift
import keras
import numpy as np
import pytest
import tensorflow as tf

X = np.linspace(-1, 1, 16, dtype="float32").reshape(8, 2)
Y = X.sum(axis=1, keepdims=True)


def fitted(decorate, dtype):
    class Gate(keras.layers.Dense):
        @decorate
        def call(self, x):
            return self.activation(x @ self.kernel)

    class Model(keras.Sequential):
        @decorate
        def train_step(self, data):
            with tf.GradientTape() as tape:
                loss = self.compute_loss(y=data[1], y_pred=self(data[0]))
            self.optimizer.apply(tape.gradient(loss, self.trainable_weights), self.trainable_weights)
            return {"loss": loss}

    keras.utils.set_random_seed(0)
    model = Model([keras.Input([2]), Gate(1, decorate(lambda x: 2 * x), use_bias=False, dtype=dtype)])
    model.compile("adam", decorate(lambda y, p: tf.square(y - tf.cast(p, y.dtype))))
    model.fit(X, Y, batch_size=4, shuffle=False, verbose=0)
    return np.float32(model(X))


@pytest.mark.parametrize("dtype", ["float32", "mixed_float16"])
def test_call_loss_activation_and_train_step_under_fit(dtype):
    np.testing.assert_allclose(fitted(graphlift.function, dtype), fitted(lambda f: f, dtype), rtol=1e-3)


def test_a_stateless_call_uses_the_weights_it_is_given():
    class Scale(keras.layers.Dense):
        @graphlift.function
        def call(self, x):
            return x @ self.kernel

    layer = Scale(1, use_bias=False)
    for _ in range(2):
        layer(X)
    np.testing.assert_allclose(layer.stateless_call([tf.ones([2, 1])], [], tf.constant(X))[0], Y, atol=1e-6)


def test_one_loss_object_serves_many_graphs_and_a_metric_hoists_its_state():
    loss, held = keras.losses.MeanSquaredError(), []

    @graphlift.function
    def step(y):
        if not held:
            held.append(keras.metrics.Mean())
        return held[0](loss(y, 2 * y))

    assert step(tf.ones([2, 1])) == loss([[1.0]], [[2.0]]) == graphlift.function(loss)(tf.ones([1]), tf.zeros([1]))
    assert len(step.variables) == 2


def test_operations_take_the_name_scope_of_each_call():
    loss = keras.losses.MeanSquaredError()

    @graphlift.function
    def both(y):
        with tf.name_scope("first"):
            first = loss(y, y)
        with tf.name_scope("second"):
            return first + loss(y, y)

    operations = both.get_concrete_function(tf.ones([1, 1])).graph.get_operations()
    assert {op.name.split("/")[1] for op in operations if op.type == "Square"} == {"first", "second"}
