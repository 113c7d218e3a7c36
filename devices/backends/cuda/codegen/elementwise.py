"""Kernels for loops that reduce nothing."""

from __future__ import annotations

import math

from ....codegen.expressions import C_TYPES, definitions
from ....codegen.trace import FusedLoop
from ....codegen.views import Role, divide_up
from .launches import THREADS, KernelLaunch
from .writer import WARP, Writer, braced, in_memory_order

_TILE_ROWS = THREADS // WARP  # that a block does at a time
_MIN_TILED_SIDE = 16
_MAX_TILES = 4  # of 8-byte elements, these fill most of a block's 48 kB


def elementwise_launch(loop: FusedLoop) -> KernelLaunch:
    """A thread for each pack; or, if some operand is transposed against the others, a block for each tile."""
    axes = in_memory_order(loop)
    for across in axes[:-1]:
        if transposed := _transposed_operands(loop, axes[-1], across):
            return _tiled(loop, axes, across, transposed)
    writer = Writer(loop, axes[-1] if axes else None)
    count = writer.count(axes)
    body = [
        "const Index k = (Index)block * blockDim.x + threadIdx.x;",
        f"if (k >= {writer.number(count)}) return;",
        *writer.coordinates("k", axes),
        *writer.offsets("at", axes),
        *writer.loads("at"),
        *writer.computed(definitions(loop.scalars, writer.elements)),
        *writer.stores("at"),
    ]
    return writer.launch(body, divide_up(count, THREADS), (THREADS, 1))


def _transposed_operands(loop: FusedLoop, along: int, across: int) -> list[int]:
    """Those that are loaded, and whose neighbours in memory lie across the threads' direction."""
    if min(loop.shape[along], loop.shape[across]) < _MIN_TILED_SIDE:
        return []
    in_memory = [view for view in dict.fromkeys(loop.reads) if view.buffer.role is not Role.INDEX]
    found = [view for view in in_memory if view.strides[across] == 1 and abs(view.strides[along]) > 1]
    return [loop.operands.index(view) for view in found[:_MAX_TILES]]


def _tiled(loop: FusedLoop, axes: list[int], across: int, transposed: list[int]) -> KernelLaunch:
    """The transposed operands are read in their own order into shared memory, and from there in the loop's."""
    writer = Writer(loop, None)
    along = axes[-1]
    others = [axis for axis in axes if axis not in (along, across)]
    sizes = {f"i{axis}": loop.shape[axis] for axis in others}
    sizes |= {f"tile{axis}": divide_up(loop.shape[axis], WARP) for axis in (across, along)}
    is_inside = " && ".join(f"i{axis} < {writer.number(loop.shape[axis])}" for axis in (across, along))

    def over_tile(by_thread: int, by_row: int, lines: list[str]) -> list[str]:
        element = [
            f"const int row = threadIdx.y + turn * {_TILE_ROWS};",
            f"const Index i{by_thread} = tile{by_thread} * {WARP} + threadIdx.x;",
            f"const Index i{by_row} = tile{by_row} * {WARP} + row;",
            *braced(f"if ({is_inside})", [*writer.offsets("in", (across, along), "at"), *lines]),
        ]
        return braced(f"EACH(turn, {WARP // _TILE_ROWS})", element)

    staging = [f"staged{n}[row][threadIdx.x] = a.p{n}[{writer.offset(n, 'in')}];" for n in transposed]
    loads = [f"const auto x{n} = {writer.load(n, 'in')};" for n in writer.loaded if n not in transposed]
    elements = [f"staged{n}[threadIdx.x][row]" if n in transposed else x for n, x in enumerate(writer.elements)]
    body = [
        *writer.digits("(Index)block", sizes),
        *writer.offsets("at", others),
        # The spare column puts a column's elements in different banks.
        *(f"__shared__ {C_TYPES[loop.operands[n].dtype]} staged{n}[{WARP}][{WARP + 1}];" for n in transposed),
        *over_tile(across, along, staging),
        "__syncthreads();",
        *over_tile(
            along, across, [*loads, *writer.computed(definitions(loop.scalars, elements)), *writer.stores("in")]
        ),
    ]
    return writer.launch(body, math.prod(sizes.values()), (WARP, _TILE_ROWS))
