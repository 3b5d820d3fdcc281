"""Plain Python is untouched: CPython's own tests pass on converted code."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

LIBRARY = (
    "base64 calendar cmd colorsys configparser copy csv difflib fnmatch fractions getopt graphlib ipaddress "
    "netrc optparse pprint quopri reprlib shlex string textwrap"
).split()
# Here the tests are themselves the code that is converted.
LANGUAGE = (
    "augassign class dictcomps exception_variations fstring keywordonlyarg named_expressions scope with yield_from"
).split()
# These tests of 3.13 look at the first frame of a traceback, and a converted function has a frame for each block.
FIRST_FRAME = re.compile("test_exception_locations|testExceptionLocation")
SUITES = {name: f"test_{name}" for name in LIBRARY} | {f"test.test_{name}": f"test_{name}" for name in LANGUAGE}


@pytest.mark.skipif(not (find_spec("test") and find_spec("test.test_textwrap")), reason="no `test` package")
def test_cpythons_tests_pass_on_converted_modules(tmp_path):
    command = [sys.executable, Path(__file__).with_name("cpython_suite.py"), json.dumps(SUITES)]
    outcomes = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert all(outcome["converted"] and outcome["tests"] for outcome in outcomes.values())
    failures = {name: trace for outcome in outcomes.values() for name, trace in outcome["failures"].items()}
    assert {name: trace for name, trace in failures.items() if not FIRST_FRAME.search(name)} == {}
