"""Writes the C function for a fused loop.

A function covers the loop's last two axes and takes sizes and strides as arguments, so one build serves every batch
size and every layer that computes the same thing. c/runtime.c walks the other axes and shares out the work.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...codegen.expressions import C_TYPES, COSTLY, definitions
from ...codegen.printing import indented
from ...codegen.trace import FusedLoop, Scalar, Store
from ...support.sizes import are_constant
from .table import BLOCK
from .totals import Total

_MAX_FIXED_WIDTH = 32  # a row this short is unrolled whole, or the loop's own overhead would dominate
_PARAMETERS = "char *const *base, const i64 *row_strides, const i64 *column_strides, i64 rows, i64 width, const void *_"


class Body(NamedTuple):
    """All that a loop's code depends on."""

    scalars: tuple[Scalar, ...]
    stores: tuple[Store, ...]
    dtypes: tuple[np.dtype, ...]  # by operand
    column_strides: tuple[int | None, ...]  # by operand: its stride along a row if that is 0 or 1
    width: int | None  # the length of a row, where it is fixed
    overwrites: bool  # see Task
    keeps_totals: bool  # all rows add to the same few totals, which can stay in registers


def body_of(loop: FusedLoop, overwrites: bool = False) -> Body:
    """The Body of a loop that has two axes or more."""
    rows, width = loop.shape[-2:]
    is_fixed = are_constant(width) and width <= _MAX_FIXED_WIDTH < rows
    sums_columns = any(loop.operands[each.operand].strides[-2:] == (0, 1) for each in loop.reductions)
    return Body(
        scalars=loop.scalars,
        stores=loop.stores,
        dtypes=tuple(view.dtype for view in loop.operands),
        column_strides=tuple(view.strides[-1] if view.strides[-1] in (0, 1) else None for view in loop.operands),
        width=width if is_fixed else None,
        overwrites=overwrites,
        keeps_totals=is_fixed and sums_columns,
    )


def library_source(bodies: list[Body]) -> str:
    """A translation unit with the functions `loop0`, `loop1` ..."""
    functions = (_Writer(body).function(f"loop{index}") for index, body in enumerate(bodies))
    by_rows = [(body, store) for body in bodies for store in body.stores if body.column_strides[store.operand] == 0]
    folds = dict.fromkeys(Total.of(store.how, body.dtypes[store.operand]).fold for body, store in by_rows)
    return "\n".join(['#include "scalars.h"', *folds, "", *functions])


