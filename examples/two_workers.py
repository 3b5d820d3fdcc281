"""One training step, three ways: one process, two logical CPUs, and two worker processes on loopback."""

import json
import os
import socket
import subprocess
import sys

import graphlift
import numpy as np
import tensorflow as tf

X = np.random.default_rng(0).normal(size=(32, 3)).astype("float32")
Y = X @ np.float32([1, -2, 3])
BATCH = 8


class Regression:
    weights = None

    def __init__(self, strategy):
        self.strategy = strategy

    @graphlift.function
    def replica_step(self, x, y):
        if self.weights is None:
            self.weights = tf.Variable(tf.zeros([3]), aggregation=tf.VariableAggregation.SUM)
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum((tf.linalg.matvec(x, self.weights) - y) ** 2) / BATCH
        self.weights.assign_sub(0.1 * tape.gradient(loss, self.weights))
        return loss

    @graphlift.function
    def step(self, batch):
        return self.strategy.reduce("SUM", self.strategy.run(self.replica_step, batch), axis=None)


def train(strategy, run_outside=False):
    model = Regression(strategy)
    for batch in strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices((X, Y)).batch(BATCH)):
        if run_outside:
            strategy.run(model.replica_step, batch)
        else:
            model.step(batch)
    return model.weights.numpy().tolist()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def train_on_workers():
    cluster = {"worker": [free_address(), free_address()]}
    configs = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)]
    command = [sys.executable, __file__, "worker"]
    workers = [subprocess.Popen(command, env=os.environ | {"TF_CONFIG": c}, stdout=subprocess.PIPE) for c in configs]
    try:
        return [json.loads(worker.communicate(timeout=120)[0]) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


def main():
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    results = {"one process": train(tf.distribute.get_strategy())}
    results |= {"mirrored, run inside": train(mirrored), "mirrored, run outside": train(mirrored, run_outside=True)}
    results["worker 0"], results["worker 1"] = train_on_workers()
    for name, weights in results.items():
        print(f"{name:22} {np.round(weights, 4)}")
        np.testing.assert_allclose(weights, results["one process"], rtol=1e-4)


if __name__ == "__main__":
    if sys.argv[1:] == ["worker"]:
        print(json.dumps(train(tf.distribute.MultiWorkerMirroredStrategy())))
    else:
        main()
