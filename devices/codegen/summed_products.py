"""Turns a sum of shallow products into one deep product, as for the gradient of a weight that every time step uses."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from .trace import Map, Routine
from .views import Buffer, Role, View

_FEWEST = 3
_MAX_JOINED_BYTES = 64 << 20  # of the operands of one deep product, which must all be kept until it runs


def merge_summed_products(instructions: Sequence[Map | Routine]) -> list[Map | Routine]:
    """The same sums, with the operands of their products laid end to end. The last product stands for them all."""
    replacements: dict[Buffer, list[Map | Routine]] = {}
    vanished: set[Buffer] = set()
    for products in _groups(instructions):
        lefts, left = _joined([each.reads[0].transposed((0, 2, 1)) for each in products])
        rights, right = _joined([each.reads[1] for each in products])
        results = [each.writes[0].buffer for each in products]
        replacements.update({result: [*copies] for result, *copies in zip(results, lefts, rights, strict=True)})
        replacements[results[-1]].append(products[-1]._replace(reads=(left.transposed((0, 2, 1)), right)))
        vanished.update(results[:-1])
    merged: list[Map | Routine] = []
    for each in instructions:
        if isinstance(each, Routine):
            merged += replacements.get(each.writes[0].buffer, [each]) if each.writes else [each]
        elif len(terms := tuple(view for view in each.sources if view.buffer not in vanished)) == len(each.sources):
            merged.append(each)
        elif terms:
            merged.append(Map("copy", each.target, terms))
        else:
            vanished.add(each.target.buffer)
    return merged


def _groups(instructions: Sequence[Map | Routine]) -> list[list[Routine]]:
    """The products whose results are only ever added to each other, and to other terms, in order."""
    reads = Counter(view.buffer for each in instructions for view in each.reads)
    writes = Counter(view.buffer for each in instructions for view in each.writes)

    def is_all_of_a_value(view: View) -> bool:
        return view.buffer.role in (Role.TEMPORARY, Role.OUTPUT) and writes[view.buffer] == 1 and view.is_whole

    totals: dict[Buffer, Buffer] = {}
    groups: dict[Any, list[list[Routine]]] = defaultdict(lambda: [[]])
    for each in reversed(instructions):
        if isinstance(each, Map):
            if each.op == "add" and is_all_of_a_value(each.target):
                for view in filter(is_all_of_a_value, each.sources):
                    if reads[view.buffer] == 1 and view.buffer.role is Role.TEMPORARY:
                        totals[view.buffer] = totals.get(each.target.buffer, each.target.buffer)
        elif each.name == "matmul" and (total := totals.get(each.writes[0].buffer)):
            (result,), copied = each.writes, sum(view.size for view in each.reads)
            if result.shape[0] == 1 and copied < result.size:
                parts = groups[total, result.shape]
                if (len(parts[-1]) + 1) * copied * result.dtype.itemsize > _MAX_JOINED_BYTES:
                    parts.append([])
                parts[-1].append(each)
    return [part[::-1] for parts in groups.values() for part in parts if len(part) >= _FEWEST]


def _joined(matrices: Sequence[View]) -> tuple[list[Map], View]:
    """The copies that stack some matrices on top of each other, and the result."""
    whole = Buffer(matrices[0].dtype, (1, sum(each.shape[1] for each in matrices), matrices[0].shape[2])).whole()
    copies, top = [], 0
    for each in matrices:
        copies.append(Map("copy", whole.indexed((slice(None), slice(top, top := top + each.shape[1]))), (each,)))
    return copies, whole
