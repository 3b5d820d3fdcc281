"""Run a TensorFlow script, unchanged, with graphlift in place of tf.function, and report on each function.

Only the script's own uses of tf.function are replaced, and those of the modules beside it. Keras and other
installed packages keep TensorFlow's. The report goes to standard error, and the exit status is the script's.

examples:
  graphlift run train.py --epochs 3              what follows the script's name is the script's
  graphlift run --json -o report.json train.py   the report as JSON, in a file
"""

from __future__ import annotations

import argparse
import atexit
import contextlib
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TextIO

from graphlift.cli import CommandError
from graphlift.cli.substitution import substitute_tf_function
from graphlift.inspection.collecting import collecting

if TYPE_CHECKING:
    from graphlift.inspection.records import Record

_INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--json] [-o FILE] SCRIPT [ARGUMENT ...]"
    parser.add_argument("--json", action="store_true", help="write the report as one line of JSON")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the report here, not to standard error")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a Python file, and its arguments")


def run(arguments: argparse.Namespace) -> int:
    words = arguments.words[arguments.words[:1] == ["--"] :]
    if not words:
        raise CommandError("name a script, as in 'graphlift run train.py' (see 'graphlift run --help')")
    # Python runs exit handlers last to first, after joining threads. So the report follows all of the script.
    at_exit = contextlib.ExitStack()
    try:
        source = Path(words[0]).read_bytes()
        output = (
            at_exit.enter_context(open(arguments.output, "w", encoding="utf-8")) if arguments.output else sys.stderr
        )
    except OSError as error:
        raise CommandError(f"cannot open {error.filename}: {error.strerror}") from None
    at_exit.callback(_report, at_exit.enter_context(collecting()), arguments.json, output)
    atexit.register(at_exit.close)
    substitute_tf_function()
    return _run_as_main(source, words)


def _run_as_main(source: bytes, words: list[str]) -> int:
    """`runpy` would take `__main__` away again before the script's threads and exit handlers are done with it."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = path = os.path.abspath(words[0])
    sys.argv[:], sys.path[0] = words, os.path.dirname(os.path.realpath(path))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, KeyboardInterrupt) as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)
        return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _report(records: list[Record], as_json: bool, output: TextIO) -> None:
    reports = []
    if records:  # Otherwise TensorFlow may not have been imported, and is not worth the wait.
        from graphlift.inspection.report import reports_of

        reports = reports_of(records)
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    if as_json:
        text = json.dumps({"functions": [report.as_dict() for report in reports]})
    else:
        text = "\n\n".join(map(str, reports)) or "graphlift traced nothing: the script called no tf.function of its own"
    # The script may have left a line unfinished, as progress bars do.
    print(f"\n{text}" if output.name == "<stderr>" else text, file=output, flush=True)
