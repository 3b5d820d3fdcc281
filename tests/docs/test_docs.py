"""The manual's Python blocks run, and its links lead somewhere."""

import re
import runpy
import textwrap
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])

FENCE = re.compile(r"^ *```(?P<language>\w*).*\n(?P<code>(?:.*\n)*?) *```$", re.MULTILINE)
LINK = re.compile(r"""(?:\]\(|\b(?:src|href)="|^\[[^\]^]+\]: +)([^\s)"]+)""", re.MULTILINE)


def script_of(page):
    """The page's Python blocks, each on the lines that it has in the page, so that tracebacks point into the page."""
    text, script = page.read_text("utf-8"), ""
    for block in FENCE.finditer(text):
        if block["language"] == "python":
            script += "\n" * (text.count("\n", 0, block.start("code")) - script.count("\n"))
            script += textwrap.dedent(block["code"])
    return script


def prose_of(page):
    return FENCE.sub("", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    return target.exists() and (not url.fragment or target.suffix != ".md" or url.fragment in anchors_of(target))


def broken_links(page):
    return [link for link in LINK.findall(re.sub(r"`[^`]*`", "", prose_of(page))) if not resolves(link, page)]


def run(page, folder):
    # A real file, because graphlift reads the source of what it converts.
    script = folder / f"{page.stem}.py"
    script.write_text(script_of(page), "utf-8")
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert broken_links(page) == []


def test_a_failing_block_is_caught_at_its_line_in_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n```sh\nmake test\n```\n- item\n  ```python\n  assert x == 2\n  ```\n")
    with pytest.raises(AssertionError) as failure:
        run(page, tmp_path)
    assert list(failure.traceback)[-1].lineno + 1 == 9


def test_missing_files_and_headings_are_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `title`\n[a](#a-title) [b](page.md#gone) ![c](gone.svg) `f[0](x)` [d](https://example.com)\n")
    assert broken_links(page) == ["page.md#gone", "gone.svg"]
