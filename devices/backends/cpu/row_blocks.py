"""Narrow layers over many rows, run a block of rows at a time, so that what passes between them stays in the cache."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ...codegen.arena import plan_arena
from ...codegen.printing import Names, indented, statement_lines
from ...codegen.trace import FusedLoop, Statement, Trace
from ...codegen.views import Buffer, Role, View, divide_up
from .gemm import Gemm, fuse_epilogues, reduction_of
from .table import BLOCK_ARENA_BYTES
from .tasks import split_loops

_MIN_ROWS = 2048
_MAX_WIDTH = 64  # of both sides of a layer; a wider one has work enough to hide its memory traffic
_CACHED_BYTES = 256 << 10  # of one block's temporaries
_MIN_SAVED_BYTES = 2 << 20
_BLOCK_ROWS = range(96, 512 + 1, 16)
_WANTED_BLOCKS = 32  # for the threads to share
_MIN_LAST_ROWS = 33  # a shorter block would need loops of its own
_ALIGNMENT = 64


class MovingInput(NamedTuple):
    """What a block sees of a buffer. It moves on by `step` elements from one block to the next."""

    buffer: Buffer
    step: int


class RowBlocks(NamedTuple):
    """Independent runs of a trace, whose inputs move along buffers. The last block has a trace of its own."""

    block_count: int
    block: Trace
    last_block: Trace
    inputs: tuple[MovingInput, ...]
    reads: tuple[View, ...]
    writes: tuple[View, ...]


@statement_lines.register
def _block_lines(blocks: RowBlocks, names: Names) -> Sequence[str]:
    inputs = zip(blocks.block.inputs, blocks.inputs, strict=True)
    lines = [f"{names.buffer(inner)} = {names.buffer(buffer)} by {step}" for inner, (buffer, step) in inputs]
    lines += [line for each in blocks.block.statements for line in statement_lines(each, names)]
    return [f"{blocks.block_count} blocks of rows:", *indented(lines)]


def with_inner_statements(statements: Iterable[Statement]) -> Iterator[Statement]:
    """The statements, and those within them."""
    for each in statements:
        yield each
        if isinstance(each, RowBlocks):
            yield from (*each.block.statements, *each.last_block.statements)


class _Access(NamedTuple):
    """One operand of a statement that goes row by row. Its first row is `view`."""

    view: View
    step: int  # elements from one row to the next
    is_written: bool = False

    @property
    def is_own_row(self) -> bool:
        """Whether it keeps within the row of its buffer that has the same number."""
        reaches = [(size - 1) * stride for size, stride in zip(self.view.shape, self.view.strides, strict=True)]
        first = self.view.offset + sum(min(reach, 0) for reach in reaches)
        last = self.view.offset + sum(max(reach, 0) for reach in reaches)
        return 0 <= first <= last < self.step


def _with_rows(statement: Statement, rows: int, count: int, views: Sequence[View] = ()) -> Statement:
    """A statement over `rows` rows, cut down to the first `count`. `views` take the place of its own, but for shape."""
    if isinstance(statement, FusedLoop):
        shape = (statement.shape[0] // rows * count, *statement.shape[1:])
        operands = tuple(view._replace(shape=shape) for view in views or statement.operands)
        return statement._replace(shape=shape, operands=operands)
    assert isinstance(statement, Gemm)
    result, a, b = views or (statement.result, statement.a, statement.b)
    if statement.k == rows:
        a, b = a._replace(shape=(*a.shape[:2], count)), b._replace(shape=(1, count, b.shape[2]))
        return statement._replace(result=result, a=a, b=b, depth=((count, a.strides[2]),))
    result, a = (view._replace(shape=(1, count, view.shape[2])) for view in (result, a))
    return statement._replace(result=result, a=a, b=b, rows=((count, a.strides[1]),))


def _is_narrow(gemm: Gemm) -> bool:
    """Whether it is a product of plain matrices that has just one long side, which is its rows or its depth."""
    matrices, m, n = gemm.result.shape
    is_plain = matrices == 1 and gemm.a.shape == (1, m, gemm.k) and not (gemm.is_packed and gemm.k > m)
    is_plain &= (gemm.rows, gemm.depth) == (((m, gemm.a.strides[1]),), ((gemm.k, gemm.a.strides[-1]),))
    return is_plain and max(min(m, gemm.k), n) <= _MAX_WIDTH and max(m, gemm.k) >= _MIN_ROWS


def _accesses(statement: Statement, rows: int) -> list[_Access] | None:
    """One for each operand, if the statement goes through `rows` rows one by one. A sum over them has no step."""
    if isinstance(statement, FusedLoop) and statement.shape and statement.shape[0] % rows == 0:
        per_row = statement.shape[0] // rows
        written = {store.operand for store in statement.stores}
        return [
            _Access(view._replace(shape=(per_row, *view.shape[1:])), per_row * view.strides[0], index in written)
            for index, view in enumerate(statement.operands)
        ]
    if not (isinstance(statement, Gemm) and _is_narrow(statement) and rows in statement.a.shape):
        return None
    row = _with_rows(statement, rows, 1)
    assert isinstance(row, Gemm)
    if statement.k == rows:
        return [_Access(row.result, 0, True), _Access(row.a, row.a.strides[2]), _Access(row.b, row.b.strides[1])]
    return [_Access(row.result, row.result.strides[1], True), _Access(row.a, row.a.strides[1]), _Access(row.b, 0)]


class _Sequence:
    """Statements in order, with the buffers that they use."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.used: set[Buffer] = set()
        self.written: set[Buffer] = set()

    def add(self, statement: Statement) -> None:
        self.statements.append(statement)
        self.used.update(view.buffer for view in statement.reads + statement.writes)
        self.written.update(view.buffer for view in statement.writes)

    def must_precede(self, statement: Statement) -> bool:
        reads, writes = statement.reads, statement.writes
        return any(view.buffer in self.written for view in reads) or any(view.buffer in self.used for view in writes)


