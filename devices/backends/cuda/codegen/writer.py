"""What every kind of generated kernel does: find its elements, and load and store them in packs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ....codegen.expressions import C_TYPES, REDUCTIONS, expression, identity_of, literal
from ....codegen.printing import indented
from ....codegen.trace import FusedLoop, Scalar, Store
from ....codegen.views import Role, Shape, View
from .launches import Job, Kernel, KernelLaunch

WARP = 32

_NARROW = 1 << 30  # below this, indices fit in 32 bits


def in_memory_order(loop: FusedLoop) -> list[int]:
    """The axes, slowest first, as the first operand that has an element for each iteration lays them out."""
    axes = range(len(loop.shape))
    leader = next((view for view in (*loop.writes, *loop.reads) if not view.repeats), None)
    return sorted(axes, key=lambda axis: -abs(leader.strides[axis])) if leader else list(axes)


def power_of_two(at_least: int) -> int:
    """The least that is no smaller than a number."""
    return 1 << max(at_least - 1, 0).bit_length()


def braced(head: str, lines: Iterable[str]) -> list[str]:
    """A block of C."""
    return [f"{head} {{", *indented(lines), "}"]


def identity(reduction: str, dtype: np.dtype) -> str:
    """The number that a reduction starts from, as text."""
    return literal(identity_of(reduction, dtype), dtype)


def combined(reduction: str, dtype: np.dtype, first: str, second: str) -> str:
    """One step of a reduction."""
    return expression(REDUCTIONS[reduction], dtype, dtype, [first, second])


def combiner(reduction: str, dtype: np.dtype) -> str:
    """That step as a function."""
    ctype = C_TYPES[dtype]
    return f"[]({ctype} s, {ctype} t) -> {ctype} {{ return {combined(reduction, dtype, 's', 't')}; }}"


def finishing_loop(stores: Sequence[Store], partials: Sequence[View], targets: Sequence[View]) -> FusedLoop:
    """The loop that reduces the partial totals of some stores. The targets are broadcast to the partials' shape."""
    scalars = tuple(Scalar("load", view.dtype, (at,)) for at, view in enumerate(partials))
    totals = tuple(Store(store.how, len(partials) + at, at) for at, store in enumerate(stores))
    return FusedLoop(partials[0].shape, (*partials, *targets), scalars, totals)


