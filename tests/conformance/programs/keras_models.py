"""Keras as people extend it, and the state that it keeps on layers and tensors."""

import copy

import keras
import numpy as np
import tensorflow as tf


def floats(*values):
    return tf.constant(values, tf.float32)


def grid(*shape, seed=0):
    return tf.constant(np.random.default_rng(seed).normal(size=shape), tf.float32)


def dense(units, seed, **options):
    return keras.layers.Dense(units, kernel_initializer=keras.initializers.GlorotUniform(seed), **options)


def case_keras_mask_survives_a_branch(function):
    embed = keras.layers.Embedding(5, 2, mask_zero=True, embeddings_initializer=keras.initializers.GlorotUniform(0))
    pool, d = keras.layers.GlobalAveragePooling1D(), dense(2, 1)

    @function
    def f(x, deep):
        h = embed(x)
        if deep:
            h = d(h)
        return pool(h)

    return [f(tf.constant([[1, 2, 0]]), tf.constant(b)) for b in (True, False)]


def case_keras_mask_travels_into_the_function(function):
    embed = keras.layers.Embedding(5, 2, mask_zero=True, embeddings_initializer=keras.initializers.GlorotUniform(0))
    pool = keras.layers.GlobalAveragePooling1D()
    f = function(lambda x: pool(x))
    return [f(embed(tf.constant([[1, 2, 0]]))) for _ in range(2)]


def case_keras_mask_travels_out_of_the_function(function):
    embed = keras.layers.Embedding(5, 2, mask_zero=True, embeddings_initializer=keras.initializers.GlorotUniform(0))
    pool = keras.layers.GlobalAveragePooling1D()
    f = function(lambda x: embed(x))
    return [pool(f(tf.constant([[1, 2, 0]]))) for _ in range(2)]


def case_layer_losses_read_after_the_call(function):
    layer = dense(2, 0, activity_regularizer="l2")

    @function
    def forward(x):
        return layer(x)

    out = []
    for s in (1.0, 2.0, 3.0):
        forward(grid(2, 2) * s)
        out.append([float(v) for v in layer.losses])
    return out


def case_list_attributes_of_a_module(function):
    class Net(tf.Module):
        def __init__(self):
            self.history, self.stats = [], {"n": 0}

        @function
        def __call__(self, xs):
            for x in xs:
                if x > 0:
                    self.history.append(x)
                    self.stats["n"] += 1
            return self.stats["n"]

    net = Net()
    return [net(grid(3, seed=i)) for i in range(6)], list(net.history)


def case_training_flag_chosen_by_a_tensor(function):
    norm = keras.layers.BatchNormalization()

    @function
    def f(x, step):
        return norm(x, training=step < 2), norm(x, training=bool(step < 2))

    return [f(grid(3, 2), tf.constant(i)) for i in range(4)], norm.moving_mean


def case_decorated_keras_call_with_training_and_mask(function):
    class Net(keras.layers.Layer):
        def compute_mask(self, x, mask):
            return mask

        @function
        def call(self, x, training=False, mask=None):
            if mask is not None:
                x = x * tf.cast(mask, x.dtype)[..., None]
            return x * 2 if training else x

    model = keras.Sequential([keras.Input((2, 1)), keras.layers.Masking(1.0), Net()])
    x = tf.constant([[[1.0], [2.0]]])
    return model(x), model(x, training=True), model.predict(x, verbose=0)


def case_model_compiled_again(function):
    model = keras.Sequential([keras.Input((2,)), dense(1, 0)])

    @function
    def f(x):
        return model.compute_loss(y=x[:, :1], y_pred=model(x))

    out = []
    for loss in ("mse", "mae", "mse"):
        model.compile("sgd", loss)
        out.append(f(grid(2, 2)))
    return out


def case_history_callback_driven_by_hand(function):
    model = keras.Sequential([keras.Input((1,)), dense(1, 0)])
    history = keras.callbacks.History()
    history.set_model(model)
    history.on_train_begin()

    @function
    def f(loss):
        history.on_epoch_end(0, {"loss": loss})

    for v in floats(3, 2, 4):
        f(v)
    return history.history


def case_keras_global_settings_change(function):
    f = function(lambda x: (x + keras.backend.epsilon(), keras.ops.zeros((1,))))
    first = f(floats(0))
    keras.backend.set_epsilon(0.5)
    try:
        return first, f(floats(0))
    finally:
        keras.backend.set_epsilon(1e-7)


def case_variable_halved_with_backend_set_value(function):
    lr = tf.Variable(1.0)

    @function
    def f(x):
        tf.keras.backend.set_value(lr, tf.keras.backend.get_value(lr) * 0.5)
        return x * lr

    return [f(floats(1)) for _ in range(4)]


def case_bound_function_stored_on_the_object_and_copied(function):
    class Net:
        def __init__(self):
            self.w = tf.Variable(1.0)
            self.run = function(self.forward)

        def forward(self, x):
            return self.w * x

    a = Net()
    a.run(floats(1))
    b = copy.deepcopy(a)
    b.w.assign(5.0)
    return a.run(floats(1)), b.run(floats(1))


def case_unseeded_initializer_called_inside(function):
    @function
    def f():
        return keras.initializers.RandomNormal()((2,)), keras.random.normal((2,))

    _, b, c = f(), f(), f()
    return [bool(tf.reduce_any(u != v)) for u, v in zip(b, c)]
