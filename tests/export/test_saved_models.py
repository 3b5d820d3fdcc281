import subprocess
import sys

import graphlift
import numpy as np
import pytest
import tensorflow as tf
from graphlift.export import replacing
from graphlift.tf_private import exporting, keras_state


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(2.0)

    @graphlift.function(input_signature=[tf.TensorSpec([None])])
    def predict(self, x):
        if tf.reduce_sum(x) < 0:
            x = -x
        return {"y": x * self.w}

    @graphlift.function
    def train(self, x, rate=0.5):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(self.predict(x)["y"])
        self.w.assign_sub(rate * tape.gradient(loss, self.w))
        return loss


def test_tensorflow_alone_loads_methods_and_signatures(tmp_path):
    model = Model()
    model.train(tf.ones([1]))
    tf.saved_model.save(model, tmp_path, signatures=model.predict)
    program = """import sys, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
model.train(tf.ones([1]))
assert model.predict([-3.0])["y"] == model.signatures["serving_default"](x=tf.constant([3.0]))["y"] == 3
assert "graphlift" not in sys.modules"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path], timeout=120).returncode == 0


def test_save_and_load_with_tables_and_nested_inputs(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), 0)
    find = graphlift.function(lambda d: table.lookup(d["k"]) + d["n"])
    specs = {"k": tf.TensorSpec([], tf.string, "key"), "n": tf.TensorSpec([], tf.int32, "n")}
    graphlift.save({"predict": Model().predict, "find": find.get_concrete_function(specs)}, tmp_path / "m")
    loaded = graphlift.load(tmp_path / "m")
    assert loaded["predict"](x=[-1.0])["y"] == 2 and loaded["find"](key="a", n=1)["output_0"] == 8


def test_load_reads_a_tensorflow_1_model(tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder(tf.float32, [None])
        tf.compat.v1.saved_model.simple_save(session, str(tmp_path / "m"), {"the-input": x}, {"y": x + 1})
    assert graphlift.load(tmp_path / "m")["serving_default"](**{"the-input": [1.0]})["y"] == 2


@pytest.mark.parametrize("can_exchange", [True, False])
def test_an_earlier_model_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(replacing, "_exchange", lambda first, second: False)
    model, path = Model(), tmp_path / "m"
    for weight in 2.0, 3.0:
        model.w.assign(weight)
        graphlift.save({"f": model.predict}, path)
    with pytest.raises(KeyboardInterrupt), replacing.replacing(path) as new:
        new.mkdir()
        raise KeyboardInterrupt
    assert graphlift.load(path)["f"]([1.0])["y"] == 3 and list(tmp_path.iterdir()) == [path]
    with pytest.raises(FileExistsError):
        graphlift.save({"f": model.predict}, tmp_path)


def test_freeze_checkpoints_and_tflite(tmp_path):
    model = Model()
    concrete = model.predict.get_concrete_function()
    frozen, checkpoint = concrete.freeze(), tf.train.Checkpoint(model).save(tmp_path / "c")
    model.w.assign(5.0)
    assert frozen([-1.0])["y"] == 2 and concrete([-1.0])["y"] == 5 and not frozen.variables
    tf.train.Checkpoint(model).restore(checkpoint).assert_consumed()
    lite = tf.lite.TFLiteConverter.from_concrete_functions([concrete], model).convert()
    assert tf.lite.Interpreter(model_content=lite).get_signature_runner()(x=np.float32([-1]))["y"] == 2
    with pytest.raises(graphlift.StagingError, match="writes a variable"):
        model.train.get_concrete_function(tf.ones([1])).freeze()


def test_private_names_still_mean_what_we_rely_on():
    import keras

    variable = tf.Variable(1.0)
    native = tf.function(lambda x: x * variable).get_concrete_function(tf.TensorSpec([]))
    assert set(vars(native)) == exporting.CONCRETE_STATE and isinstance(native, exporting.NativeConcrete)
    assert exporting.input_names(native) == ["x"] and exporting.call_flat(native, [tf.constant(2.0)]) == 2
    assert exporting.thread_data.is_eager and not exporting.is_saving()
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    assert exporting.owner_of(table.resource_handle) is table
    with keras.StatelessScope():
        assert keras_state.keras_scopes() == (True, None)


def test_a_process_killed_while_saving_leaves_the_earlier_model(tmp_path):
    graphlift.save({"f": Model().predict}, tmp_path / "m")
    program = """import os, pathlib, sys
from graphlift.export.replacing import replacing
with replacing(pathlib.Path(sys.argv[1])) as new:
    new.mkdir()
    os._exit(9)"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "m"], timeout=60).returncode == 9
    assert graphlift.load(tmp_path / "m")["f"]([1.0])["y"] == 2
