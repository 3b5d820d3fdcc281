"""Expected output that is kept in fixtures/. UPDATE_GOLDENS=1 rewrites it."""

import os
from pathlib import Path

FIXTURES = Path(__file__).parents[2] / "fixtures"


def assert_matches_golden(text, path):
    if os.environ.get("UPDATE_GOLDENS") == "1":
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8"), "if the change is meant, run `make goldens`"
