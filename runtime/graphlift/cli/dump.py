"""Print the code that graphlift converts functions to. The file is read, never run.

examples:
  graphlift dump train.py                  every function under @graphlift.function or @tf.function
  graphlift dump train.py:Model.call       one function, decorated or not
  graphlift dump mypackage.train:step      the same, by module
  graphlift dump train.py:step --diff      beside the original
  cat train.py | graphlift dump -          from standard input; -:NAME picks a function

The output is coloured on a terminal, unless NO_COLOR is set.
"""

import argparse
import ast
import sys

from graphlift_transpiler import Entry, convert_tree, operators_alias, trees_after_each_pass

from graphlift.cli import CommandError
from graphlift.cli.display import show_code, show_columns
from graphlift.cli.targets import Target, load_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target",
        nargs="?",
        metavar="FILE[:NAME]",
        help="a file, a module or - for standard input, and optionally a function's qualified name",
    )
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--diff", action="store_true", help="show the original and generated code side by side")
    view.add_argument("--passes", action="store_true", help="show the code after each pass that changes it")


def run(arguments: argparse.Namespace) -> int:
    if arguments.target is None and sys.stdin.isatty():
        raise CommandError("name a file, as in 'graphlift dump train.py' (see 'graphlift dump --help')")
    try:
        target = load_target(arguments.target or "-")
        alias = operators_alias([entry.node for entry in target.functions])
        if arguments.diff:
            show_columns(_side_by_side(target, alias))
        else:
            render = _after_each_pass if arguments.passes else _converted
            sections = [render(entry, alias) for entry in target.functions]
            show_code("\n\n".join([f"import graphlift.operators as {alias}", *sections]))
    except (RecursionError, MemoryError):  # CPython's parser reports its own depth limit as the latter.
        raise CommandError("the code is nested too deeply to convert; split its longest expression") from None
    return 0


def _heading(entry: Entry) -> str:
    return f"# {entry.path}, line {entry.node.lineno}"


def _converted(entry: Entry, alias: str) -> str:
    return f"{_heading(entry)}\n{ast.unparse(convert_tree(entry.node, alias, entry.enclosing_names()))}"


def _after_each_pass(entry: Entry, alias: str) -> str:
    previous = ast.unparse(entry.node)
    sections = [f"{_heading(entry)}, as written\n{previous}"]
    previous = previous[previous.find("\ndef ") + 1 :] if previous.startswith("@") else previous
    for name, node in trees_after_each_pass(entry.node, alias, entry.enclosing_names()):
        source = ast.unparse(node)
        sections.append(f"# after {name}: no change" if source == previous else f"# after {name}\n{source}")
        previous = source
    return "\n\n".join(sections)


def _side_by_side(target: Target, alias: str) -> list[tuple[str, str]]:
    """Rows of original and generated text, with each statement beside the first line that it became."""
    original = target.text.split("\n")
    rows = []
    for entry in target.functions:
        first, last = entry.node.lineno, entry.node.end_lineno or entry.node.lineno
        margin = len(original[first - 1]) - len(original[first - 1].lstrip())
        written = [_dedent(line, margin) for line in original[first - 1 : last]]
        rows.append((_heading(entry), "# converted"))
        shown = 0
        for line, origin in _lines_with_origins(convert_tree(entry.node, alias, entry.enclosing_names())):
            due = written[shown : max(origin - first + 1, 0)]
            shown += len(due)
            rows += [(text, "") for text in due[:-1]]
            rows.append((due[-1] if due else "", line))
        rows += [(text, "") for text in [*written[shown:], ""]]
    return rows[:-1]


def _dedent(line: str, margin: int) -> str:
    return (line[:margin].lstrip() + line[margin:]).expandtabs(4).rstrip()


def _lines_with_origins(node: ast.AST) -> list[tuple[str, int]]:
    """The non-blank lines of `node`'s source, each with the user's line that it stands for, or 0."""

    def statements(root: ast.AST) -> list[ast.stmt | ast.ExceptHandler]:
        return [part for part in ast.walk(root) if isinstance(part, ast.stmt | ast.ExceptHandler)]

    source = ast.unparse(node)
    pairs = zip(statements(ast.parse(source)), statements(node))
    origins = {printed.lineno: converted.lineno for printed, converted in pairs}
    return [(line, origins.get(number, 0)) for number, line in enumerate(source.split("\n"), 1) if line]
