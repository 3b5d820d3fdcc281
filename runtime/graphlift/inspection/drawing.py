"""A listing as text, and as a Graphviz picture."""

import itertools
from collections.abc import Iterator, Sequence

from graphlift.inspection.listing import Block, Step, Value

_INDENT = "    "
_WIDTH = 100


def as_text(function: Block) -> str:
    return "\n".join(_text(function, "return"))


def _names(values: Sequence[Value]) -> list[str]:
    return [value.name for value in values]


def _declared(values: Sequence[Value]) -> str:
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def _text(block: Block, ending: str) -> Iterator[str]:
    header = f"{block.label}({_declared(block.parameters)}):"
    if ending != "return":
        yield header.replace("()", "")
    elif len(header) <= _WIDTH:
        yield header
    else:
        yield from (f"{block.label}(", *(f"{_INDENT}{_declared([value])}," for value in block.parameters), "):")
    for line, steps in itertools.groupby(block.steps, lambda step: step.line):
        if line:
            yield f"{_INDENT}# {line}"
        for step in steps:
            call = f"{step.operation}({', '.join([*_names(step.operands), *step.attributes])})"
            yield f"{_INDENT}{_declared(step.results)} = {call}" if step.results else f"{_INDENT}{call}"
            for inner in step.blocks:
                yield from (2 * _INDENT + text for text in _text(inner, "yield"))
    yield f"{_INDENT}{ending} {', '.join(_names(block.results))}".rstrip()


def as_dot(function: Block) -> str:
    picture = _Picture()
    for value in function.parameters:
        picture.node([value.name, value.type], "input", [], [value])
    for step in function.steps:
        picture.step(step)
    picture.node(["return", *_literals(function.results)], "output", function.results, [])
    settings = [
        f'graph [label={_quoted([function.label])}, labelloc=t, fontname="Helvetica", ranksep=0.3, compound=true]',
        'node [shape=box, style="filled,rounded", fontname="Helvetica", fontsize=11, color="#777777"]',
        'edge [color="#555555", arrowsize=0.7]',
    ]
    return "\n".join(["digraph {", *(f"  {line}" for line in (*settings, *picture.lines, *picture.edges)), "}"])


_COLOURS = {"input": "#d7ecd9", "output": "#fbe3c4", "operation": "white", "control": "#d6e4f7"}


def _quoted(lines: Sequence[str]) -> str:
    """Graphviz reads backslash escapes and HTML entities in a label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(line.translate(escapes) for line in lines) + '"'


def _literals(values: Sequence[Value]) -> list[str]:
    """A line that shows the literals among `values` in their places, if there are any."""
    shown = [value.name if value.is_literal else "·" for value in values]
    return [f"({', '.join(shown)})"] if any(value.is_literal for value in values) else []


class _Picture:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.edges: list[str] = []
        """Kept apart, because an edge written inside a cluster would pull both of its ends in."""
        self._makers: dict[Value, str] = {}
        self._nodes = 0

    def node(self, label: list[str], kind: str, uses: Sequence[Value], makes: Sequence[Value]) -> str:
        name, self._nodes = f"n{self._nodes}", self._nodes + 1
        self.lines.append(f'{name} [label={_quoted(label)}, fillcolor="{_COLOURS[kind]}"]')
        makers = dict.fromkeys(self._makers[value] for value in uses if value in self._makers)
        self.edges += [f"{maker} -> {name}" for maker in makers]
        self._makers.update(dict.fromkeys(makes, name))
        return name

    def step(self, step: Step) -> None:
        title = " ".join([step.operation, *_literals(step.operands), *step.attributes])
        types = [", ".join(value.type for value in step.results)] if step.results else []
        if not step.blocks:
            self.node(
                [title, *types, *([step.line.place] if step.line else [])], "operation", step.operands, step.results
            )
            return
        self._open(str(step.line or step.operation), "#f3f7fd")
        start = self.node([title], "control", step.operands, step.blocks[0].parameters)
        ends = [self._block(block, start) for block in step.blocks]
        end = self.node([f"end {step.operation}", *types], "control", [], step.results)
        self.edges += [f"{last} -> {end}" for last in ends]
        if step.operation == "While":
            self.edges[-1] = f"{ends[-1]} -> {start} [style=dashed, constraint=false]"
            self.edges.append(f"{ends[-1]} -> {end} [style=invis]")
        self.lines.append("}")

    def _block(self, block: Block, start: str) -> str:
        cluster, first = self._open(block.label, "#e9eef6"), f"n{self._nodes}"
        for step in block.steps:
            self.step(step)
        last = self.node(["yield", *_literals(block.results)], "control", block.results, [])
        if not block.parameters:
            self.edges.append(f"{start} -> {first} [style=dashed, lhead={cluster}]")
        self.lines.append("}")
        return last

    def _open(self, label: str, colour: str) -> str:
        name = f"cluster_{len(self.lines)}"
        style = f'labeljust=l, fontsize=11, style="filled,rounded", color="#9db2d0", fillcolor="{colour}"'
        self.lines += [f"subgraph {name} {{", f"graph [label={_quoted([label])}, {style}]"]
        return name