class Writer:
    """The text of one kernel. A thread takes `pack` neighbours along one axis at a time, and `shape` counts packs."""

    def __init__(self, loop: FusedLoop, packed_axis: int | None, pack: int | None = None) -> None:
        self.loop = loop
        self.pack = pack or (1 if packed_axis is None else _pack_size(loop, packed_axis))
        self.shape = tuple(size // self.pack if axis == packed_axis else size for axis, size in enumerate(loop.shape))
        self.loaded = list(dict.fromkeys(scalar.args[0] for scalar in loop.scalars if scalar.op == "load"))
        self.plain_stores = [store for store in loop.stores if store.how == "store"]
        self._packed_axis = packed_axis
        self._numbers: list[int] = []
        self._layouts = list(dict.fromkeys(view.strides for view in loop.operands))
        sizes = [math.prod(loop.shape), *(math.prod(view.buffer.shape) for view in loop.operands)]
        self._is_narrow = max(sizes) < _NARROW

    def launch(self, body: Sequence[str], blocks: int, threads: tuple[int, int]) -> KernelLaunch:
        """The launch of a finished body."""
        loop = self.loop
        index = "int" if self._is_narrow else "long long"
        start = [f"typedef {index} Index;"]
        if any(view.buffer.role is Role.STATE for view in loop.writes):
            start.append("if (*all.failure) return;  // variables stay as they were at the failed check")
        numbers = np.array(self._numbers + [0] * (len(self._numbers) % 2), np.int64)
        numbers = numbers.astype(np.int32) if self._is_narrow else numbers
        operands = enumerate(loop.operands)
        pointers = [f"{C_TYPES[view.dtype]}* p{n};" for n, view in operands if view.buffer.role is not Role.INDEX]
        members = " ".join([*pointers, f"{index} n[{len(numbers)}];"])
        kernel = Kernel(members, 8 * len(pointers) + numbers.nbytes, "\n".join(indented([*start, *body])), threads)
        return KernelLaunch(kernel, (Job(loop, blocks, numbers),))

    def number(self, value: int) -> str:
        """The text of a new argument."""
        self._numbers.append(value)
        return f"a.n[{len(self._numbers) - 1}]"

    def count(self, axes: Iterable[int]) -> int:
        """The packs that some axes span."""
        return math.prod(self.shape[axis] for axis in axes)

    def coordinates(self, flat: str, axes: Sequence[int]) -> list[str]:
        """Lines that take a flat index apart, into `i<axis>`."""
        return self.digits(flat, {f"i{axis}": self.shape[axis] for axis in axes})

    def digits(self, flat: str, sizes: Mapping[str, int]) -> list[str]:
        """Lines that take a flat index apart, into variables that have these ranges, the slowest first."""
        lines = []
        names = list(sizes)
        for name in names[:0:-1]:
            lines.append(f"const Index above_{name} = {self._quotient(flat, sizes[name])};")
            lines.append(f"const Index {name} = {flat} - above_{name} * {self.number(sizes[name])};")
            flat = f"above_{name}"
        return lines + [f"const Index {name} = {flat};" for name in names[:1]]

    def _quotient(self, dividend: str, divisor: int) -> str:
        if not self._is_narrow:
            return f"{dividend} / {self.number(divisor)}"
        # A GPU cannot divide quickly. This is Granlund and Montgomery's multiplication, for dividends below 2^31.
        shift = (divisor - 1).bit_length()
        magic = (((1 << shift) - divisor) << 32) // divisor + 1
        return f"(__umulhi({dividend}, {self.number(magic)}) + {dividend}) >> {self.number(shift)}"

    def offsets(self, name: str, axes: Sequence[int], base: str | None = None, *others: str) -> list[str]:
        """Lines that define a set of offsets, one for each layout, from the coordinates of some axes."""
        lines = []
        for n, strides in enumerate(self._layouts):
            terms = [f"{base}{n}", *others] if base else []
            terms += [self._term(axis, strides[axis]) for axis in axes if strides[axis]]
            lines.append(f"const Index {name}{n} = {' + '.join(terms) or 0};")
        return lines

    def _term(self, axis: int, stride: int) -> str:
        pack = self.pack if axis == self._packed_axis else 1
        if stride == 1:
            return f"i{axis}" if pack == 1 else f"i{axis} * {pack}"
        return f"i{axis} * {self.number(stride * pack)}"

    def offset(self, operand: int, offsets: str) -> str:
        """The variable that holds an operand's offset, in a set of offsets."""
        return f"{offsets}{self._layouts.index(self.loop.operands[operand].strides)}"

    def pack_type(self, operand: int) -> str:
        """The type of a thread's elements of an operand."""
        return f"Pack<{C_TYPES[self.loop.operands[operand].dtype]}, {self.pack}>"

    def load(self, operand: int, offsets: str) -> str:
        """The text that loads a pack."""
        view = self.loop.operands[operand]
        offset = self.offset(operand, offsets)
        if view.buffer.role is Role.INDEX:
            assert not view.offset, "only recomputation makes other views of it, and those are of the whole"
            return f"indices<{self.pack}>({offset}{self._stride(view)})"
        return f"load<{self.pack}>(a.p{operand} + {offset}{self._stride(view)})"

    def store(self, operand: int, offsets: str, pack: str) -> str:
        """The line that stores a pack."""
        view = self.loop.operands[operand]
        return f"store(a.p{operand} + {self.offset(operand, offsets)}{self._stride(view)}, {pack});"

    def _stride(self, view: View) -> str:
        """One more argument for a load or a store, unless the pack is aligned. Each buffer starts aligned."""
        if self._packed_axis is None or self.pack == 1:
            return ""
        stride = view.strides[self._packed_axis]
        steps = [view.offset, *_without(view.strides, self._packed_axis)]
        if stride == 1 and not any(step % self.pack for step in steps):
            return ""
        return f", (Index){stride}" if stride in (0, 1) else f", {self.number(stride)}"

    def loads(self, offsets: str) -> list[str]:
        """Lines that load each operand's pack, as `x<operand>`."""
        return [f"const auto x{n} = {self.load(n, offsets)};" for n in self.loaded]

    @property
    def elements(self) -> list[str]:
        """The text of element `j` of each of those."""
        return [f"x{n}.at[j]" for n in range(len(self.loop.operands))]

    def computed(self, definitions: Sequence[str], totals: Mapping[int, str] | None = None) -> list[str]:
        """Lines that fill `y<operand>` for each plain store, and add to the pack of totals of each other store."""
        lines = list(definitions)
        for how, n, scalar in self.loop.stores:
            if how == "store":
                lines.append(f"y{n}.at[j] = v{scalar};")
            elif totals:
                total = f"{totals[n]}.at[j]"
                lines.append(f"{total} = {combined(how, self.loop.operands[n].dtype, total, f'v{scalar}')};")
        packs = [f"{self.pack_type(store.operand)} y{store.operand};" for store in self.plain_stores]
        return [*packs, *braced(f"EACH(j, {self.pack})", lines)]

    def stores(self, offsets: str) -> list[str]:
        """Lines that store those packs."""
        return [self.store(store.operand, offsets, f"y{store.operand}") for store in self.plain_stores]


def _without(numbers: Shape, position: int) -> Shape:
    return numbers[:position] + numbers[position + 1 :]


def _pack_size(loop: FusedLoop, axis: int) -> int:
    """Enough for 128 bits of 2-byte or 4-byte elements, as far as that divides the axis."""
    sizes = {view.dtype.itemsize for view in loop.operands if view.strides[axis] == 1}
    if not sizes or math.prod(loop.shape) < WARP:
        return 1
    return math.gcd(loop.shape[axis], 8 if 2 in sizes else 4)
