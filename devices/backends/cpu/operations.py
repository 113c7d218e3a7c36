"""The functions of c/interpreter.c, from the table of expressions. Running this module rewrites c/operations.h.

That file is checked in, since a wheel is built where the package cannot be imported.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from ...codegen.expressions import (
    C_TYPES,
    COSTLY,
    OPERATIONS,
    PREDICATES,
    REDUCTIONS,
    expression,
    needs_widening,
    template,
)
from .toolchain import SOURCES
from .totals import Total

HEADER = SOURCES / "operations.h"
_BOOL = np.dtype(bool)
_ONLY_ON_A_GPU = ("philox_word",)
_SLOW = COSTLY | {"floor_divide"}  # too slow to spend on elements that are not there
_RARE = frozenset(map(np.dtype, ["int8", "uint8", "int16", "uint16", "uint64"]))  # not worth the time to vectorise


@cache
def function_name(op: str, result: np.dtype, argument: np.dtype) -> str:
    """The function for an operation whose last argument has a dtype."""
    if op == "copy" and result == argument:
        return f"move_{result.itemsize}"
    return f"{op}_{argument}_as_{result}"


def header() -> str:
    """The text of HEADER."""
    lines = ["/* Written by `python -m gpugraph.devices.backends.cpu.operations`, from codegen/expressions.py. */"]
    for op, result, argument in _operations():
        first = _BOOL if op == "where" else argument
        types = ", ".join(C_TYPES[each] for each in (result, first, argument))
        loop = _loop(op, result, argument)
        text = expression(op, result, argument, "abc")
        lines.append(f"OPERATION({function_name(op, result, argument)}, {loop}, {types}, {text})")
    reductions = [(how, dtype) for how in REDUCTIONS for dtype in C_TYPES if template(REDUCTIONS[how], dtype)]
    for total in dict.fromkeys(Total.of(how, dtype) for how, dtype in reductions):
        types = f"{C_TYPES[total.dtype]}, {total.ctype}"
        fold, loop = (f"PLAIN_{total.fold}", "PLAINLY") if total.dtype in _RARE else (total.fold, "EXACTLY")
        lines += [fold, f"REDUCTION({total.name}, {loop}, {types}, {total.identity}, {total.combined('a', 'b')})"]
    return "\n".join(lines) + "\n"


def _loop(op: str, result: np.dtype, argument: np.dtype) -> str:
    """The macro that goes over an operation's elements."""
    is_common_copy = op == "copy" and (result == argument or np.float32 in (result, argument))
    if not (_RARE.isdisjoint([result, argument]) or is_common_copy):
        return "PLAINLY"
    return "EXACTLY" if op in _SLOW else "IN_GRAINS"


def _operations() -> Iterator[tuple[str, np.dtype, np.dtype]]:
    """Each operation, with the dtypes of its result and of its last argument."""
    from ml_dtypes import bfloat16

    dtypes = [*C_TYPES, np.dtype(np.float16), np.dtype(bfloat16)]
    for argument in dtypes:
        for result in dtypes:
            is_needed = argument.kind == "u" if result == argument else not needs_widening("copy", [result, argument])
            if is_needed:
                yield "copy", result, argument
    for op in OPERATIONS:
        for dtype in C_TYPES:
            if op not in ("copy", *_ONLY_ON_A_GPU) and template(op, dtype):
                yield op, _BOOL if op in PREDICATES else dtype, dtype


if __name__ == "__main__":
    HEADER.write_text(header())
