"""The manual's Python runs, and its links lead somewhere."""

import re
import textwrap
from urllib.parse import unquote, urlsplit

import pytest

from gpugraph.devices.backends.cpu import toolchain
from tests.processes import ROOT, python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^ *```(?P<language>\w*)[^\n]*\n(?P<code>.*?)^ *```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def program_of(page):
    """A page's Python blocks in order, each on the lines that it has in the page."""
    text, program = read(page), ""
    for block in FENCE.finditer(text):
        if block["language"] in ("python", "py"):
            program += "\n" * (text.count("\n", 0, block.start("code")) - program.count("\n"))
            program += textwrap.dedent(block["code"])
    return program


def run(page, directory):
    script = directory / f"{page.stem}_md.py"
    script.write_text(program_of(page), encoding="utf-8")
    return python("-m", "gpugraph", script.name, cwd=directory)


def anchors(page):
    headings = re.findall(r"^#+ +(.+)$", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.strip().lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    for link in re.findall(r"\]\(([^)\s]+)", prose):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if url.scheme:
            continue
        if not target.exists() or (url.fragment and target.suffix == ".md" and url.fragment not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", [page for page in PAGES if program_of(page)], ids=lambda page: page.name)
def test_a_pages_python_runs(page, tmp_path):
    process = run(page, tmp_path)
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_resolve(page):
    assert not list(broken_links(page))


def test_a_faulty_page_is_caught(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `title`\n```python\nx = 0\n```\n```sh\nf[0](y)\n```\n  ```python\n  1 / x\n  ```\n"
        "[a](#a-title) [b](page.md#absent) [`c`](absent.md) [d](https://example.com/absent.md)"
    )
    assert list(broken_links(page)) == ["page.md#absent", "absent.md"]
    failure = run(page, tmp_path).stderr
    assert "line 9" in failure
    assert "ZeroDivisionError" in failure


@pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
def test_the_worked_example_shows_real_output(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setenv("GPUGRAPH_DEBUG", "all")
    page = ROOT / "docs" / "architecture.md"
    printed = run(page, tmp_path).stderr
    shown = [block["code"] for block in FENCE.finditer(read(page)) if block["language"] == "text"]
    assert len(shown) == 5
    assert [text for text in shown if text not in printed] == []
