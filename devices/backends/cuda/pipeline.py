"""The order of a GPU's passes on a trace. They need no GPU."""

from __future__ import annotations

from functools import partial

import numpy as np

from ...codegen.arena import plan_arena
from ...codegen.fusion import Limits, fuse
from ...codegen.pipeline import Pass
from ...codegen.trace import LibraryCall, Map, Statement, Trace
from ...codegen.views import Buffer, Role, divide_up
from .codegen import MAX_ROW_WIDTH, batch_launches, generate_kernels

ALIGNMENT = 256
SCATTER_WORDS_PER_PICK = 2  # of 64-bit scratch memory, for a merge sort of the picks
SCATTER_PIECE = 4096  # updates of one row that are summed apart, so that a very frequent id does not fall to one block
SCAN_STRETCH = 64  # the elements of a cumulative sum that one thread adds
# Arithmetic is cheap beside memory. More Maps could have more addresses than a kernel's argument holds.
LIMITS = Limits(maps=96, streams=24, row_width=MAX_ROW_WIDTH, recomputed_bytes=64 << 10, never_recomputed=frozenset())


def scatter_scratch_words(picks: int, update_bytes: int) -> int:
    """The 64-bit words that a scatter works in: its keys, and then a row for each piece."""
    return SCATTER_WORDS_PER_PICK * picks + divide_up(update_bytes, 8 * SCATTER_PIECE)


def inline_philox(trace: Trace) -> Trace:
    """A Map for each range of random words, so that the loop that uses them draws them."""
    return trace.with_statements(map(_as_map, trace.statements))


def _as_map(statement: Statement) -> Statement:
    if not (isinstance(statement, LibraryCall) and statement.name == "philox_range"):
        return statement
    (words,) = statement.writes
    start, seeds = statement.reads
    numbers = (view.broadcast(words.shape) for view in (start, seeds.indexed((0,)), seeds.indexed((1,))))
    return Map("philox_word", words, (*numbers, Buffer(start.dtype, words.shape, Role.INDEX).whole()))


def add_scratch(trace: Trace) -> Trace:
    """Give each scatter and each scan its scratch memory, as one more view that it writes."""
    return trace.with_statements(map(_with_scratch, trace.statements))


def _with_scratch(statement: Statement) -> Statement:
    match statement:
        case LibraryCall("scatter_add" | "scatter_set", _, [rows, updates]):
            words = scatter_scratch_words(rows.size, updates.size * updates.dtype.itemsize)
        case LibraryCall("cumsum", _, [source]):
            outer, length, inner = source.shape
            words = 1
            while (length := divide_up(length, SCAN_STRETCH)) > 1:  # the totals of each level
                words += outer * length * inner
        case _:
            return statement
    return statement._replace(writes=(*statement.writes, Buffer(np.dtype(np.uint64), (words,)).whole()))


GRAPH_PASSES: tuple[Pass, ...] = (
    inline_philox,
    partial(fuse, limits=LIMITS),
    generate_kernels,
    batch_launches,
    add_scratch,
    partial(plan_arena, alignment=ALIGNMENT, holds_ends=True),
)
