"""What `function.explain()` returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from graphlift.inspection.records import Record


class HasRecords(Protocol):
    @property
    def records(self) -> Iterable[Record]: ...


@dataclass(frozen=True)
class Explanation:
    name: str
    traces: list[Record]


def report_of(name: str, dispatchers: Iterable[HasRecords]) -> Explanation:
    return Explanation(name, [record for dispatcher in dispatchers for record in dispatcher.records])
