"""The order of the CPU's passes on a trace."""

from __future__ import annotations

from functools import partial

from ...codegen.arena import plan_arena
from ...codegen.fusion import fuse
from ...codegen.pipeline import Pass
from .convolutions import lower_convolutions
from .gemm import (
    expand_thin_matmuls,
    form_gemms,
    fuse_epilogues,
    pack_shared_operands,
    read_through_copies,
    split_depths,
)
from .row_blocks import block_rows
from .row_updates import fuse_row_updates
from .rows import fuse_row_sums
from .tasks import split_loops

_ALIGNMENT = 64

# These leave the Tasks, Gemms and library calls that c/runtime.c runs.
NATIVE_PASSES: tuple[Pass, ...] = (
    lower_convolutions,
    fuse_row_sums,
    expand_thin_matmuls,
    form_gemms,
    read_through_copies,
    pack_shared_operands,
    fuse,
    fuse_row_updates,
    block_rows,
    split_depths,
    fuse_epilogues,
    split_loops,
    partial(plan_arena, alignment=_ALIGNMENT),
)

# The two that are left out cut arrays into a number of pieces, which a Size may be too small for.
SIZED_PASSES = tuple(each for each in NATIVE_PASSES if each not in (block_rows, split_depths))

REPLAY_PASSES: tuple[Pass, ...] = (partial(plan_arena, alignment=_ALIGNMENT, holds_ends=True),)
