"""The `graphlift` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

# Each is a module of this package with a docstring for `--help`, `add_arguments(parser)` and
# `run(arguments) -> int`. All are imported at every start, so they import TensorFlow only inside `run`.
COMMANDS = {
    "dump": "print the code that functions are converted to, without running anything",
    "graph": "trace a function and print or draw its graph",
    "run": "run a TensorFlow script with graphlift in place of tf.function, and report on it",
}


class CommandError(Exception):
    """A mistake on the command line or in the file that it names, reported in one line."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see '{self.prog} --help')\n")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="graphlift", description="See what graphlift makes of your functions.")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    modules = {name: import_module(f"{__name__}.{name}") for name in COMMANDS}
    for name, module in modules.items():
        subparser = subparsers.add_parser(
            name,
            help=COMMANDS[name],
            description=module.__doc__,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(subparser)
    given = sys.argv[1:] if argv is None else argv
    # argparse would take the target `-:NAME`, a function on standard input, for an option.
    words = [f"<stdin>{word[1:]}" if word.startswith("-:") and given[0] == "dump" else word for word in given]
    arguments = parser.parse_args(words)
    try:
        status: int = modules[arguments.command].run(arguments)
        sys.stdout.flush()
    except CommandError as error:
        print(f"graphlift {arguments.command}: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # The reader, such as `head`, has gone. Keep the exit from flushing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
