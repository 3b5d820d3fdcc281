"""Generated programs that showed a fault, where no smaller program does."""

import textwrap

import pytest
from fuzz.compare import check
from fuzz.programs import EPILOGUE, PRELUDE

FOUND = {
    "an island gives an optional": """
        if sum(k for k in row if k > 3) == (table['k'] if world.value == box.value else b):
            try:
                total.assign_add(n + 2)
            finally:
                y = y * weight + x
        elif a == table['k']:
            for m, b in enumerate(row):
                a, b = b, a
        else:
            y = -y
    """,
    "a copy waits for the branch that raises": """
        if a > box.value:
            if y > 1:
                raise ValueError('no')
        elif b in (1, 3):
            try:
                for m, b in enumerate(row):
                    box = Box(m)
                for _ in row:
                    maybe = None
                else:
                    y = y * weight + x
            finally:
                log.append(calls)
        else:
            y = -y
        with noted('begin'):
            items = items[1:]
    """,
}


@pytest.mark.parametrize("name", FOUND)
def test_matches_eager(name):
    assert check(PRELUDE + textwrap.indent(textwrap.dedent(FOUND[name]), " " * 8) + EPILOGUE) is None
