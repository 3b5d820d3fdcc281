"""Print Python source: coloured on a terminal, and plain, without the time to import Rich, anywhere else."""

import io
import os
import sys


def show_code(source: str) -> None:
    if not _wants_colour():
        _write(source)
        return
    from rich.console import Console
    from rich.syntax import Syntax

    Console().print(Syntax("", "python", theme="ansi_dark").highlight(source), soft_wrap=True, end="")


def show_columns(rows: list[tuple[str, str]]) -> None:
    """Print two pieces of source side by side."""
    if not _wants_colour():
        width = max(len(left) for left, _ in rows)
        _write("\n".join(f"{left:{width}} | {right}".rstrip() for left, right in rows))
        return
    from rich import box
    from rich.console import Console
    from rich.syntax import Syntax
    from rich.table import Column, Table

    syntax = Syntax("", "python", theme="ansi_dark")
    columns = [syntax.highlight("\n".join(lines) + "\n").split(allow_blank=True) for lines in zip(*rows)]
    table = Table(*(Column(overflow="fold") for _ in columns), box=box.MINIMAL, show_header=False, show_edge=False)
    for _, left, right in zip(rows, *columns):
        table.add_row(left, right)
    Console().print(table)


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


def _write(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Python source is UTF-8, whatever the locale.
    print(text)
