import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def output_of(name):
    done = subprocess.run([sys.executable, EXAMPLES / name], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_served_model_has_learned():
    assert float(output_of("train_export_serve.py").split()[-1]) > 0.9


def test_replicas_and_workers_reach_the_weights_of_one_process():
    assert len(output_of("two_workers.py").splitlines()) == 5


def test_keras_optimizers_on_two_logical_devices():
    assert output_of(Path(__file__).with_name("mirrored_keras.py")).strip().endswith("CPU:1")
