"""Writes the C function for a fused loop.

A function covers the loop's last two axes and takes sizes and strides as arguments, so one build serves every batch
size and every layer that computes the same thing. c/runtime.c walks the other axes and shares out the work.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...codegen.expressions import C_TYPES, COSTLY, REDUCTIONS, expression, identity_of, literal, statements
from ...codegen.trace import Loop, Node, Store

_MAX_FIXED_WIDTH = 32  # a row this short is unrolled whole, or the loop's own overhead would dominate
_BLOCK = 256  # elements of a row that pass through the stages together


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

    stages, element = _staged(body, places)
    clauses, finish, end = "", [], []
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
            side = how.removeprefix("nan")
            clauses += f" reduction({side}:{total})"
            element.append(f"{total} = {value} {'>' if side == 'max' else '<'} {total} ? {value} : {total};")
            if dtype.kind == "f" and how == side:  # the vector instructions drop NaN, so it is tracked beside them
                row.append(f"int nan{operand} = 0;")
                clauses += f" reduction(|:nan{operand})"
                element.append(f"nan{operand} |= {value} != {value};")
                finish.append(f"if (nan{operand}) {total} = NAN;")
        combined = expression(REDUCTIONS[how], dtype, dtype, [f"same{operand}", total])
        finish.append(f"*p{operand} = {total if body.overwrites else combined};")
    along = _loop(element, clauses, *(("first", "last") if stages else (0, body.width or "width")))
    if stages:
        last = f"const i64 last = width - first < {_BLOCK} ? width : first + {_BLOCK};"
        along = [f"for (i64 first = 0; first < width; first += {_BLOCK}) {{", last, *stages, *along, "}"]
    lines = [
        f"void {name}(char *const *base, const i64 *down, const i64 *across, i64 rows, i64 width) {{",
        *start,
        "for (i64 r = 0; r < rows; r++) {",
        *row,
        *along,
        *finish,
        "}",
        *end,
        "}\n",
    ]
    return "\n".join(lines)


def _loop(element: list[str], clauses: str, start: int | str, stop: int | str) -> list[str]:
    return [f"#pragma omp simd{clauses}", f"for (i64 i = {start}; i < {stop}; i++) {{", *element, "}"]


def _staged(body: Body, loads: list[str]) -> tuple[list[str], list[str]]:
    """Loops that each compute one costly function for a block, and the statements that are left for the last loop.

    Several such functions in one loop make a chain so long that the CPU cannot overlap one iteration with the next.
    """
    costly = [at for at, node in enumerate(body.nodes) if node.op in COSTLY and node.dtype == np.float32]
    nodes, loads, stages = list(body.nodes), list(loads), []
    for at in costly if len(costly) > 1 and body.width is None else ():
        kept, needed = f"kept{at}[i - first]", {at}
        for index in range(at, 0, -1):
            if index in needed and nodes[index].op not in ("load", "literal"):
                needed.update(nodes[index].args)
        element = [line for index, line in enumerate(statements(nodes[: at + 1], loads)) if index in needed]
        stages += [f"float kept{at}[{_BLOCK}];", *_loop([*element, f"{kept} = v{at};"], "", "first", "last")]
        nodes[at] = Node("load", nodes[at].dtype, (len(loads),))
        loads.append(kept)
    return stages, statements(nodes, loads)
