import subprocess
import sys
import weakref
from pathlib import Path
from unittest import mock

import graphlift
import numpy as np
import pytest
import tensorflow as tf


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_levels_off_under_every_kind_of_churn():
    script = Path(__file__).with_name("memory.py")
    report = subprocess.run([sys.executable, script, "0.25"], capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in report.splitlines()]
    assert len(rows) == 5
    for name, _, first_half, second_half in rows:
        assert float(first_half) + float(second_half) < 50, name
        assert float(second_half) < 20, name


def test_a_long_loop_lets_go_of_what_python_gave_it():
    made, alive = [], []

    def read(size):
        alive.append(sum(reference() is not None for reference in made))
        made.append(weakref.ref(block := np.full(size, len(made))))
        return block

    # A library's object, which the graph has to call.
    source = mock.Mock(read=mock.Mock(side_effect=read))

    @graphlift.function
    def consume(n):
        best = None
        for i in range(n):
            block = source.read(3)
            if i == 20:
                best = block
        return best, block

    best, last = consume(tf.constant(200))
    assert (best[0], last[0]) == (20, 199)
    assert max(alive) < 50
