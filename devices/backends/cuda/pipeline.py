"""The order of a GPU's passes on a trace. They need no GPU."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...codegen.arena import plan_arena
from ...codegen.fusion import fuse
from ...codegen.pipeline import Pass
from ...codegen.trace import LibraryCall, Statement, Trace
from ...codegen.views import Buffer, divide_up
from .codegen import generate_kernels

ALIGNMENT = 256
SCATTER_WORDS_PER_PICK = 2  # of 64-bit scratch memory, for a merge sort of the picks
SCATTER_PIECE = 4096  # updates of one row that are summed apart, so that a very frequent id does not fall to one block


def scatter_scratch_words(picks: int, update_bytes: int) -> int:
    """The 64-bit words that a scatter works in: its keys, and then a row for each piece."""
    return SCATTER_WORDS_PER_PICK * picks + divide_up(update_bytes, 8 * SCATTER_PIECE)


def add_scratch(trace: Trace) -> Trace:
    """Give each scatter its scratch memory, as one more view that it writes."""
    return trace.with_statements(map(_with_scratch, trace.statements))


def _with_scratch(statement: Statement) -> Statement:
    if not (isinstance(statement, LibraryCall) and statement.name in ("scatter_add", "scatter_set")):
        return statement
    rows, updates = statement.reads
    scratch = Buffer(np.dtype(np.uint64), (scatter_scratch_words(rows.size, updates.size * updates.dtype.itemsize),))
    return statement._replace(writes=(*statement.writes, scratch.whole()))


GRAPH_PASSES: tuple[Pass, ...] = (
    fuse,
    generate_kernels,
    add_scratch,
    partial(plan_arena, alignment=ALIGNMENT, holds_ends=True),
)
