"""Every program in `cases` and `programs` does what it does eagerly, on default options and compiled."""

import contextlib
from pathlib import Path

import pytest
from conformance.run import collect, judge
from graphlift.execution.executable import compile_at_once

HERE = Path(__file__).parent
PROGRAMS = collect([HERE / "cases", HERE / "programs"], "")


@pytest.mark.parametrize("tier", [contextlib.nullcontext, compile_at_once], ids=["default", "compiled"])
@pytest.mark.parametrize(("path", "name"), PROGRAMS, ids=[f"{Path(path).stem}-{name}" for path, name in PROGRAMS])
def test_matches_eager(path, name, tier):
    with tier():
        verdict, detail = judge(path, name, "graphlift")
    assert verdict in ("same", "refused"), detail
