"""Kernels for loops that reduce over any axes, and do not use the totals themselves."""

from __future__ import annotations

from typing import NamedTuple

from ....codegen.expressions import definitions
from ....codegen.trace import FusedLoop
from ....codegen.views import Buffer, View, divide_up
from .launches import THREADS, KernelLaunch
from .writer import WARP, Writer, braced, combiner, finishing_loop, identity, in_memory_order, power_of_two

_ENOUGH_BLOCKS = 1024  # to fill any GPU. It does not depend on the GPU, so nor does the order of a sum
# Of one thread's part of a reduction.
_MIN_ITERATIONS = 8
_FEW_ITERATIONS = 64
_MANY_ITERATIONS = 1024


class _Geometry(NamedTuple):
    """A block reduces `columns` packs of results with `lanes` threads each, and `splits` blocks share each of those."""

    along_rows: bool  # whether the reduced elements are the neighbours in memory
    columns: int
    lanes: int
    splits: int


def reduction_launch(loop: FusedLoop) -> tuple[KernelLaunch, FusedLoop | None]:
    """The launch and, if several blocks each leave a part of a total, the loop that reduces those."""
    axes = in_memory_order(loop)
    totals = loop.reductions
    reduced = [axis for axis in axes if not loop.operands[totals[0].operand].strides[axis]]
    kept = [axis for axis in axes if axis not in reduced]
    writer = Writer(loop, axes[-1])
    geometry = _geometry(writer.count(kept), writer.count(reduced), along_rows=axes[-1] in reduced)
    if geometry.splits == 1:
        return _launch(writer, kept, reduced, geometry), None

    shape = (geometry.splits, *(loop.shape[axis] for axis in kept))
    # The finishing loop has a row for each result if they are few, and else a thread.
    order = (*range(1, len(shape)), 0) if geometry.splits >= WARP else tuple(range(len(shape)))
    operands = list(loop.operands)
    partials: list[View] = []
    targets: list[View] = []
    for store in totals:
        target = operands[store.operand]
        partials.append(Buffer(target.dtype, tuple(shape[axis] for axis in order)).whole().untransposed(order))
        targets.append(target._replace(shape=shape, strides=(0, *(target.strides[axis] for axis in kept))))
        strides = dict(zip(kept, partials[-1].strides[1:], strict=True))
        operands[store.operand] = View(
            partials[-1].buffer, 0, loop.shape, tuple(strides.get(a, 0) for a in sorted(axes))
        )
    writer = Writer(loop._replace(operands=tuple(operands)), axes[-1], writer.pack)
    return _launch(writer, kept, reduced, geometry, partials[0].strides[0]), finishing_loop(totals, partials, targets)


def _geometry(results: int, length: int, along_rows: bool) -> _Geometry:
    if along_rows:
        lanes = min(power_of_two(length), max(WARP, power_of_two(length // 4)), THREADS)
    else:
        lanes = min(power_of_two(length // 4), THREADS // min(power_of_two(results), WARP))
    columns = min(THREADS // lanes, results)
    iterations = divide_up(length, lanes)
    if iterations <= _FEW_ITERATIONS:
        return _Geometry(along_rows, columns, lanes, 1)
    wanted = max(_ENOUGH_BLOCKS // divide_up(results, columns), iterations // _MANY_ITERATIONS, 1)
    return _Geometry(along_rows, columns, lanes, min(wanted, iterations // _MIN_ITERATIONS, _ENOUGH_BLOCKS))


def _launch(
    writer: Writer, kept: list[int], reduced: list[int], geometry: _Geometry, split_stride: int = 0
) -> KernelLaunch:
    """A strided loop for each thread's totals, and then a tree reduction in shared memory."""
    loop = writer.loop
    along_rows, columns, lanes, splits = geometry
    lane, column = ("x", "y") if along_rows else ("y", "x")
    results = writer.count(kept)
    blocks = divide_up(results, columns)
    body = [
        *writer.digits("(Index)block", {"split": splits, "part": blocks}),
        f"const Index k = part * blockDim.{column} + threadIdx.{column};",
        f"const bool is_inside = k < {writer.number(results)};",
        *writer.coordinates("k", kept),
        *writer.offsets("at", kept),
    ]
    dtypes = {store.operand: loop.operands[store.operand].dtype for store in loop.reductions}
    totals = {n: f"total{n}" for n in dtypes}
    body += [f"auto total{n} = filled<{writer.pack}>({identity(how, dtypes[n])});" for how, n, _ in loop.reductions]
    iteration = [
        *writer.coordinates("r", reduced),
        *writer.offsets("in", reduced, "at"),
        *writer.loads("in"),
        *writer.computed(definitions(loop.scalars, writer.elements), totals),
        *writer.stores("in"),
    ]
    body += [
        f"const Index stop = is_inside ? {writer.number(writer.count(reduced))} : 0;",
        f"const Index step = {writer.number(splits * lanes)};",
        *([] if writer.plain_stores else ["#pragma unroll 4"]),  # so that several loads are under way
        *braced(f"for (Index r = split * blockDim.{lane} + threadIdx.{lane}; r < stop; r += step)", iteration),
    ]
    # One array serves each total in turn, so that any number of them fit in shared memory.
    size = max(dtype.itemsize for dtype in dtypes.values()) * (1 if along_rows else writer.pack)
    body.append(f"__shared__ Pack<long long, 2> shared[{THREADS * size // 16}];")
    tree = f"shared, threadIdx.{lane}, blockDim.{lane}, {1 if along_rows else 'blockDim.x'}"
    finish = []
    for how, n, _ in loop.reductions:
        combine = combiner(how, dtypes[n])
        own = f"pack_total(total{n}, {combine})" if along_rows else f"total{n}"
        body.append(f"const auto y{n} = block_total({own}, {tree}, {combine});")
        finish.append(
            f"a.p{n}[{writer.offset(n, 'to')}] = y{n}.at[0];" if along_rows else writer.store(n, "to", f"y{n}")
        )
    finish = [*writer.offsets("to", (), "at", f"split * {writer.number(split_stride)}"), *finish]
    body += braced(f"if (is_inside && threadIdx.{lane} == 0)", finish)
    return writer.launch(body, blocks * splits, (lanes, columns) if along_rows else (columns, lanes))
