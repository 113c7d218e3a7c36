"""Writes the C function for a fused loop.

A function covers the loop's last two axes and takes sizes and strides as arguments, so one build serves every batch
size and every layer that computes the same thing. c/runtime.c walks the other axes and shares out the work.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..specialize.expressions import C_TYPES, REDUCTIONS, expression, identity_of, literal, statements
from ..specialize.instructions import Loop, Node, Store

_MAX_FIXED_WIDTH = 32  # a row this short is unrolled whole, or the loop's own overhead would dominate


class Body(NamedTuple):
    """All that a loop's code depends on."""

    nodes: tuple[Node, ...]
    stores: tuple[Store, ...]
    dtypes: tuple[np.dtype, ...]  # by operand
    steps: tuple[int | None, ...]  # by operand: its stride along a row if that is 0 or 1
    width: int | None  # the length of a row, where it is fixed
    overwrites: bool  # see Task
    keeps_totals: bool  # all rows add to the same few totals, which can stay in registers


def body_of(loop: Loop, overwrites: bool = False) -> Body:
    """The Body of a loop that has two axes or more."""
    steps = tuple(view.strides[-1] if view.strides[-1] in (0, 1) else None for view in loop.operands)
    is_fixed = loop.shape[-1] <= _MAX_FIXED_WIDTH and loop.shape[-2] > _MAX_FIXED_WIDTH
    keeps_totals = is_fixed and any(loop.operands[each.operand].strides[-2:] == (0, 1) for each in loop.reductions)
    dtypes, width = tuple(view.dtype for view in loop.operands), loop.shape[-1] if is_fixed else None
    return Body(loop.nodes, loop.stores, dtypes, steps, width, overwrites, keeps_totals)


def library_source(bodies: list[Body]) -> str:
    """A translation unit with the functions `loop0`, `loop1` ..."""
    return '#include "scalars.h"\n' + "".join(_function(f"loop{index}", body) for index, body in enumerate(bodies))


def _function(name: str, body: Body) -> str:
    start, row, places = [], [], []
    for index, (dtype, step) in enumerate(zip(body.dtypes, body.steps, strict=True)):
        ctype = C_TYPES[dtype]
        start.append(f"char *const base{index} = base[{index}]; const i64 down{index} = down[{index}];")
        row.append(f"{ctype} *const p{index} = ({ctype} *)(base{index} + r * down{index});")
        if step is None:
            start.append(f"const i64 across{index} = across[{index}] / (i64)sizeof({ctype});")
        elif step == 0:
            row.append(f"const {ctype} same{index} = *p{index};")
        places.append({0: f"same{index}", 1: f"p{index}[i]", None: f"p{index}[i * across{index}]"}[step])

    element, clauses, finish = statements(body.nodes, places), "", []
    end = []
    for how, operand, node in body.stores:
        dtype, value = body.dtypes[operand], f"v{node}"
        if body.keeps_totals and how != "store":
            totals, places[operand] = f"totals{operand}", f"totals{operand}[i]"
            start.append(f"{C_TYPES[dtype]} {totals}[{body.width}];")
            start.append(f"__builtin_memcpy({totals}, base{operand}, sizeof {totals});")
            end.append(f"__builtin_memcpy(base{operand}, {totals}, sizeof {totals});")
        if body.steps[operand] != 0:
            combined = value if how == "store" else expression(REDUCTIONS[how], dtype, dtype, [places[operand], value])
            element.append(f"{places[operand]} = {combined};")
            continue
        total = f"total{operand}"
        # Long float32 sums lose digits, and adding in double costs little beside the loads.
        wide = "double" if dtype.kind == "f" and how == "sum" and body.width is None else C_TYPES[dtype]
        row.append(f"{wide} {total} = {literal(identity_of(how, dtype), dtype)};")
        if how in ("sum", "prod"):
            sign = "+" if how == "sum" else "*"
            clauses += f" reduction({sign}:{total})"
            element.append(f"{total} {sign}= {value};")
        else:
            clauses += f" reduction({how}:{total})"
            element.append(f"{total} = {value} {'>' if how == 'max' else '<'} {total} ? {value} : {total};")
            if dtype.kind == "f":  # the vector instructions drop NaN, so it is tracked beside them
                row.append(f"int nan{operand} = 0;")
                clauses += f" reduction(|:nan{operand})"
                element.append(f"nan{operand} |= {value} != {value};")
                finish.append(f"if (nan{operand}) {total} = NAN;")
        combined = expression(REDUCTIONS[how], dtype, dtype, [f"same{operand}", total])
        finish.append(f"*p{operand} = {total if body.overwrites else combined};")
    lines = [
        f"void {name}(char *const *base, const i64 *down, const i64 *across, i64 rows, i64 width) {{",
        *start,
        "for (i64 r = 0; r < rows; r++) {",
        *row,
        f"#pragma omp simd{clauses}",
        f"for (i64 i = 0; i < {body.width or 'width'}; i++) {{",
        *element,
        "}",
        *finish,
        "}",
        *end,
        "}\n",
    ]
    return "\n".join(lines)
