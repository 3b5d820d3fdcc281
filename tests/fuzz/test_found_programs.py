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
    "an island meets one variable through two handles": """
        for m, b in enumerate(row):
            try:
                print(f"{int(0):02d}")
            except (ValueError, IndexError, AssertionError):
                if maybe is None:
                    world.value += n % 3
                else:
                    print(f"{int(sum(items)):02d}")
            else:
                fuel1 = 0
                while fuel1 < 3 and (m in (1, 3)):
                    fuel1 += 1
                    total.assign_add(len(items))
                    y = -y
                if b % 2:
                    y = x * float(0 % 3)
                    maybe = calls
                elif a > b:
                    total.assign(3)
                else:
                    table['extra'] = calls
                    if 0 < b <= 2:
                        continue
                if not (len(items) < a):
                    return abs(m)
            fuel2 = 0
            while fuel2 < 3 and (b % 2):
                fuel2 += 1
                items.append((5, 1, 4)[box.value % 3])
            if not (items):
                raise Oops(table['k'])
    """,
}


@pytest.mark.parametrize("name", FOUND)
def test_matches_eager(name):
    assert check(PRELUDE + textwrap.indent(textwrap.dedent(FOUND[name]), " " * 8) + EPILOGUE) is None
