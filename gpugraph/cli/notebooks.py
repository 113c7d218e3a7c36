"""Reads the Python in a Jupyter notebook, with no IPython."""

from __future__ import annotations

import ast
import json
import re
import textwrap

from gpugraph.formats.text import utf8_text

_CELL_MAGIC = re.compile(r"\s*%%(?P<name>\w+)(?P<arguments>.*)")
_RUN_THEIR_CELL = {"time", "timeit", "capture", "prun", "debug", "python", "python3"}
_RUNS_ITS_LINE = re.compile(r"(\s*(?:[\w, ]+= *)?)%(?:time|timeit|prun) +(?:-[nrp] ?\d+ +|-\w+ +)*(.*)")
_MAGIC = re.compile(r"(\s*)(?:(?:[\w, ]+= *)?[%!?].*|[\w.*]+\?\??\s*|(?:pip|conda|cd|ls|cat|mkdir|rm|cp|mv|run) .*)")


def code_cells(content: bytes) -> dict[int, str]:
    """The source of each code cell, by its number from 1 among all cells. Raises ValueError if it is no notebook."""
    try:
        notebook = json.loads(utf8_text(content).decode())
        if notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python").lower()[:6] != "python":
            return {}
        sheets = notebook.get("worksheets", [notebook])  # version 3 has these, and `input` for `source`
        cells = [cell for sheet in sheets for cell in sheet["cells"]]
        return {
            number: "".join(cell["input" if "input" in cell else "source"])
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        }
    except (ValueError, TypeError, AttributeError, KeyError) as error:
        raise ValueError(f"not a Jupyter notebook ({type(error).__name__}: {error})") from None


def parse_cell(source: str) -> ast.Module:
    """A cell's tree, without its magics and shell commands. Lines keep their numbers."""
    if magic := _CELL_MAGIC.match(source):
        is_python = magic["name"] in _RUN_THEIR_CELL or magic["arguments"].strip().endswith(".py")
        source = source if is_python else ""
    lines = re.split(r"\r\n?|\n", textwrap.dedent(source))
    # Only a line that Python rejects is a magic: one that starts with % may continue an expression or a string.
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if timed := _RUNS_ITS_LINE.fullmatch(lines[at]):
                lines[at] = timed[1] + timed[2]
            elif magic := _MAGIC.fullmatch(lines[at]):
                end = next((end for end in range(at, len(lines)) if not lines[end].endswith("\\")), at)
                lines[at : end + 1] = [magic[1] + "pass"] + [""] * (end - at)
            else:
                raise


def without_magics(source: str) -> str:
    """A cell without the lines that look like magics, for when Python 3 cannot say which they are."""
    return re.sub(r"^([ \t]*)[%!].*", r"\1pass", textwrap.dedent(source), flags=re.MULTILINE)
