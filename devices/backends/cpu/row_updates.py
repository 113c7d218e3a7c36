"""A sparse update as one pass over its rows, where they lie in their tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...codegen.expressions import REDUCTIONS
from ...codegen.printing import Names, format_shape, loop_body, statement_lines
from ...codegen.trace import FusedLoop, LibraryCall, Statement, Trace
from ...codegen.views import Buffer, Role, View, divide_up
from .tasks import Task

_CHUNK_ELEMENTS = 1 << 13
_MIN_ROW_COST = 16  # elements; a row is a miss in the cache, however short it is
_MAX_OPERANDS = 63  # each has a bit in a word


class RowUpdate(NamedTuple):
    """A loop of [picks, width]. Its `picked` operands are tables, of which each pick has the row that `rows` gives.

    The rows are distinct, and a pick whose row is not in the tables is left out.
    """

    task: Task
    rows: View
    picked: tuple[int, ...]
    table_rows: int

    @property
    def reads(self) -> tuple[View, ...]:
        return self.rows, *self.task.reads

    @property
    def writes(self) -> tuple[View, ...]:
        return self.task.writes


@statement_lines.register
def _update_lines(update: RowUpdate, names: Names) -> Sequence[str]:
    loop = update.task.loop
    return [f"loop {format_shape(loop.shape)} on rows {names.view(update.rows)}:", *loop_body(loop, names)]


def fuse_row_updates(trace: Trace) -> Trace:
    """Join each loop whose results all go to a `scatter_distinct` with those, and with the takes of the same rows."""
    statements = list(trace.statements)
    if not any(_is_call(each, "scatter_distinct") for each in statements):
        return trace
    uses: dict[Buffer, list[int]] = defaultdict(list)
    for at, statement in enumerate(statements):
        for buffer in {view.buffer for view in statement.reads + statement.writes}:
            uses[buffer].append(at)
    absorbed: set[int] = set()
    for at, statement in enumerate(trace.statements):
        if isinstance(statement, FusedLoop) and (found := _fused(trace.statements, uses, statement, at)):
            statements[at], calls = found
            absorbed.update(calls)
    return trace.with_statements(each for at, each in enumerate(statements) if at not in absorbed)


def _fused(
    statements: Sequence[Statement], uses: Mapping[Buffer, Sequence[int]], loop: FusedLoop, at: int
) -> tuple[RowUpdate, list[int]] | None:
    """The update that replaces the loop at `at`, and the places of the calls that it takes in."""
    reduces = loop.reductions or any(scalar.op in REDUCTIONS for scalar in loop.scalars)
    if reduces or not loop.stores or len(loop.operands) > _MAX_OPERANDS:
        return None
    tables: dict[int, View] = {}  # by operand
    rows: set[View] = set()
    calls: list[int] = []
    for store in loop.stores:
        part = loop.operands[store.operand]
        takes = [use for use in uses[part.buffer] if use < at]
        later = [use for use in uses[part.buffer] if use > at]
        if len(later) != 1 or sum(view.buffer is part.buffer for view in loop.operands) > 1:
            return None
        scatter = statements[later[0]]
        if not (_is_call(scatter, "scatter_distinct") and _is_all(part, scatter.reads[1])):
            return None
        tables[store.operand] = scatter.writes[0]
        rows.add(scatter.reads[0])
        if len(takes) != (part in loop.reads) or not all(_takes(statements[each], part, scatter) for each in takes):
            return None
        # The table is now read and written at the loop, so nothing else may use it meanwhile.
        if [use for use in uses[scatter.writes[0].buffer] if min([at, *takes]) <= use <= later[0]] != takes + later:
            return None
        calls += takes + later
    shapes = {table.shape for table in tables.values()}
    if len(rows) > 1 or len(shapes) > 1 or len({table.buffer for table in tables.values()}) < len(tables):
        return None
    picks = rows.pop()
    table_rows, width = shapes.pop()
    if not _may_move(statements, range(min(at, *calls), max(calls) + 1), at, picks):
        return None
    operands = []
    for index, view in enumerate(loop.operands):
        if (matrix := view.reshaped((picks.size, width))) is None:
            return None
        table = tables.get(index, matrix)
        operands.append(matrix._replace(buffer=table.buffer, offset=table.offset))
    chunk_size = divide_up(_CHUNK_ELEMENTS, max(width, _MIN_ROW_COST))
    by_rows = loop._replace(shape=(picks.size, width), operands=tuple(operands))
    return RowUpdate(Task(by_rows, 0, chunk_size, (0,) * len(operands)), picks, tuple(tables), table_rows), calls


def _is_call(statement: Statement, name: str) -> bool:
    return isinstance(statement, LibraryCall) and statement.name == name


def _is_all(part: View, other: View) -> bool:
    """Whether two views are both the whole of one temporary."""
    return part.buffer is other.buffer and part.buffer.role is Role.TEMPORARY and part.is_whole and other.is_whole


def _takes(statement: Statement, part: View, scatter: Statement) -> bool:
    """Whether a statement fills `part` with the rows that `scatter` puts back."""
    if not (_is_call(statement, "take") and _is_all(part, statement.writes[0])):
        return False
    source, rows = statement.reads
    table = scatter.writes[0]
    return rows == scatter.reads[0] and source.shape == (1, *table.shape) and source[:2] == table[:2]


def _may_move(statements: Sequence[Statement], span: range, at: int, rows: View) -> bool:
    """Whether the calls in `span` can all be made at the loop: the rows stay the same, and no write passes a check."""
    changes_rows = any(view.buffer is rows.buffer for index in span for view in statements[index].writes)
    return not changes_rows and not any(_is_call(statements[index], "require") for index in range(at, span.stop))
