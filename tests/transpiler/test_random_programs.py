"""Random nests of statements over a few variables, to try liveness and definite assignment."""

import random
import runpy

import graphlift
import pytest

VARIABLES = "abcd"
PRELUDE = """\
from contextlib import nullcontext, suppress

def program(choose, log):
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.is_generator = seed % 4 == 0

    def variable(self):
        return self.random.choice(VARIABLES)

    def value(self):
        x, y, number = self.variable(), self.variable(), self.random.randrange(100)
        rare = [
            f"{x} + 1",
            f"({x} if choose() else {y})",
            f"sum(i + {x} for i in range(2))",
            f"(lambda: {x})()",
        ]
        return self.random.choice([str(number)] * 8 + [x] * 3 + rare)

    def test(self):
        x = self.variable()
        return self.random.choice(["choose()"] * 4 + [f"({x} := choose())", f"choose() and ({x} := choose())"])

    def block(self, depth, in_loop):
        lines = [line for _ in range(self.random.randint(1, 3)) for line in self.statement(depth, in_loop)]
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        if depth and self.random.random() < 0.5:
            return self.compound(depth - 1, in_loop)
        x = self.variable()
        usual = [f"{x} = {self.value()}", f"{x} = {self.value()}", f"log({x})"]
        jumps = [f"return {self.value()}", "raise KeyError", *(["break", "continue"] * 2 if in_loop else [])]
        rare = [f"{x} += 1", f"del {x}", f"{x}, ({self.variable()}, _) = 1, (2, 3)"]
        yields = [f"yield {x}"] * 3 if self.is_generator else []
        return [self.random.choice(usual * 5 + jumps + rare + yields)]

    def compound(self, depth, in_loop):
        def clause(header, looping=in_loop):
            return [header, *self.block(depth, looping)]

        def maybe(header):
            return clause(header) if self.random.random() < 0.4 else []

        x = self.variable()
        match self.random.choice(["if", "if", "while", "for", "try", "finally", "with", "match"]):
            case "if":
                return clause(f"if {self.test()}:") + maybe(f"elif {self.test()}:") + maybe("else:")
            case "while":
                return clause(f"while {self.test()}:", True) + maybe("else:")
            case "for":
                return clause(f"for {x} in range(choose() * 2):", True) + maybe("else:")
            case "try":
                handler = self.random.choice(["except Exception:", "except KeyError:"])
                return clause("try:") + clause(handler) + maybe("else:") + maybe("finally:")
            case "finally":
                return clause("try:") + clause("finally:")
            case "with":
                return clause(self.random.choice(["with suppress(Exception):", f"with nullcontext(7) as {x}:"]))
            case "match":
                cases = clause(f"case (1, {x}) if choose():") + maybe("case (_, 0):")
                return ["match choose(), choose():", *("    " + line for line in cases)]

    def program(self):
        start = [f"    {x} = 0" for x in VARIABLES if self.random.random() < 0.8]
        # Makes every variable a local, whatever else is generated.
        end = [f"    {' = '.join(VARIABLES)} = 0"]
        return PRELUDE + "\n".join([*start, *self.block(4, False), *self.block(3, False), *end]) + "\n"


def behaviour(program, seed):
    rng = random.Random(seed)
    choices, events = iter([int(rng.random() < 0.65) for _ in range(40)]), []
    try:
        result = program(lambda: next(choices, 0), events.append)
        events += result if hasattr(result, "send") else [result]
    except NameError:  # A closure's read of an unbound variable raises the subclass once converted.
        events.append(NameError)
    except KeyError:
        events.append(KeyError)
    return events


@pytest.mark.parametrize("seeds", [range(start, start + 100) for start in (0, 100, 200)], ids=str)
def test_converted_programs_behave_as_written(seeds, tmp_path):
    for seed in seeds:
        path = tmp_path / f"program_{seed}.py"
        path.write_text(Writer(seed).program())
        program = runpy.run_path(str(path))["program"]
        converted = graphlift.convert(program)
        for run in range(10):
            assert behaviour(converted, run) == behaviour(program, run), path.read_text()
