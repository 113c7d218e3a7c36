"""Shapes a trace for the CPU: large loops are cut into chunks for the threads.

The cuts depend on shapes alone, so results are the same for any number of threads.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...codegen.expressions import COSTLY, identity_of
from ...codegen.fusion import fuse
from ...codegen.trace import Loop, Map, Node, Routine, Store
from ...codegen.views import Buffer, View
from .products import Product, as_products, with_epilogues, without_thin_products

_CHUNK_WORK = 1 << 16  # simple operations; about what it costs to hand a chunk to another core
_MAX_CHUNKS = 64
_COSTLY_WORK = 12
_MIN_REDUCED_PER_CHUNK = 16
_VECTOR = 16  # elements; chunks of one row keep to whole vectors


class Task(NamedTuple):
    """A loop of two axes or more, whose reductions add to what their targets hold, in chunks along one axis."""

    loop: Loop
    axis: int
    chunk_size: int
    chunk_strides: tuple[int, ...]  # by operand: the elements from one chunk to the next
    overwrites: bool = False  # each row gives a whole result of the reductions, whose targets hold nothing yet

    @property
    def reads(self) -> tuple[View, ...]:
        return self.loop.reads

    @property
    def writes(self) -> tuple[View, ...]:
        return self.loop.writes

    @property
    def work(self) -> int:
        return _work(self.loop)


def plan_tasks(instructions: Sequence[Map | Routine]) -> list[Task | Product | Routine]:
    """The instructions as c/runtime.c runs them."""
    planned: list[Task | Product | Routine] = []
    for each in with_epilogues(fuse(as_products(without_thin_products(instructions)))):
        if isinstance(each, Product) and (loop := each.epilogue):
            for how, operand, _ in loop.reductions:
                planned += _starting(how, loop.operands[operand].buffer)
        planned += _tasks(each) if isinstance(each, Loop) else [each]
    return planned


def _starting(reduction: str, target: Buffer) -> Iterator[Task]:
    """Fills a buffer with the number that a reduction starts from."""
    flat = View(target, 0, (size := math.prod(target.shape),), (1,))
    start = Node("literal", target.dtype, (identity_of(reduction, target.dtype),))
    return _tasks(Loop((size,), (flat,), (start,), (Store("store", 0, 0),)))


def _work(loop: Loop) -> int:
    return math.prod(loop.shape) * sum(_COSTLY_WORK if node.op in COSTLY else 1 for node in loop.nodes)


def _tasks(loop: Loop) -> Iterator[Task]:
    shape = (1,) * (2 - len(loop.shape)) + loop.shape
    # A scalar's stride is arbitrary, and 1 tells a store from a reduction.
    operands = [
        view.broadcast(shape) if view.size > 1 else view._replace(shape=shape, strides=(0, 1)) for view in loop.operands
    ]
    reductions = loop.reductions
    # With a power of two, one loop after another gives a thread the same part of an array.
    wanted = 1 << min(_work(loop) // _CHUNK_WORK or 1, _MAX_CHUNKS).bit_length() - 1
    axis = next((at for at, size in enumerate(shape) if size >= min(wanted, 8)), shape.index(max(shape)))
    chunk_size = -(-shape[axis] // wanted)
    if axis == len(shape) - 1:
        chunk_size += -chunk_size % _VECTOR
    is_shared = bool(reductions) and operands[reductions[0].operand].strides[axis] == 0
    if is_shared:
        target = operands[reductions[0].operand]
        others = math.prod(size for at, size in enumerate(shape) if at != axis and not target.strides[at])
        chunk_size = max(chunk_size, -(-_MIN_REDUCED_PER_CHUNK // others))
    chunks = -(-shape[axis] // chunk_size)
    chunk_strides = [view.strides[axis] * chunk_size for view in operands]

    if reductions and not (is_shared and chunks > 1) and _sums_rows(operands[reductions[0].operand]):
        yield Task(Loop(shape, tuple(operands), loop.nodes, loop.stores), axis, chunk_size, tuple(chunk_strides), True)
        return
    combining = []
    for how, operand, _ in reductions:
        result = started = operands[operand].buffer.whole()
        if is_shared and chunks > 1:  # each chunk reduces into its own copy, and these are reduced in turn
            started = Buffer(result.dtype, (chunks, result.size)).whole()
            operands[operand], chunk_strides[operand] = operands[operand]._replace(buffer=started.buffer), result.size
            target = View(result.buffer, 0, started.shape, (0, 1))
            combining.append(
                Loop(started.shape, (started, target), (Node("load", result.dtype, (0,)),), (Store(how, 1, 0),))
            )
        yield from _starting(how, started.buffer)
    yield Task(Loop(shape, tuple(operands), loop.nodes, loop.stores), axis, chunk_size, tuple(chunk_strides))
    for each in combining:
        yield from _tasks(each)


def _sums_rows(target: View) -> bool:
    """Whether a reduction is over the last axis alone."""
    return not target.strides[-1] and not target.indexed((..., 0)).repeats
