"""What the tools' command lines share."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from typing import Any

from gpugraph.framework import errors


def listed(names: str) -> list[str]:
    """The items of a list with commas."""
    return [name for name in names.replace(" ", "").split(",") if name]


def dtype_numbers(numbers: str) -> int | list[int]:
    """One DataType's number, or one for each input."""
    values = list(map(int, listed(numbers)))
    return values[0] if len(values) == 1 else values


def run_tool(tool: Callable[..., object], argv: Sequence[str] | None, **defaults: Any) -> int:
    """Call `tool` with a keyword for each flag, which has the type of its default. Gives the exit status."""
    parser = argparse.ArgumentParser(description=tool.__doc__)
    for flag, default in defaults.items():
        if isinstance(default, bool):
            parser.add_argument(f"--{flag}", nargs="?", const=True, default=default, type=_truth)
        else:
            parser.add_argument(f"--{flag}", default=default, type=type(default))
    try:
        tool(**vars(parser.parse_args(argv)))
    except (OSError, ValueError, KeyError, AssertionError, errors.OpError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _truth(text: str) -> bool:
    return text.lower() in ("true", "1")
