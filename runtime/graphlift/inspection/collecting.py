"""Listening to every trace in the process. This needs no TensorFlow, so it can start before a script does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphlift.inspection.records import Record

_collectors: dict[int, list[Record]] = {}


@contextlib.contextmanager
def collecting() -> Iterator[list[Record]]:
    """The records that any function makes meanwhile."""
    collector: list[Record] = []
    _collectors[id(collector)] = collector
    try:
        yield collector
    finally:
        del _collectors[id(collector)]


def announce(record: Record) -> None:
    for collector in list(_collectors.values()):
        collector.append(record)
