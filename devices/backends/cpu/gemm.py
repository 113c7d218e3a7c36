"""The passes that shape a trace's matmuls for c/gemm.c, so that their operands pass through memory seldom."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

import numpy as np

from ...codegen.printing import Names, format_shape, loop_body, statement_lines
from ...codegen.trace import FusedLoop, LibraryCall, Map, Scalar, Statement, Store, Trace
from ...codegen.views import Buffer, Role, Runs, View
from ...ir.program import Instruction
from ...support.sizes import bound
from .table import DEPTH, MAX_AXES, MAX_PANEL_BYTES

_MAX_SHARED_BYTES = 16 << 20
_MAX_PARTS = 32
_MIN_PART_DEPTH = 512
_MIN_PART_WORK = 1 << 18
_PART_TRAFFIC = 8  # the smaller operand is this many times as large as all the parts of a result


class Gemm(NamedTuple):
    """A matmul. `a` may have several axes for each of its three, which `rows` (with the batch) and `depth` tell."""

    result: View
    a: View
    b: View
    rows: Runs
    depth: Runs
    instruction: Instruction
    is_packed: bool = False  # `b` is what the library call `pack` wrote
    epilogue: FusedLoop | None = None  # runs on each strip of the result while that is in the cache
    is_unmaterialized: bool = False  # only the epilogue sees the result, which then needs no memory
    parts: int = 1  # of the depth, each of which gives one matrix of the result
    summed_rows: int = 0  # that go into one partial result of the epilogue's reductions
    partial_strides: tuple[int, ...] = ()  # by operand of the epilogue: the elements from one of those to the next

    @property
    def reads(self) -> tuple[View, ...]:
        return self.a, self.b, *self._in_memory(self.epilogue.reads if self.epilogue else ())

    @property
    def writes(self) -> tuple[View, ...]:
        return self._in_memory((self.result, *(self.epilogue.writes if self.epilogue else ())))

    @property
    def k(self) -> int:
        return math.prod(size for size, _ in self.depth)

    def _in_memory(self, views: Sequence[View]) -> tuple[View, ...]:
        return tuple(view for view in views if not (self.is_unmaterialized and view.buffer is self.result.buffer))


@statement_lines.register
def _gemm_lines(gemm: Gemm, names: Names) -> Sequence[str]:
    b = f"packed {names.view(gemm.b)}" if gemm.is_packed else names.view(gemm.b)
    line = f"{names.view(gemm.result)} = gemm({names.view(gemm.a)}, {b})"
    if gemm.parts > 1:
        line += f" in {gemm.parts} parts"
    if gemm.epilogue is None:
        return [line]
    if gemm.is_unmaterialized:
        line += ", unmaterialized"
    return [f"{line}, with epilogue {format_shape(gemm.epilogue.shape)}:", *loop_body(gemm.epilogue, names)]


def _is_matmul(statement: Statement) -> TypeGuard[LibraryCall]:
    return isinstance(statement, LibraryCall) and statement.name == "matmul"


def expand_thin_matmuls(trace: Trace) -> Trace:
    """Maps for each matmul with a vector, which would fill one lane of the microkernel. As a loop it also fuses."""
    statements: list[Statement] = []
    for each in trace.statements:
        is_thin = _is_matmul(each) and 1 in (*each.reads[0].shape[1:], each.reads[1].shape[2])
        statements += _as_maps(*each.writes, *each.reads) if is_thin else [each]
    return trace.with_statements(statements)


def _as_maps(result: View, a: View, b: View) -> list[Map]:
    shape = (*a.shape, b.shape[2])  # batch, m, k, n
    every = slice(None)
    views = [a.indexed((..., None)), b.indexed((every, None)), result.indexed((every, every, None))]
    largest = max(views, key=lambda view: view.size).broadcast(shape)
    order = sorted(range(len(shape)), key=lambda axis: -largest.strides[axis])
    a, b, result = (view.broadcast(shape).transposed(order) for view in views)
    terms = Buffer(a.dtype, a.shape).whole()
    if shape[2] == 1:  # a sum starts from +0, so it is never -0
        zero = Buffer(a.dtype, (), Role.CONSTANT, np.zeros((), a.dtype)).whole().broadcast(a.shape)
        return [Map("multiply", terms, (a, b)), Map("add", result, (terms, zero))]
    return [Map("multiply", terms, (a, b)), Map("sum", result, (terms,))]


def form_gemms(trace: Trace) -> Trace:
    """A Gemm for each matmul."""
    return trace.with_statements(_as_gemm(each) if _is_matmul(each) else each for each in trace.statements)


def _as_gemm(matmul: LibraryCall) -> Gemm:
    a, b = matmul.reads
    batch, m, k = zip(a.shape, a.strides, strict=True)
    return Gemm(matmul.writes[0], a, b, _merged(a, (batch, m)), (k,), matmul.instruction)


def _merged(view: View, axes: Runs) -> Runs:
    return view._replace(shape=tuple(size for size, _ in axes), strides=tuple(stride for _, stride in axes)).runs


def read_through_copies(trace: Trace) -> Trace:
    """Drop each copy that is made just to be a Gemm's `a`. For a convolution, this is implicit im2col."""
    uses = Counter(view.buffer for each in trace.statements for view in each.reads + each.writes)
    last_write: dict[Buffer, int] = {}
    kept = dict(enumerate(trace.statements))
    for position, each in enumerate(trace.statements):
        if isinstance(each, Gemm) and uses[each.a.buffer] == 2 and each.a.buffer in last_write:
            copied_at = last_write[each.a.buffer]
            direct = _reading_through(trace.statements[copied_at], each)
            if direct and last_write.get(direct.a.buffer, -1) < copied_at:
                kept[position] = direct
                del kept[copied_at]
        last_write.update({view.buffer: position for view in each.writes})
    return trace.with_statements(kept.values())


