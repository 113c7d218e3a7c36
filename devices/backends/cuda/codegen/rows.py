"""Kernels for loops that use the totals of their rows, such as softmax and layer normalisation.

Some threads hold a row in registers, and go over it once for each total that depends on another. They may also add up
columns, as a backward pass does for its scales and biases, over the several rows that they take in turn.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....codegen.expressions import C_TYPES, REDUCTIONS, definitions
from ....codegen.trace import FusedLoop, Scalar
from ....codegen.views import Buffer, View, divide_up
from .launches import THREADS, KernelLaunch
from .writer import WARP, Writer, braced, combined, combiner, finishing_loop, identity, power_of_two

MAX_ROW_WIDTH = 16 * THREADS  # more elements for each thread would not stay in registers

# With totals of columns, each team of threads leaves a row of partial totals.
_ROWS_PER_TEAM = 16
_FEW_TEAMS = 256
_MAX_BLOCKS = 1024


def row_launch(loop: FusedLoop) -> tuple[KernelLaunch, FusedLoop | None]:
    """The launch and, if it adds up columns, the loop that finishes those totals."""
    last = len(loop.shape) - 1
    writer = Writer(loop, last)
    packs = writer.shape[last]
    rows = writer.count(range(last))
    lanes = power_of_two(packs) if packs <= WARP else WARP * divide_up(packs, WARP * divide_up(packs, THREADS))
    teams = max(min(THREADS // lanes, power_of_two(rows)), WARP // lanes)  # in a block, which is whole warps
    totals = loop.reductions
    if not totals:
        return _RowWriter(writer, lanes).launch(teams, divide_up(rows, teams)), None

    blocks = min(divide_up(max(rows // _ROWS_PER_TEAM, min(rows, _FEW_TEAMS)), teams), _MAX_BLOCKS)
    shape = (blocks * teams, loop.shape[last])
    operands = list(loop.operands)
    partials: list[View] = []
    targets: list[View] = []
    for store in totals:
        target = operands[store.operand]
        partials.append(Buffer(target.dtype, shape).whole())
        targets.append(target._replace(shape=shape, strides=(0, 1)))
        operands[store.operand] = target._replace(buffer=partials[-1].buffer, offset=0)
    writer = Writer(loop._replace(operands=tuple(operands)), last, writer.pack)
    return _RowWriter(writer, lanes).launch(teams, blocks), finishing_loop(totals, partials, targets)


class _RowWriter:
    """Thread `x` of a team has the packs `x + p * lanes` of a row."""

    def __init__(self, writer: Writer, lanes: int) -> None:
        self._writer = writer
        self._loop = writer.loop
        self._scalars = writer.loop.scalars
        self._lanes = lanes
        self._last = len(writer.shape) - 1
        self._turns = divide_up(writer.shape[-1], lanes)
        self._width = writer.number(writer.shape[-1])
        self._totals = _totals_by_stage(self._scalars)
        roots = [[self._scalars[at].args[0] for at in totals] for totals in self._totals]
        roots.append([store.scalar for store in self._loop.stores])
        self._needed: list[set[int]] = []  # by stage, with those that it takes from earlier ones
        self._stage_of: dict[int, int] = {}  # that computes each expression
        for stage, wanted in enumerate(roots):
            self._needed.append(self._plan(wanted, stage))
        self._kept = {at for stage, needed in enumerate(self._needed) for at in needed if self._is_earlier(at, stage)}

    def _plan(self, wanted: Iterable[int], stage: int) -> set[int]:
        needed = set(wanted)
        for at in reversed(range(len(self._scalars))):
            op, _, args, _ = self._scalars[at]
            if at in needed and op not in ("load", "literal", *REDUCTIONS) and at not in self._stage_of:
                self._stage_of[at] = stage
                needed.update(args)
        return needed

    def _is_earlier(self, scalar: int, stage: int) -> bool:
        return self._stage_of.get(scalar, stage) < stage

    def launch(self, teams: int, blocks: int) -> KernelLaunch:
        writer = self._writer
        axes = range(self._last)
        rows = writer.number(writer.count(axes))
        row = [
            f"const bool is_inside = first + threadIdx.y < {rows};",
            "const Index k = is_inside ? first + threadIdx.y : first;  // all threads must reach the barriers",
            *writer.coordinates("k", axes),
            *writer.offsets("at", axes),
            *(f"{writer.pack_type(n)} x{n}[{self._turns}];" for n in writer.loaded),
            *self._each_pack([f"x{n}[p] = {writer.load(n, 'in')};" for n in writer.loaded], "at"),
            *(f"{self._type(at)} kept{at}[{self._turns}][{writer.pack}];" for at in sorted(self._kept)),
            *(line for stage in range(len(self._totals)) for line in self._totalling(stage)),
            *self._storing(),
        ]
        start = []
        finish = []
        for how, n, _ in self._loop.reductions:
            start.append(f"{writer.pack_type(n)} column{n}[{self._turns}];")
            zero = identity(how, self._loop.operands[n].dtype)
            start.append(f"EACH(p, {self._turns}) column{n}[p] = filled<{writer.pack}>({zero});")
            place = (
                f"a.p{n} + (((Index)block * blockDim.y + threadIdx.y) * {self._width} + i{self._last}) * {writer.pack}"
            )
            finish.append(f"if (has_pack) store({place}, column{n}[p]);")
        step = writer.number(blocks * teams)
        body = [
            f"__shared__ long long shared[{THREADS // WARP}];",
            *start,
            *braced(f"for (Index first = (Index)block * blockDim.y; first < {rows}; first += {step})", row),
            *(self._each_pack(finish) if finish else []),
        ]
        return writer.launch(body, blocks, (self._lanes, teams))

    def _type(self, scalar: int) -> str:
        return C_TYPES[self._scalars[scalar].dtype]

    def _each_pack(self, lines: Sequence[str], base: str | None = None) -> list[str]:
        """A loop over a thread's packs. Past the end of the row it sees the first again, and must drop the results."""
        position = f"(Index)(threadIdx.x + p * {self._lanes})"
        start = [
            f"const bool has_pack = {position} < {self._width};",
            f"const Index i{self._last} = has_pack ? {position} : 0;",
            *(self._writer.offsets("in", [self._last], base) if base else []),
        ]
        return braced(f"EACH(p, {self._turns})", [*start, *lines])

    def _definitions(self, stage: int) -> list[str]:
        scalars = list(self._scalars)
        places = [f"x{n}[p].at[j]" for n in range(len(self._loop.operands))]
        for at, scalar in enumerate(self._scalars):
            if scalar.op in REDUCTIONS or self._is_earlier(at, stage):
                scalars[at] = Scalar("load", scalar.dtype, (len(places),))
                places.append(f"total{at}" if scalar.op in REDUCTIONS else f"kept{at}[p][j]")
        lines = [line for at, line in enumerate(definitions(scalars, places)) if at in self._needed[stage]]
        return lines + [f"kept{at}[p][j] = v{at};" for at in sorted(self._kept) if self._stage_of[at] == stage]

    def _totalling(self, stage: int) -> list[str]:
        before = []
        element = self._definitions(stage)
        after = []
        for at in self._totals[stage]:
            how, dtype, (term,), _ = self._scalars[at]
            before.append(f"{self._type(at)} total{at} = {identity(how, dtype)};")
            element.append(f"if (has_pack) total{at} = {combined(how, dtype, f'total{at}', f'v{term}')};")
            after.append(f"total{at} = row_total<{self._lanes}>(total{at}, shared, {combiner(how, dtype)});")
        return [*before, *self._each_pack(braced(f"EACH(j, {self._writer.pack})", element)), *after]

    def _storing(self) -> list[str]:
        writer = self._writer
        columns = {store.operand: f"column{store.operand}[p]" for store in self._loop.reductions}
        lines = writer.computed(self._definitions(len(self._totals)), columns)
        for _, n, _ in writer.plain_stores:
            if self._loop.operands[n].strides[-1]:
                lines.append(writer.store(n, "in", f"y{n}"))
            else:
                lines.append(f"if (i{self._last} == 0) a.p{n}[{writer.offset(n, 'in')}] = y{n}.at[0];")
        return self._each_pack(braced("if (is_inside && has_pack)", lines), "at")


def _totals_by_stage(scalars: Sequence[Scalar]) -> list[list[int]]:
    """The totals, in lists of those that depend only on earlier lists."""
    depths: list[int] = []
    stages: dict[int, list[int]] = {}
    for at, (op, _, args, _) in enumerate(scalars):
        depth = 0 if op == "load" else max((depths[arg] for arg in args), default=0)
        if op in REDUCTIONS:
            stages.setdefault(depth, []).append(at)
        depths.append(depth + (op in REDUCTIONS))
    return list(stages.values())
