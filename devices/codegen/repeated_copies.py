"""Makes a transposed or a narrowed copy once, where several products would each make their own.

A forward and a backward product may want the same order, and each turn of an unrolled loop the same 16-bit weights.
"""

from __future__ import annotations

from collections import Counter

from ..ir.dtypes import is_half
from .trace import LibraryCall, Map, Statement, Trace
from .views import Buffer, Role, View


def merge_repeated_copies(trace: Trace) -> Trace:
    """Without the copies of a whole buffer that an earlier copy, still valid, has made in the same order."""
    writers = Counter(view.buffer for each in trace.statements for view in each.writes)
    copies: dict[Buffer, dict[object, Buffer]] = {}  # by source, and then by order and dtype
    twins: dict[Buffer, Buffer] = {}
    kept: list[Statement] = []

    def renamed(views: tuple[View, ...]) -> tuple[View, ...]:
        return tuple(view._replace(buffer=twins[view.buffer]) if view.buffer in twins else view for view in views)

    for each in trace.statements:
        assert isinstance(each, Map | LibraryCall)
        if any(view.buffer in twins for view in each.reads):
            reads = renamed(each.reads)
            each = each._replace(sources=reads) if isinstance(each, Map) else each._replace(reads=reads)
        if isinstance(each, Map) and _is_worth_sharing(each) and writers[each.target.buffer] == 1:
            (source,) = each.sources
            first = copies.setdefault(source.buffer, {}).setdefault(
                (source.runs, each.target.dtype), each.target.buffer
            )
            if first is not each.target.buffer:
                twins[each.target.buffer] = first
                continue
        for view in each.writes:
            copies.pop(view.buffer, None)
        kept.append(each)
    return trace.with_statements(kept)


def _is_worth_sharing(statement: Map) -> bool:
    target = statement.target
    if statement.op != "copy" or target.buffer.role is not Role.TEMPORARY or not target.is_whole:
        return False
    (source,) = statement.sources
    narrows = is_half(target.dtype) and not is_half(source.dtype)
    return (narrows or not source.is_dense) and source.is_permuted_whole
