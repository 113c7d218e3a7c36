"""Writes the C function for a fused loop.

A function covers the loop's last two axes and takes sizes and strides as arguments, so one build serves every batch
size and every layer that computes the same thing. c/runtime.c walks the other axes and shares out the work.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...codegen.expressions import C_TYPES, COSTLY, REDUCTIONS, definitions, expression, identity_of, literal
from ...codegen.printing import indented
from ...codegen.trace import FusedLoop, Scalar, Store

_MAX_FIXED_WIDTH = 32  # a row this short is unrolled whole, or the loop's own overhead would dominate
_BLOCK = 256  # elements of a row that pass through the stages together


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
    is_fixed = width <= _MAX_FIXED_WIDTH < rows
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
    return "\n".join(['#include "scalars.h"\n', *functions])


class _Writer:
    """The lines of one function, by where they stand in its two loops."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._before_rows: list[str] = []
        self._before_row: list[str] = []
        self._after_row: list[str] = []
        self._after_rows: list[str] = []
        self._clauses = ""  # OpenMP's, for the loop along a row
        self._places = [self._place(operand) for operand in range(len(body.dtypes))]
        self._stages, self._iteration = _staged(body, self._places)
        for store in body.stores:
            if body.column_strides[store.operand] == 0:
                self._reduce_row(store)
            else:
                self._store(store)

    def function(self, name: str) -> str:
        if self._stages:
            last = f"const i64 last = width - first < {_BLOCK} ? width : first + {_BLOCK};"
            block = [last, *self._stages, *_simd_loop(self._iteration, self._clauses, "first", "last")]
            row = _braced(f"for (i64 first = 0; first < width; first += {_BLOCK})", block)
        else:
            row = _simd_loop(self._iteration, self._clauses, 0, self._body.width or "width")
        rows = _braced("for (i64 r = 0; r < rows; r++)", [*self._before_row, *row, *self._after_row])
        parameters = "char *const *base, const i64 *row_strides, const i64 *column_strides, i64 rows, i64 width"
        body = ["const float one = opaque_one();", *self._before_rows, *rows, *self._after_rows]
        return "\n".join(_braced(f"void {name}({parameters})", body)) + "\n"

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
        self._iteration.append(f"{place} = {expression(REDUCTIONS[how], dtype, dtype, [place, f'v{scalar}'])};")

    def _reduce_row(self, store: Store) -> None:
        how, n, scalar = store
        dtype = self._body.dtypes[n]
        total = f"total{n}"
        value = f"v{scalar}"
        # Long float32 sums lose digits, and adding in double costs little beside the loads.
        ctype = "double" if dtype.kind == "f" and how == "sum" and self._body.width is None else C_TYPES[dtype]
        self._before_row.append(f"{ctype} {total} = {literal(identity_of(how, dtype), dtype)};")
        if how in ("sum", "prod"):
            sign = "+" if how == "sum" else "*"
            self._clauses += f" reduction({sign}:{total})"
            self._iteration.append(f"{total} {sign}= {value};")
        else:
            side = how.removeprefix("nan")
            self._clauses += f" reduction({side}:{total})"
            self._iteration.append(f"{total} = {value} {'>' if side == 'max' else '<'} {total} ? {value} : {total};")
            if dtype.kind == "f" and how == side:  # the vector instructions drop NaN, so it is tracked beside them
                self._before_row.append(f"int nan{n} = 0;")
                self._clauses += f" reduction(|:nan{n})"
                self._iteration.append(f"nan{n} |= {value} != {value};")
                self._after_row.append(f"if (nan{n}) {total} = NAN;")
        combined = expression(REDUCTIONS[how], dtype, dtype, [f"same{n}", total])
        self._after_row.append(f"*p{n} = {total if self._body.overwrites else combined};")


def _braced(head: str, lines: list[str]) -> list[str]:
    return [f"{head} {{", *indented(lines), "}"]


def _simd_loop(iteration: list[str], clauses: str, start: int | str, stop: int | str) -> list[str]:
    return [f"#pragma omp simd{clauses}", *_braced(f"for (i64 i = {start}; i < {stop}; i++)", iteration)]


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
        stages += [f"float kept{at}[{_BLOCK}];", *_simd_loop([*iteration, f"{kept} = v{at};"], "", "first", "last")]
        scalars[at] = Scalar("load", scalars[at].dtype, (len(loads),))
        loads.append(kept)
    return stages, definitions(scalars, loads)
