"""GPUGRAPH_DEBUG=timings: where the time of a compiled segment goes."""

from __future__ import annotations

import weakref
from collections.abc import Sequence

import numpy as np

from ...codegen.printing import Names, statement_lines
from ...codegen.trace import Statement
from ...support import debug


def watch(launch: object, statements: Sequence[Statement]) -> np.ndarray:
    """The array in which c/runtime.c keeps each statement's least nanoseconds. It is shown when the launch goes."""
    nanoseconds = np.zeros(len(statements), np.int64)
    names = Names()
    texts = ["\n             ".join(statement_lines(each, names)) for each in statements]
    weakref.finalize(launch, _show, texts, nanoseconds)
    return nanoseconds


def _show(texts: Sequence[str], nanoseconds: np.ndarray) -> None:
    lines = (f"{time / 1e3:9.1f} us {text}" for time, text in zip(nanoseconds, texts, strict=True))
    debug.show(f"timings, {nanoseconds.sum() / 1e3:.1f} us in all", "\n".join(lines))
