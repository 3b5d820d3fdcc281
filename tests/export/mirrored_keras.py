"""Run by test_export_examples.py, since logical devices must be set before TensorFlow starts."""

import graphlift
import keras
import numpy as np
import tensorflow as tf

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
data = tf.data.Dataset.from_tensor_slices(np.arange(16, dtype="float32").reshape(8, 2)).batch(4)


def trained(arrange):
    with strategy.scope():
        layer, optimizer = keras.layers.Dense(1, kernel_initializer="ones"), keras.optimizers.Adam(0.1)

    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x) ** 2)
        optimizer.apply(tape.gradient(loss, layer.trainable_weights), layer.trainable_weights)

    run = arrange(step)
    if arrange is not lazily_inside:
        with strategy.scope():
            layer.build([None, 2])
            optimizer.build(layer.trainable_weights)
    for batch in strategy.experimental_distribute_dataset(data):
        run(batch)
    assert isinstance(layer.kernel.value, tf.distribute.DistributedValues)
    return layer.kernel.numpy()


def lazily_inside(step):
    return graphlift.function(lambda batch: strategy.run(step, [batch]))


def under_tf_function(step):
    return tf.function(lambda batch: strategy.run(lambda x: graphlift.function(step)(x), [batch]))


expected = trained(lambda step: tf.function(lambda batch: strategy.run(step, [batch])))
for arrange in lazily_inside, under_tf_function:
    np.testing.assert_allclose(trained(arrange), expected, rtol=1e-5)
with tf.device("CPU:1"):
    print(graphlift.function(lambda x: x + 1)(tf.constant(1.0)).device)
