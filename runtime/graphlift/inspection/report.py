"""What `function.explain()` returns: facts about each trace, as data, text and HTML."""

import dataclasses
import html
import linecache
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from graphlift.inspection.records import Record

Row = tuple[str, list[str]]


class HasRecords(Protocol):
    @property
    def records(self) -> Iterable[Record]: ...


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str

    @classmethod
    def at(cls, file: str, line: int) -> "SourceLine":
        return cls(file, line, linecache.getline(file, line).strip())

    @property
    def place(self) -> str:
        # A notebook's kernel names each cell by a hash of its text.
        is_cell = os.path.basename(os.path.dirname(self.file)).startswith("ipykernel_") or "<ipython-" in self.file
        return f"line {self.line}" if is_cell else f"{os.path.basename(self.file)}:{self.line}"

    def __str__(self) -> str:
        return f"{self.place}  {self.text}".rstrip()


@dataclass(frozen=True)
class TraceFacts:
    signature: str
    reason: str
    """Why no earlier trace fitted."""
    staged: list[SourceLine]
    """The `if`, `for` and `while` statements that are part of the graph."""
    in_python: list[SourceLine]
    variables: list[str]
    """The variables that the call created."""
    tier: str
    """Either "plain", "compiled", or "hybrid" for compiled parts in a plain graph."""
    why_not_compiled: str | None
    blocking_op: str | None
    blocking_line: SourceLine | None
    calls: int
    failed_speculations: int
    seconds: dict[str, float]

    def rows(self) -> list[Row]:
        misses = f", of which {self.failed_speculations} ran again on the plain tier" * bool(self.failed_speculations)
        rows: list[Row] = [
            ("why", [self.reason]),
            ("staged", list(map(str, self.staged))),
            ("in Python", list(map(str, self.in_python))),
            ("created", self.variables),
            ("tier", self._tier()),
            ("calls", [f"{self.calls}{misses}"]),
            ("time", [", ".join(f"{task} {spent * 1e3:,.0f} ms" for task, spent in self.seconds.items())]),
        ]
        return [(label, lines) for label, lines in rows if lines]

    def _tier(self) -> list[str]:
        if self.blocking_op:
            line = [str(self.blocking_line)] if self.blocking_line else []
            return [f"{self.tier}; {self.blocking_op} is not compiled, because {self.why_not_compiled}", *line]
        if self.why_not_compiled:
            return [f"{self.tier}; {self.why_not_compiled}"]
        return ["plain; too few calls to compile" if self.tier == "plain" else self.tier]


@dataclass(frozen=True, repr=False)
class Explanation:
    name: str
    definition: SourceLine | None
    traces: list[TraceFacts]

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for `json.dumps`."""
        return dataclasses.asdict(self)

    def __repr__(self) -> str:
        lines = [self._heading()]
        for title, rows in self._sections():
            lines += ["", title]
            for label, texts in rows:
                lines += [f"  {'' if index else label:9}  {text}" for index, text in enumerate(texts)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left = 'style="text-align: left; vertical-align: top"'
        cells = []
        for title, rows in self._sections():
            cells.append(f'<th colspan="2" {left}><code>{html.escape(title)}</code></th>')
            for label, texts in rows:
                cells.append(f"<td {left}>{label}</td><td {left}>{'<br>'.join(map(_as_code, texts))}</td>")
        table = "\n".join(f"<tr>{row}</tr>" for row in cells)
        return f"<p><b>{html.escape(self._heading())}</b></p>\n<table>\n{table}\n</table>"

    def _heading(self) -> str:
        if not self.traces:
            return f"{self.name}: not traced yet"
        place = f" ({self.definition.place})" if self.definition else ""
        calls = sum(trace.calls for trace in self.traces)
        return f"{self.name}{place}: {_count(len(self.traces), 'trace')}, {_count(calls, 'call')}"

    def _sections(self) -> Iterator[tuple[str, list[Row]]]:
        first_seen: dict[tuple[str, ...], int] = {}
        for number, trace in enumerate(self.traces, 1):
            rows = []
            for label, texts in trace.rows():
                is_list = label in ("staged", "in Python") and len(texts) > 1
                first = first_seen.setdefault((label, *texts), number) if is_list else number
                rows.append((label, texts if first == number else [f"as in trace {first}"]))
            yield f"trace {number}: {self.name.rpartition('.')[2]}({trace.signature})", rows


def _as_code(text: str) -> str:
    """Notebooks look for mathematics between dollar signs everywhere but in code."""
    return f'<code style="background: none; white-space: pre-wrap">{html.escape(text)}</code>'


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _facts(record: Record) -> TraceFacts:
    usage = record.usage()

    def statements(are_staged: bool) -> list[SourceLine]:
        lines = {line for (line, _), is_staged in record.statements.items() if is_staged == are_staged}
        return [SourceLine.at(*line) for line in sorted(lines)]

    return TraceFacts(
        signature=record.signature,
        reason=record.reason,
        staged=statements(True),
        in_python=statements(False),
        variables=record.variables,
        tier=usage.tier,
        why_not_compiled=usage.reason or ("a trace that creates variables runs once" if record.variables else None),
        blocking_op=usage.blocking_op,
        blocking_line=SourceLine.at(*usage.blocking_line) if usage.blocking_line else None,
        calls=usage.calls,
        failed_speculations=usage.failed_speculations,
        seconds={
            "converting": record.converting_seconds,
            "tracing": record.tracing_seconds,
            "compiling": usage.compile_seconds,
        },
    )


def _explain(name: str, records: list[Record]) -> Explanation:
    definition = records[0].definition if records else None
    return Explanation(name, SourceLine.at(*definition) if definition else None, list(map(_facts, records)))


def report_of(name: str, dispatchers: Iterable[HasRecords]) -> Explanation:
    return _explain(name, [record for dispatcher in dispatchers for record in list(dispatcher.records)])


def reports_of(records: Iterable[Record]) -> list[Explanation]:
    """One report for each function, in the order of their first traces."""
    groups: dict[tuple[str, object], list[Record]] = {}
    for record in records:
        groups.setdefault((record.name, record.definition), []).append(record)
    return [_explain(name, group) for (name, _), group in groups.items()]