class _Region(_Sequence):
    """Statements in which no row depends on another."""

    def __init__(self, rows: int) -> None:
        super().__init__()
        self.rows = rows
        self.accesses: list[list[_Access]] = []
        self.shared: set[Buffer] = set()  # of which some row uses more than its own part

    def take(self, statement: Statement, accesses: Sequence[_Access]) -> bool:
        """Add a statement, unless a row would then depend on another."""
        shared = {each.view.buffer for each in accesses if not self._is_own(each)}
        for access in accesses:
            buffer = access.view.buffer
            if access.is_written and not access.step:  # a sum over the rows, which is not ready until all have run
                is_clash = buffer in self.used or sum(each.view.buffer is buffer for each in accesses) > 1
            else:
                is_clash = (access.is_written or buffer in self.written) and (buffer in shared or buffer in self.shared)
            if is_clash:
                return False
        self.add(statement)
        self.accesses.append(list(accesses))
        self.shared |= shared
        return True

    def _is_own(self, access: _Access) -> bool:
        return access.is_own_row and access.step * self.rows == math.prod(access.view.buffer.shape)


def block_rows(trace: Trace) -> Trace:
    """Gather the loops and narrow Gemms over the commonest number of rows. The rest goes before or after."""
    heights = Counter(max(each.a.shape) for each in trace.statements if isinstance(each, Gemm) and _is_narrow(each))
    if not heights:
        return trace
    ((rows, _),) = heights.most_common(1)
    users = _users(trace.statements)
    statements: list[Statement] = []
    region, after = _Region(rows), _Sequence()
    for each in trace.statements:
        accesses = _accesses(each, rows)
        if accesses and not after.must_precede(each) and region.take(each, accesses):
            continue
        is_held_back = region.must_precede(each) or after.must_precede(each)
        may_fail = not isinstance(each, FusedLoop | Gemm)  # so no write may pass it
        if accesses or (may_fail and is_held_back):
            statements += [*_in_blocks(region, users), *after.statements]
            region, after = _Region(rows), _Sequence()
            if not (accesses and region.take(each, accesses)):
                statements.append(each)
        elif is_held_back:
            after.add(each)
        else:
            statements.append(each)
    return trace.with_statements([*statements, *_in_blocks(region, users), *after.statements])