class _Writer:
    """The lines of one function, by where they stand in its two loops."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._before_rows: list[str] = []
        self._before_row: list[str] = []
        self._after_block: list[str] = []
        self._after_row: list[str] = []
        self._after_rows: list[str] = []
        self._places = [self._place(operand) for operand in range(len(body.dtypes))]
        self._stages, self._iteration = _staged(body, self._places)
        for store in body.stores:
            if body.column_strides[store.operand] == 0:
                self._reduce_row(store)
            else:
                self._store(store)

    def function(self, name: str) -> str:
        width = self._body.width
        block = [*self._stages, *_simd_loop(self._iteration, "first", "last"), *self._after_block]
        if not (self._stages or self._after_block):
            row = _simd_loop(self._iteration, 0, width or "width")
        elif width:
            row = [f"const i64 first = 0, last = {width};", *block]
        else:
            last = f"const i64 last = width - first < {BLOCK} ? width : first + {BLOCK};"
            row = _braced(f"for (i64 first = 0; first < width; first += {BLOCK})", [last, *block])
        rows = _braced("for (i64 r = 0; r < rows; r++)", [*self._before_row, *row, *self._after_row])
        body = ["const float one = opaque_one();", *self._before_rows, *rows, *self._after_rows]
        return "\n".join(_braced(f"void {name}({_PARAMETERS})", body)) + "\n"

    def _place(self, n: int) -> str:
        """Declare an operand, and give the text of its element."""
        ctype = C_TYPES[self._body.dtypes[n]]
        self._before_rows.append(f"char *const base{n} = base[{n}]; const i64 row_stride{n} = row_strides[{n}];")
        self._before_row.append(f"{ctype} *const p{n} = ({ctype} *)(base{n} + r * row_stride{n});")
        match self._body.column_strides[n]:
            case 0:
                self._before_row.append(f"const {ctype} same{n} = *p{n};")
                return f"same{n}"
            case 1:
                return f"p{n}[i]"
        self._before_rows.append(f"const i64 column_stride{n} = column_strides[{n}] / (i64)sizeof({ctype});")
        return f"p{n}[i * column_stride{n}]"

    def _store(self, store: Store) -> None:
        """A store, or a reduction that has a total for each column."""
        how, n, scalar = store
        dtype = self._body.dtypes[n]
        place = self._places[n]
        if how == "store":
            self._iteration.append(f"{place} = v{scalar};")
            return
        if self._body.keeps_totals:
            place = f"totals{n}[i]"
            self._before_rows.append(f"{C_TYPES[dtype]} totals{n}[{self._body.width}];")
            self._before_rows.append(f"__builtin_memcpy(totals{n}, base{n}, sizeof totals{n});")
            self._after_rows.append(f"__builtin_memcpy(base{n}, totals{n}, sizeof totals{n});")
        self._iteration.append(f"{place} = {Total.of(how, dtype).combined(place, f'v{scalar}')};")

    def _reduce_row(self, store: Store) -> None:
        how, n, scalar = store
        body = self._body
        total = Total.of(how, body.dtypes[n])
        if (operand := self._dense_source(scalar)) is None:
            terms = f"terms{n}"
            self._before_row.append(f"{C_TYPES[total.dtype]} {terms}[{body.width or BLOCK}];")
            self._iteration.append(f"{terms}[i - first] = v{scalar};")
        else:
            terms = f"p{operand} + first"
        fold = f"{total.name}_inline" if body.width else total.name
        self._before_row.append(f"{total.ctype} total{n} = {total.identity};")
        self._after_block.append(f"const {total.ctype} part{n} = {fold}({terms}, last - first);")
        self._after_block.append(f"total{n} = {total.combined(f'total{n}', f'part{n}')};")
        self._after_row.append(
            f"*p{n} = {f'total{n}' if body.overwrites else total.combined(f'same{n}', f'total{n}')};"
        )

    def _dense_source(self, at: int) -> int | None:
        """The operand in whose memory a scalar's values can be read after the loop, if there is one."""
        body = self._body
        scalar = body.scalars[at]
        if scalar.op != "load":
            return None
        (operand,) = scalar.args
        is_stored = any(store.operand == operand for store in body.stores)
        return operand if body.column_strides[operand] == 1 and not is_stored else None


def _braced(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{", *indented(lines), "}"]


def _simd_loop(iteration: list[str], start: int | str, stop: int | str) -> list[str]:
    return ["#pragma omp simd", *_braced(f"for (i64 i = {start}; i < {stop}; i++)", iteration)]


def _staged(body: Body, loads: list[str]) -> tuple[list[str], list[str]]:
    """Loop fission: loops that each compute one costly function for a block, and the lines left for the last loop.

    Several such functions in one loop make a chain so long that the CPU cannot overlap one iteration with the next.
    """
    costly = [at for at, scalar in enumerate(body.scalars) if scalar.op in COSTLY and scalar.dtype == np.float32]
    if len(costly) < 2 or body.width is not None:
        return [], definitions(body.scalars, loads)
    scalars = list(body.scalars)
    loads = list(loads)
    stages: list[str] = []
    for at in costly:
        kept = f"kept{at}[i - first]"
        needed = {at}
        for index in range(at, 0, -1):
            if index in needed and scalars[index].op != "load":
                needed.update(scalars[index].args)
        iteration = [line for index, line in enumerate(definitions(scalars[: at + 1], loads)) if index in needed]
        stages += [f"float kept{at}[{BLOCK}];", *_simd_loop([*iteration, f"{kept} = v{at};"], "first", "last")]
        scalars[at] = Scalar("load", scalars[at].dtype, (len(loads),))
        loads.append(kept)
    return stages, definitions(scalars, loads)
