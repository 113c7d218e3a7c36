"""Turns a sum of shallow matmuls into one deep matmul, as for the gradient of a weight that every time step uses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from ..ir.dtypes import is_half
from .trace import LibraryCall, Map, Statement, Trace
from .views import Buffer, Role, Shape, View

_FEWEST = 3
_MAX_JOINED_BYTES = 64 << 20  # of the operands of one deep matmul, which must all be kept until it runs


def merge_summed_matmuls(trace: Trace) -> Trace:
    """The same sums, with the operands of their matmuls laid end to end. The last matmul stands for them all."""
    replacements: dict[Buffer, list[Statement]] = {}
    vanished: set[Buffer] = set()
    dropped: set[Buffer] = set()  # the targets of casts that a matmul now writes itself
    widenings = {each.sources[0].buffer: each for each in trace.statements if _is_widening(each)}
    for matmuls in _groups(trace.statements):
        left_copies, left = _joined([each.reads[0].transposed((0, 2, 1)) for each in matmuls])
        right_copies, right = _joined([each.reads[1] for each in matmuls])
        results = [each.writes[0].buffer for each in matmuls]
        for result, left_copy, right_copy in zip(results, left_copies, right_copies, strict=True):
            replacements[result] = [left_copy, right_copy]
        (total,) = matmuls[-1].writes
        if widening := widenings.get(total.buffer):  # the sum may be too large for 16 bits, though no term is
            total = total._replace(buffer=widening.target.buffer)
            dropped.add(total.buffer)
        replacements[results[-1]].append(
            matmuls[-1]._replace(writes=(total,), reads=(left.transposed((0, 2, 1)), right))
        )
        vanished.update(results[:-1])
    merged: list[Statement] = []
    for each in trace.statements:
        if not isinstance(each, Map):
            merged += replacements.get(each.writes[0].buffer, [each]) if each.writes else [each]
            continue
        if each.target.buffer in dropped:
            continue
        terms = tuple(view for view in each.sources if view.buffer not in vanished)
        if len(terms) == len(each.sources):
            merged.append(each)
        elif terms:
            merged.append(Map("copy", each.target, terms))
        else:
            vanished.add(each.target.buffer)
    return trace.with_statements(merged)


def _is_widening(statement: Statement) -> TypeGuard[Map]:
    if not (isinstance(statement, Map) and statement.op == "copy"):
        return False
    return is_half(statement.sources[0].dtype) and statement.target.dtype == np.float32


def _groups(statements: Sequence[Statement]) -> list[list[LibraryCall]]:
    """The matmuls whose results are only ever added to each other, and to other terms, in order."""
    reads = Counter(view.buffer for each in statements for view in each.reads)
    writes = Counter(view.buffer for each in statements for view in each.writes)

    def is_all_of_a_value(view: View) -> bool:
        return view.buffer.role in (Role.TEMPORARY, Role.OUTPUT) and writes[view.buffer] == 1 and view.is_whole

    totals: dict[Buffer, Buffer] = {}  # the sum that each term ends in
    groups: dict[tuple[Buffer, Shape, np.dtype], list[list[LibraryCall]]] = defaultdict(lambda: [[]])
    for each in reversed(statements):
        if isinstance(each, Map) and each.op == "add" and is_all_of_a_value(each.target):
            for view in filter(is_all_of_a_value, each.sources):
                if reads[view.buffer] == 1 and view.buffer.role is Role.TEMPORARY:
                    totals[view.buffer] = totals.get(each.target.buffer, each.target.buffer)
        elif _is_widening(each) and each.target.buffer in totals:
            (source,) = each.sources
            if is_all_of_a_value(source) and reads[source.buffer] == 1 and source.buffer.role is Role.TEMPORARY:
                totals[source.buffer] = totals[each.target.buffer]
        elif isinstance(each, LibraryCall) and each.name == "matmul" and each.writes[0].buffer in totals:
            (result,) = each.writes
            copied = sum(view.size for view in each.reads)
            if result.shape[0] == 1 and copied < result.size:
                parts = groups[totals[result.buffer], result.shape, result.dtype]
                if (len(parts[-1]) + 1) * copied * result.dtype.itemsize > _MAX_JOINED_BYTES:
                    parts.append([])
                parts[-1].append(each)
    return [part[::-1] for parts in groups.values() for part in parts if len(part) >= _FEWEST]


def _joined(matrices: Sequence[View]) -> tuple[list[Map], View]:
    """The copies that stack some matrices on top of each other, and the result."""
    whole = Buffer(matrices[0].dtype, (1, sum(each.shape[1] for each in matrices), matrices[0].shape[2])).whole()
    copies = []
    top = 0
    for each in matrices:
        bottom = top + each.shape[1]
        copies.append(Map("copy", whole.indexed((slice(None), slice(top, bottom))), (each,)))
        top = bottom
    return copies, whole
