import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_levels_off_under_every_kind_of_churn():
    script = Path(__file__).with_name("memory.py")
    report = subprocess.run([sys.executable, script, "0.25"], capture_output=True, text=True, check=True).stdout
    rows = [line.split() for line in report.splitlines()]
    assert len(rows) == 5
    for name, _, first_half, second_half in rows:
        assert float(first_half) + float(second_half) < 50, name
        assert float(second_half) < 20, name
