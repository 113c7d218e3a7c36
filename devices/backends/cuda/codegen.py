"""Writes the CUDA C for a fused loop.

Sizes, strides and addresses are arguments, so one build serves every batch size and every layer that computes the same
thing. Neighbouring threads take neighbouring elements, and sums are added in a fixed order, without atomics.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import numpy as np

from ...codegen.expressions import C_TYPES, REDUCTIONS, definitions, expression, identity_of, literal
from ...codegen.printing import Names, format_shape, loop_body, statement_lines
from ...codegen.trace import FusedLoop, Scalar, Statement, Store, Trace
from ...codegen.views import Buffer, Role, View, divide_up

_THREADS = 256
_WARP = 32
_ENOUGH_BLOCKS = 1024  # to fill any GPU. It does not depend on the GPU, so nor does the order of a sum
_FEW_ITERATIONS = 64  # of one thread's part of a reduction
_MANY_ITERATIONS = 4096
_NARROW = 1 << 30  # below this, indices fit in 32 bits

_PRELUDE = """\
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#define FLUSHED(x) ((x) == 0 ? (x) * 0 : (x))
"""


class KernelLaunch(NamedTuple):
    """One launch of a generated kernel. Its argument is the failure record's address, the operands', and `numbers`."""

    source: str  # with @ for its number in a module
    grid: tuple[int, int]
    block: tuple[int, int]
    loop: FusedLoop
    numbers: np.ndarray

    @property
    def reads(self) -> tuple[View, ...]:
        return self.loop.reads

    @property
    def writes(self) -> tuple[View, ...]:
        return self.loop.writes


@statement_lines.register
def _launch_lines(launch: KernelLaunch, names: Names) -> Sequence[str]:
    geometry = f"{format_shape(launch.grid)} blocks of {format_shape(launch.block)} threads"
    return [f"loop {format_shape(launch.loop.shape)} on {geometry}:", *loop_body(launch.loop, names)]


class _Geometry(NamedTuple):
    """A block reduces `columns` results with `lanes` threads each, and `splits` blocks share each result."""

    along_rows: bool  # whether the reduced elements are the neighbours in memory
    columns: int
    lanes: int
    splits: int


def module_source(sources: Sequence[str]) -> str:
    """The source that defines these kernels as `fused0`, `fused1` and so on."""
    text = "".join(source.replace("@", str(number)) for number, source in enumerate(sources))
    halves = (resources.files(__package__) / "halves.cu").read_text() if "float16" in text else ""  # slow to compile
    return _PRELUDE + halves + text


def generate_kernels(trace: Trace) -> Trace:
    """KernelLaunches for the fused loops."""
    statements: list[Statement] = []
    for each in trace.statements:
        statements += _launches(each) if isinstance(each, FusedLoop) else [each]
    return trace.with_statements(statements)


def _launches(loop: FusedLoop) -> list[KernelLaunch]:
    """The launches that compute a loop: one, or more if a reduction is too long for one block."""
    axes = _in_memory_order(loop)
    totals = loop.reductions
    reduced = [axis for axis in axes if totals and not loop.operands[totals[0].operand].strides[axis]]
    kept = [axis for axis in axes if axis not in reduced]
    results = math.prod(loop.shape[axis] for axis in kept)
    length = math.prod(loop.shape[axis] for axis in reduced)
    geometry = _geometry(results, length, along_rows=bool(reduced) and axes[-1] in reduced)
    if geometry.splits == 1:
        return [_Writer(loop, kept, reduced, geometry).launch()]

    # Each block leaves a partial result, and a second loop reduces those.
    shape = (*(loop.shape[axis] for axis in kept), geometry.splits)
    operands = list(loop.operands)
    finishing: list[View] = []
    for store in totals:
        target = operands[store.operand]
        partial = Buffer(target.dtype, shape).whole()
        strides = dict(zip(kept, partial.strides, strict=False))
        operands[store.operand] = View(partial.buffer, 0, loop.shape, tuple(strides.get(a, 0) for a in sorted(axes)))
        finishing += [partial, target._replace(shape=shape, strides=(*(target.strides[axis] for axis in kept), 0))]
    scalars = tuple(Scalar("load", finishing[2 * at].dtype, (2 * at,)) for at in range(len(totals)))
    stores = tuple(Store(store.how, 2 * at + 1, at) for at, store in enumerate(totals))
    first = _Writer(loop._replace(operands=tuple(operands)), kept, reduced, geometry).launch()
    return [first, *_launches(FusedLoop(shape, tuple(finishing), scalars, stores))]


def _in_memory_order(loop: FusedLoop) -> list[int]:
    """The axes, slowest first, as the first operand that has an element for each iteration lays them out."""
    axes = range(len(loop.shape))
    leader = next((view for view in (*loop.writes, *loop.reads) if not view.repeats), None)
    return sorted(axes, key=lambda axis: -abs(leader.strides[axis])) if leader else list(axes)


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


def _geometry(results: int, length: int, along_rows: bool) -> _Geometry:
    if along_rows:
        lanes = min(_power_of_two(length), max(_WARP, _power_of_two(length // 8)), _THREADS)
    else:
        lanes = min(_power_of_two(length // 4), _THREADS // min(_power_of_two(results), _WARP))
    columns = min(_THREADS // lanes, results)
    blocks = divide_up(results, columns)
    iterations = divide_up(length, lanes)
    splits = min(max(_ENOUGH_BLOCKS // blocks, iterations // _MANY_ITERATIONS, 1), iterations // 16, _ENOUGH_BLOCKS)
    return _Geometry(along_rows, columns, lanes, splits if iterations > _FEW_ITERATIONS else 1)


class _Writer:
    def __init__(self, loop: FusedLoop, kept: list[int], reduced: list[int], geometry: _Geometry) -> None:
        self._loop = loop
        self._kept = kept
        self._reduced = reduced
        self._geometry = geometry
        self._numbers: list[int] = []
        self._layouts = list(dict.fromkeys(view.strides for view in loop.operands))
        sizes = [math.prod(loop.shape), *(math.prod(view.buffer.shape) for view in loop.operands)]
        self._is_narrow = max(sizes) < _NARROW

    def launch(self) -> KernelLaunch:
        loop = self._loop
        along_rows, columns, lanes, splits = self._geometry
        results = math.prod(loop.shape[axis] for axis in self._kept)
        result_axis = "y" if along_rows else "x"
        body = [
            f"const Index k = (Index)blockIdx.x * blockDim.{result_axis} + threadIdx.{result_axis};",
            f"const bool is_inside = k < {self._number(results)};",
            *self._coordinates("k", self._kept),
            *(f"const Index at{n} = {self._offset(strides, self._kept)};" for n, strides in enumerate(self._layouts)),
        ]
        if self._reduced:
            body += self._reduction("x" if along_rows else "y")
        else:
            body += ["if (!is_inside) return;", *self._element("at")]
        if any(view.buffer.role is Role.STATE for view in loop.writes):
            body.insert(0, "if (*a.failure) return;  // variables stay as they were at the failed check")
        numbers = np.array(self._numbers + [0] * (len(self._numbers) % 2), np.int64)
        pointers = "".join(f" {C_TYPES[view.dtype]}* p{n};" for n, view in enumerate(loop.operands))
        index = "int" if self._is_narrow else "long long"
        lines = [
            f"struct Arguments@ {{ const long long* failure;{pointers} {index} n[{len(numbers)}]; }};",
            f'extern "C" __global__ void __launch_bounds__({_THREADS}) fused@(const Arguments@ a) {{',
            f"  typedef {index} Index;",
            *(f"  {line}" for line in body),
            "}\n",
        ]
        grid = (divide_up(results, columns), splits)
        block = (lanes, columns) if along_rows else (columns, lanes)
        numbers = numbers.astype(np.int32) if self._is_narrow else numbers
        return KernelLaunch("\n".join(lines), grid, block, loop, numbers)

    def _number(self, value: int) -> str:
        self._numbers.append(value)
        return f"a.n[{len(self._numbers) - 1}]"

    def _coordinates(self, flat: str, axes: list[int]) -> list[str]:
        """Lines that take a flat index apart, into `i<axis>`."""
        lines = []
        for axis in axes[:0:-1]:
            size = self._loop.shape[axis]
            outer = f"outer{axis}"
            lines.append(f"const Index {outer} = {self._quotient(flat, size)};")
            lines.append(f"const Index i{axis} = {flat} - {outer} * {self._number(size)};")
            flat = outer
        return lines + [f"const Index i{axis} = {flat};" for axis in axes[:1]]

    def _quotient(self, dividend: str, divisor: int) -> str:
        if not self._is_narrow:
            return f"{dividend} / {self._number(divisor)}"
        # A GPU cannot divide quickly. This is Granlund and Montgomery's multiplication, for dividends below 2^31.
        shift = (divisor - 1).bit_length()
        magic = (((1 << shift) - divisor) << 32) // divisor + 1
        return f"(__umulhi({dividend}, {self._number(magic)}) + {dividend}) >> {self._number(shift)}"

    def _offset(self, strides: tuple[int, ...], axes: list[int]) -> str:
        terms = (f"i{a}" if strides[a] == 1 else f"i{a} * {self._number(strides[a])}" for a in axes if strides[a])
        return " + ".join(terms) or "0"

    def _places(self, offset: str) -> list[str]:
        return [f"a.p{n}[{offset}{self._layouts.index(view.strides)}]" for n, view in enumerate(self._loop.operands)]

    def _combined(self, store: Store, first: str, second: str) -> str:
        dtype = self._loop.operands[store.operand].dtype
        return expression(REDUCTIONS[store.how], dtype, dtype, [first, second])

    def _element(self, offset: str) -> list[str]:
        places = self._places(offset)
        lines = definitions(self._loop.scalars, places)
        for store in self._loop.stores:
            total = f"total{store.operand}"
            value = f"v{store.scalar}"
            is_total = store.how != "store"
            lines.append(
                f"{total} = {self._combined(store, total, value)};"
                if is_total
                else f"{places[store.operand]} = {value};"
            )
        return lines

    def _reduction(self, along: str) -> list[str]:
        """A grid-stride loop for each thread's total, and then a tree reduction in shared memory."""
        loop = self._loop
        reduced = self._reduced
        start = []
        meet = []
        finish = []
        for store in loop.stores:
            if store.how != "store":
                n = store.operand
                view = loop.operands[n]
                ctype = C_TYPES[view.dtype]
                initial = literal(identity_of(store.how, view.dtype), view.dtype)
                start.append(f"{ctype} total{n} = {initial};")
                # One array serves each total in turn, so that any number of them fit in shared memory.
                meet += [
                    f"for (int half = blockDim.{along} / 2; half; half /= 2) {{",
                    f"  {ctype}* const totals = ({ctype}*)shared;",
                    f"  totals[me] = total{n};",
                    "  __syncthreads();",
                    f"  const {ctype} other = totals[threadIdx.{along} < half ? me + half * stride : me];",
                    f"  total{n} = {self._combined(store, f'total{n}', 'other')};",
                    "  __syncthreads();",
                    "}",
                ]
                finish.append(f"  a.p{n}[at{self._layouts.index(view.strides)} + blockIdx.y] = total{n};")
        length = self._number(math.prod(loop.shape[axis] for axis in reduced))
        inner = [
            *self._coordinates("r", reduced),
            *(f"const Index in{n} = at{n} + {self._offset(each, reduced)};" for n, each in enumerate(self._layouts)),
            *self._element("in"),
        ]
        return [
            *start,
            f"const Index step = gridDim.y * blockDim.{along};",
            f"const Index first = blockIdx.y * blockDim.{along} + threadIdx.{along};",
            f"for (Index r = first; is_inside && r < {length}; r += step) {{",
            *(f"  {line}" for line in inner),
            "}",
            f"__shared__ long long shared[{_THREADS}];",
            f"const int me = threadIdx.y * blockDim.x + threadIdx.x, stride = {'1' if along == 'x' else 'blockDim.x'};",
            *meet,
            f"if (is_inside && threadIdx.{along} == 0) {{",
            *finish,
            "}",
        ]
