"""Text for a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """`text` with its control characters escaped: a name from a file must not steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in aligned columns."""
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
