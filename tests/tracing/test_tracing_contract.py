"""What tracing relies on from TensorFlow's and Keras's private names. A failure here means that one has moved."""

import keras
import tensorflow as tf
from graphlift.tf_private import tracing
from graphlift.tf_private.gradients import recording_again
from graphlift.tf_private.keras_state import added_losses, existing_keras_seed_state, keras_seed_state, keras_settings


def test_an_init_scope_is_not_building():
    seen = [tracing.is_building()]

    @tf.function(autograph=False)
    def probe():
        seen.append(tracing.is_building())
        with tf.init_scope():
            seen.append(tracing.is_building())

    probe()
    assert seen == [False, True, False]


def test_the_spelled_out_guards_follow_the_device_and_the_strategy():
    names = {"context": tracing.eager_context, "graphs": tracing.graph_stack}
    device, no_strategy = tracing.DEVICE.format("context"), tracing.SURELY_NO_STRATEGY.format("graphs")
    assert tracing.strategy_key() == () and eval(no_strategy, names)
    with tf.device("CPU:0"):
        assert eval(device, names) == tracing.device_name() != ""
    strategy = tf.distribute.OneDeviceStrategy("CPU:0")
    with strategy.scope():
        assert tracing.strategy_key()[0] is strategy and not eval(no_strategy, names)


def test_seeding_replaces_the_generator():
    tf.random.set_seed(3)
    first = tracing.seeded_random()
    tf.random.set_seed(3)
    assert tracing.seed() == 3 and tracing.seeded_random() is not first
    tf.random.set_seed(None)
    assert tracing.seeded_random() is None


def test_a_graph_operation_runs_on_eager_tensors():
    with tf.Graph().as_default():
        op = tf.cast(tf.constant(0.0), tf.int32).op
    (result,) = tracing.run_eagerly(op, [tracing.eager_tensor(2.5, tf.float32)])
    assert result.dtype == tf.int32 and result == 2


def test_a_stopped_tape_records_again():
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    with recording_again([tape]):
        z = 2 * y
    assert tape.gradient(z, x) == 12


def test_a_modules_list_is_replaced_without_comparing_tensors():
    module, new = tf.Module(), [tf.ones([2])]
    module.items = [tf.zeros([2])]
    tracing.set_items(module.items, new)
    assert module.items[0] is new[0]


def test_kerass_settings_seed_and_losses_are_found():
    assert keras_settings() == (1e-7, "float32", "channels_last", "float32")
    assert keras_seed_state() is existing_keras_seed_state()
    layer = keras.layers.ActivityRegularization(l1=1.0)
    layer(tf.ones([1, 2]))
    assert added_losses(layer) == [2]


def test_operations_can_share_one_stack_trace():
    def depths():
        return len(tf.constant(1).op.traceback), (lambda: len(tf.constant(1).op.traceback))()

    with tf.Graph().as_default():
        with tracing.without_stack_traces():
            assert len(set(depths())) == 1
        assert len(set(depths())) == 2