def _reading_through(copy: Statement, gemm: Gemm) -> Gemm | None:
    """The Gemm with the source of the copy that made its `a` in place of that, if it can be read as it lies."""
    if not (isinstance(copy, Map) and copy.op == "copy" and copy.target.is_whole):
        return None
    (source,) = copy.sources
    is_transposed = gemm.a.strides[2] != 1
    as_copied = gemm.a.transposed((0, 2, 1)) if is_transposed else gemm.a
    if as_copied.buffer.role is not Role.TEMPORARY or source.dtype != as_copied.dtype or not as_copied.is_whole:
        return None
    groups = _grouped(source.runs, as_copied.shape)
    if groups is None:
        return None
    batch, middle, inner = groups
    rows = batch + (inner if is_transposed else middle)
    depth = middle if is_transposed else inner
    if max(len(rows), len(depth)) > MAX_AXES:
        return None
    return gemm._replace(a=source, rows=_merged(source, rows), depth=depth)


def _grouped(runs: Runs, shape: Sequence[int]) -> list[Runs] | None:
    """The runs that each axis of `shape` spans, in C order. None if an axis and a run do not divide evenly."""
    remaining = list(runs)
    groups: list[Runs] = []
    for size in reversed(shape):
        group: Runs = ()
        while size > 1:
            length, stride = remaining.pop()
            taken = min(length, size)
            if length % taken or size % taken:
                return None
            if length > taken:  # the rest of this run belongs to the next axis out
                remaining.append((length // taken, stride * taken))
            group = ((taken, stride), *group)
            size //= taken
        groups.insert(0, group)
    return groups


def split_depths(trace: Trace) -> Trace:
    """Split-K: a deep Gemm with a small result becomes a sum of parts, so that no two threads read the same data."""
    statements: list[Statement] = []
    for each in trace.statements:
        if isinstance(each, Gemm) and (parts := _parts(each)) > 1:
            partials = Buffer(each.result.dtype, (parts, *each.result.shape[1:])).whole()
            total = reduction_of("sum", partials, each.result.buffer)
            statements += [each._replace(result=partials, parts=parts), total]
        else:
            statements.append(each)
    return trace.with_statements(statements)


def _parts(gemm: Gemm) -> int:
    matrices, m, n = gemm.result.shape
    k = gemm.k
    most = min(_MAX_PARTS, k // _MIN_PART_DEPTH, m * k * n // _MIN_PART_WORK, k // (_PART_TRAFFIC * max(m, n)))
    return power_of_two_within(most) if matrices == 1 and gemm.result.is_whole else 1


def reduction_of(how: str, partials: View, target: Buffer) -> FusedLoop:
    """The loop that reduces dense partial results over their first axis."""
    shape = (partials.shape[0], math.prod(target.shape))
    operands = partials._replace(shape=shape, strides=(shape[1], 1)), View(target, 0, shape, (0, 1))
    return FusedLoop(shape, operands, (Scalar("load", target.dtype, (0,)),), (Store(how, 1, 0),))


def power_of_two_within(limit: int) -> int:
    """The largest that is no more than `limit`, or else 1. So many chunks share out evenly among most threads."""
    return 1 << max(limit, 1).bit_length() - 1


def pack_shared_operands(trace: Trace) -> Trace:
    """Pack once a `b` that several Gemms use with no write to it between them."""
    last_write: dict[Buffer, int] = {}
    sharers: dict[tuple[View, int | None], dict[int, Gemm]] = {}
    for position, each in enumerate(trace.statements):
        if isinstance(each, Gemm) and each.b.shape[0] == 1 and each.b.size * each.b.dtype.itemsize <= _MAX_SHARED_BYTES:
            sharers.setdefault((each.b, last_write.get(each.b.buffer)), {})[position] = each
        last_write.update({view.buffer: position for view in each.writes})
    replacements = [[each] for each in trace.statements]
    for (b, _), gemms in sharers.items():
        if len(gemms) > 1:
            _, depth, n = b.shape
            padding = -n % (MAX_PANEL_BYTES // b.dtype.itemsize)
            packed = Buffer(b.dtype, (depth, n + padding)).whole()
            for position, gemm in gemms.items():
                replacements[position] = [gemm._replace(b=packed, is_packed=True)]
            first = min(gemms)
            replacements[first].insert(0, LibraryCall("pack", (packed,), (b,), gemms[first].instruction))
    return trace.with_statements(each for replacement in replacements for each in replacement)


def fuse_epilogues(trace: Trace) -> Trace:
    """Each Gemm moves down to the first loop that reads its result, and takes that loop in, where it can."""
    users = Counter(buffer for each in trace.statements for buffer in {v.buffer for v in each.reads + each.writes})
    last_write: dict[Buffer, int] = {}
    unread: dict[Buffer, tuple[int, Gemm]] = {}
    kept = dict(enumerate(trace.statements))
    for position, each in enumerate(trace.statements):
        met = [unread.pop(view.buffer) for view in each.reads + each.writes if view.buffer in unread]
        last_write.update({view.buffer: position for view in each.writes})
        if isinstance(each, Gemm) and each.parts == 1:
            unread[each.result.buffer] = position, each
        if not isinstance(each, FusedLoop):
            continue
        for gemm_at, gemm in sorted(met, key=lambda pair: -pair[0]):
            is_movable = all(last_write.get(view.buffer, -1) < gemm_at for view in gemm.reads)
            if is_movable and (epilogue := _as_epilogue(each, gemm.result)):
                result = gemm.result.buffer
                is_unmaterialized = result.role is Role.TEMPORARY and users[result] == 2 and bound(gemm.k) <= DEPTH
                kept[position] = gemm._replace(epilogue=epilogue, is_unmaterialized=is_unmaterialized)
                del kept[gemm_at]
                break
    return trace.with_statements(kept.values())


def _as_epilogue(loop: FusedLoop, result: View) -> FusedLoop | None:
    """The loop over the rows and columns of a Gemm's result, if any rectangle of it can be done on its own."""
    if math.prod(loop.shape) != result.size:
        return None
    columns = result.shape[2]
    rows = result.size // columns
    shape = (rows, columns)
    operands = tuple(filter(None, (view.reshaped(shape) for view in loop.operands)))
    results = [view for view in operands if view.buffer is result.buffer]
    if len(operands) < len(loop.operands) or results != [result.reshaped(shape)]:
        return None
    if any(not (result.shape[0] == 1 and operands[each.operand].strides == (0, 1)) for each in loop.reductions):
        return None
    return loop._replace(shape=shape, operands=operands)
