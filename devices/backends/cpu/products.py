"""Shapes a trace's matrix products for c/products.c, so that their operands pass through memory seldom."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...codegen.trace import Loop, Map, Routine
from ...codegen.views import Buffer, Role, Runs, View

# As in c/products.c.
MAX_AXES = 5
_DEPTH = 256
_PANEL_BYTES = 128  # the widest

_MAX_SHARED_BYTES = 16 << 20
# An epilogue that adds up columns leaves only columns to share among the threads, and its sums are sequential.
_MIN_SUMMED_COLUMNS = 256
_MAX_SUMMED_ROWS = 1024


class Product(NamedTuple):
    """A `matmul`. `a` may have several axes for each of its three, which `rows` (with the batch) and `depth` tell."""

    result: View
    a: View
    b: View
    rows: Runs
    depth: Runs
    is_packed: bool = False  # `b` is what the routine `pack` wrote
    epilogue: Loop | None = None  # runs on each strip of the result while that is in the cache
    is_passing: bool = False  # only the epilogue sees the result, which then needs no memory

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
        return tuple(view for view in views if not (self.is_passing and view.buffer is self.result.buffer))


def _is_matmul(instruction: Any) -> bool:
    return isinstance(instruction, Routine) and instruction.name == "matmul"


def without_thin_products(instructions: Sequence[Map | Routine]) -> list[Map | Routine]:
    """A product with a vector would fill one lane of the matrix kernel. As a loop it also fuses."""
    return [part for each in instructions for part in (_as_maps(each) if _is_matmul(each) else [each])]


def _as_maps(matmul: Map | Routine) -> Sequence[Map | Routine]:
    (a, b), (result,) = matmul.reads, matmul.writes
    shape = (*a.shape, b.shape[2])  # batch, m, k, n
    if min(shape[1:]) > 1:
        return [matmul]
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


def as_products(instructions: Sequence[Map | Routine]) -> list[Map | Routine | Product]:
    """With Products for the matmuls. An `a` is not copied just to be multiplied, and a shared `b` is packed once."""
    uses = Counter(view.buffer for each in instructions for view in each.reads + each.writes)
    last_write: dict[Buffer, int] = {}
    sharers: dict[tuple[View, int | None], list[int]] = {}
    planned: list[list[Any]] = [[each] for each in instructions]
    for position, each in enumerate(instructions):
        if _is_matmul(each):
            a, b = each.reads
            batch, m, k = zip(a.shape, a.strides, strict=True)
            product = Product(each.writes[0], a, b, _merged(a, (batch, m)), (k,))
            if uses[a.buffer] == 2 and (at := last_write.get(a.buffer)) is not None:
                direct = _reading_through(instructions[at], product)
                if direct and last_write.get(direct.a.buffer, -1) < at:
                    product, planned[at] = direct, []
            planned[position] = [product]
            if b.shape[0] == 1 and b.size * b.dtype.itemsize <= _MAX_SHARED_BYTES:
                sharers.setdefault((b, last_write.get(b.buffer)), []).append(position)
        last_write.update({view.buffer: position for view in each.writes})
    for (b, _), positions in sharers.items():
        if len(positions) > 1:
            _, depth, n = b.shape
            packed = Buffer(b.dtype, (depth, n + -n % (_PANEL_BYTES // b.dtype.itemsize))).whole()
            for position in positions:
                planned[position] = [planned[position][0]._replace(b=packed, is_packed=True)]
            first: Any = instructions[positions[0]]
            planned[positions[0]].insert(0, Routine("pack", (packed,), (b,), first.instruction))
    return [each for parts in planned for each in parts]


def _merged(view: View, axes: Runs) -> Runs:
    return view._replace(shape=tuple(size for size, _ in axes), strides=tuple(stride for _, stride in axes)).runs


def _reading_through(copy: Map | Routine, product: Product) -> Product | None:
    """The product with the source of the copy that made its `a` in place of that, if it can be read as it lies."""
    if not (isinstance(copy, Map) and copy.op == "copy" and copy.target.is_whole):
        return None
    (source,), a = copy.sources, product.a
    is_transposed = a.strides[2] != 1
    laid_out = a.transposed((0, 2, 1)) if is_transposed else a
    if a.buffer.role is not Role.TEMPORARY or source.dtype != a.dtype or not laid_out.is_whole:
        return None
    runs, groups = list(source.runs), []
    for size in reversed(laid_out.shape):
        group: Runs = ()
        while size > 1:
            run, stride = runs.pop()
            if max(run, size) % (taken := min(run, size)):
                return None
            runs += [(run // taken, stride * taken)] * (run > taken)
            group, size = ((taken, stride), *group), size // taken
        groups.append(group)
    inner, middle, batch = groups
    rows, depth = (batch + inner, middle) if is_transposed else (batch + middle, inner)
    if max(len(rows), len(depth)) > MAX_AXES:
        return None
    return product._replace(a=source, rows=_merged(source, rows), depth=depth)


def with_epilogues(units: Sequence[Loop | Routine | Product]) -> list[Loop | Routine | Product]:
    """Each product moves down to the first loop that reads its result, and takes that loop in, where it can."""
    users = Counter(buffer for unit in units for buffer in {view.buffer for view in unit.reads + unit.writes})
    last_write: dict[Buffer, int] = {}
    unread: dict[Buffer, tuple[int, Product]] = {}
    kept: dict[int, Loop | Routine | Product] = {}
    for position, unit in enumerate(units):
        kept[position] = unit
        met = [unread.pop(view.buffer) for view in unit.reads + unit.writes if view.buffer in unread]
        last_write.update({view.buffer: position for view in unit.writes})
        if isinstance(unit, Product):
            unread[unit.result.buffer] = position, unit
        if not isinstance(unit, Loop):
            continue
        for at, product in sorted(met, key=lambda pair: -pair[0]):
            is_movable = all(last_write.get(view.buffer, -1) < at for view in product.reads)
            if is_movable and (epilogue := _as_epilogue(unit, product.result)):
                buffer = product.result.buffer
                is_passing = buffer.role is Role.TEMPORARY and users[buffer] == 2 and product.k <= _DEPTH
                kept[position] = product._replace(epilogue=epilogue, is_passing=is_passing)
                del kept[at]
                break
    return list(kept.values())


def _as_epilogue(loop: Loop, result: View) -> Loop | None:
    """The loop over the rows and columns of a product's result, if any rectangle of it can be done on its own."""
    rows, columns = shape = (result.size // result.shape[2], result.shape[2])
    if math.prod(loop.shape) != result.size:
        return None
    operands = tuple(reshaped for view in loop.operands if (reshaped := view.reshaped(shape)))
    results = [view for view in operands if view.buffer is result.buffer]
    if len(operands) < len(loop.operands) or results != [result.reshaped(shape)]:
        return None
    can_sum = result.shape[0] == 1 and columns >= _MIN_SUMMED_COLUMNS and rows <= _MAX_SUMMED_ROWS
    if any(not (can_sum and operands[each.operand].strides == (0, 1)) for each in loop.reductions):
        return None
    return loop._replace(shape=shape, operands=operands)
