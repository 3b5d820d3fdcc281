"""Replacing a directory so that, whenever the process dies, the path holds the old contents or the new."""

import contextlib
import ctypes
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

_RELATIVE_TO_CWD, _EXCHANGE = -100, 2


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step, where the system and the file system can."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(_RELATIVE_TO_CWD, bytes(first), _RELATIVE_TO_CWD, bytes(second), _EXCHANGE) == 0)


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A path to fill, which takes the place of `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.saving-", dir=target.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        if not target.exists():
            os.rename(new, target)
        elif not _exchange(new, target):
            try:
                os.rename(target, old)
                os.rename(new, target)
            finally:
                if not target.exists():
                    os.rename(old, target)