def _users(statements: Iterable[Statement]) -> Counter[Buffer]:
    return Counter(buffer for each in statements for buffer in {view.buffer for view in each.reads + each.writes})


def _in_blocks(region: _Region, users: Counter[Buffer]) -> Sequence[Statement]:
    """The region as RowBlocks and the sums of their partial results; or as it is, if that would save too little."""
    rows = region.rows
    private = {
        buffer
        for buffer, count in _users(region.statements).items()
        if count == users[buffer] and buffer.role is Role.TEMPORARY and buffer not in region.shared
    }
    saved = sum(buffer.nbytes for buffer in private)
    if saved < _MIN_SAVED_BYTES:
        return region.statements
    least = _BLOCK_ROWS[0]
    live = _block(region, least, least, private, {})[0].arena.size
    most = min(_CACHED_BYTES * least // max(live, 1), rows // _WANTED_BLOCKS)
    size = max((size for size in _BLOCK_ROWS if size <= most), default=least)
    count = divide_up(rows - _MIN_LAST_ROWS + 1, size)
    totals = _totals(region)
    partials = {buffer: Buffer(buffer.dtype, (count, math.prod(buffer.shape))) for buffer in totals}
    block, inputs = _block(region, size, size, private, partials)
    last_block, _ = _block(region, size, rows - (count - 1) * size, private, partials)
    is_wasteful = 2 * sum(buffer.nbytes for buffer in partials.values()) > saved
    if is_wasteful or max(block.arena.size, last_block.arena.size) > BLOCK_ARENA_BYTES:
        return region.statements
    written = region.written | set(partials.values())
    reads = tuple(buffer.whole() for buffer, _ in inputs)
    writes = tuple(view for view in reads if view.buffer in written)
    sums = [reduction_of(how, partials[buffer].whole(), buffer) for buffer, how in totals.items()]
    return [RowBlocks(count, block, last_block, inputs, reads, writes), *sums]


def _totals(region: _Region) -> dict[Buffer, str]:
    """The targets of the reductions over the rows, each with its reduction."""
    totals = {}
    for statement, accesses in zip(region.statements, region.accesses, strict=True):
        stores = statement.stores if isinstance(statement, FusedLoop) else [("sum", 0, 0)]
        totals.update({accesses[at].view.buffer: how for how, at, _ in stores if not accesses[at].step})
    return totals


def _block(
    region: _Region, size: int, count: int, private: set[Buffer], partials: dict[Buffer, Buffer]
) -> tuple[Trace, tuple[MovingInput, ...]]:
    """The planned trace for `count` rows, in blocks that start `size` rows apart, and its inputs."""
    inner: dict[MovingInput, Buffer] = {}

    def inside(access: _Access) -> View:
        buffer = access.view.buffer
        partial = partials.get(buffer)
        moving = MovingInput(partial, partial.shape[1]) if partial else MovingInput(buffer, size * access.step)
        if moving not in inner:
            shape = buffer.shape if buffer in region.shared else (count, access.step)
            inner[moving] = Buffer(buffer.dtype, shape, Role.TEMPORARY if buffer in private else Role.INPUT)
        return access.view._replace(buffer=inner[moving])

    statements = [
        _with_rows(statement, region.rows, count, [inside(each) for each in accesses])
        for statement, accesses in zip(region.statements, region.accesses, strict=True)
    ]
    inputs = tuple(moving for moving in inner if moving.buffer not in private)
    trace = Trace(statements, [inner[moving] for moving in inputs], ())
    return plan_arena(split_loops(fuse_epilogues(trace), is_serial=True), _ALIGNMENT), inputs
