"""Limits how much one process compiles.

XLA never frees an executable. Each holds dozens of memory mappings, and a process that runs out of
those crashes, so later work stays on the plain tier well before that.
"""

import itertools
from pathlib import Path

MOST_COMPILES = 1000
# Of the mappings that the system allows. Large programs use them up before the count does.
MOST_MAPPINGS = 0.6
COMPILES_PER_CHECK = 16


def _share_of_mappings() -> float:
    try:
        allowed = int(Path("/proc/sys/vm/max_map_count").read_text())
        return Path("/proc/self/maps").read_bytes().count(b"\n") / allowed
    except (OSError, ValueError):
        return 0.0


class Budget:
    def __init__(self, compiles: int) -> None:
        self.left = compiles
        self._counter = itertools.count(1)

    def spend(self) -> bool:
        """Whether one more compile is allowed."""
        if next(self._counter) % COMPILES_PER_CHECK == 0 and _share_of_mappings() > MOST_MAPPINGS:
            self.left = 0
        self.left -= 1
        return self.left >= 0


PROCESS = Budget(MOST_COMPILES)
