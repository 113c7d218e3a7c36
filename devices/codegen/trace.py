"""What a traced segment is made of, and what a backend makes of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..ir.program import Instruction
from ..kernels.xp import Describe
from ..support.sizes import Binding, bound
from .views import Buffer, Role, Shape, View


class Statement(Protocol):
    """A trace is recorded as Maps and LibraryCalls. Fusion makes FusedLoops, and a backend may add its own kinds."""

    @property
    def reads(self) -> tuple[View, ...]: ...

    @property
    def writes(self) -> tuple[View, ...]: ...


class Map(NamedTuple):
    """One operation over views of one, non-empty shape: `target = op(*sources)`.

    `op` is in expressions.py. If it is one of REDUCTIONS, the target has stride 0 along the reduced axes, is otherwise
    dense, and is overwritten with the whole result. A source overlaps the target only by being the same view.
    """

    op: str
    target: View
    sources: tuple[View, ...]

    @property
    def reads(self) -> tuple[View, ...]:
        return self.sources

    @property
    def writes(self) -> tuple[View, ...]:
        return (self.target,)


class LibraryCall(NamedTuple):
    """A call that each backend implements. Views are dense and not empty, unless the list says otherwise.

    - matmul: writes [batch, m, n], reads [batch, m, k] and [batch, k, n]; float32, float64 or one of the backend's
      `half_matmuls`, whose result may also be float32. The batch strides of the operands are 0 or more. Each is by
      rows or by columns, with a leading stride of at least its width.
    - take: writes [outer, picks, inner], reads [outer, rows, inner] and int64 [picks]. Bad rows must not crash.
    - scatter_add, scatter_set: update [rows, inner] in place, from int64 [picks] and [picks, inner]. Bad rows likewise.
    - scatter_distinct: as scatter_set, for rows that do not repeat. Those that are negative are left out.
    - cumsum: writes and reads [outer, length, inner], and sums along the middle axis; floats or ints of 32 or 64 bits.
    - first_occurrences: writes int64 [n] and an int32 hash table of `hash_slots(n)`, reads int64 [n].
    - philox: writes uint32 [n, 4], reads uint64 [n] and uint64 [2]; see kernels/host/arrays.py.
    - philox_range: the same, but reads only the first of its consecutive blocks, as uint64 [1].
    - convolution: writes the result and reads the two operands of the Convolution in `attrs`. Only a backend whose
      `compiles_whole` agrees gets one.
    - require: reads bool and values of one shape, and fails `instruction` with `describe`. No write that
      comes after it in the trace is ever moved before it.
    """

    name: str
    writes: tuple[View, ...]
    reads: tuple[View, ...]
    instruction: Instruction
    describe: Describe | None = None
    attrs: Hashable = None  # what the views leave unsaid


def hash_slots(count: int) -> int:
    """The size of a hash table for some ids: a power of two, which leaves at least half of it empty."""
    return 2 << max(bound(count) - 1, 0).bit_length()


class Scalar(NamedTuple):
    """One value in a loop's body: `load` of (operand,), a `literal` number, or an expression of earlier scalars.

    If the backend's Limits allow it, `op` may also be one of REDUCTIONS: a scalar's total along the loop's last axis.
    """

    op: str
    dtype: np.dtype
    args: tuple[int, ...] = ()
    number: float = 0


class Store(NamedTuple):
    """A scalar's way to memory: `how` is "store" or one of REDUCTIONS."""

    how: str
    operand: int
    scalar: int


class FusedLoop(NamedTuple):
    """Fused Maps. For each element: compute the scalars in order, then do the stores. Elements are independent.

    The operands all have `shape`, which has as few axes as they allow and may have none. An operand may be both loaded
    and stored. All of a loop's reducing stores are over the same axes. In a loop with totals among its scalars those
    are all but the last, and a plain store that is broadcast along the last axis writes a value of the whole row.
    """

    shape: Shape
    operands: tuple[View, ...]
    scalars: tuple[Scalar, ...]
    stores: tuple[Store, ...]

    @property
    def reads(self) -> tuple[View, ...]:
        return tuple(self.operands[scalar.args[0]] for scalar in self.scalars if scalar.op == "load")

    @property
    def writes(self) -> tuple[View, ...]:
        return tuple(self.operands[store.operand] for store in self.stores)

    @property
    def reductions(self) -> list[Store]:
        return [store for store in self.stores if store.how != "store"]


class ArenaPlan(NamedTuple):
    """A block's size, and the offset of each buffer in it, in bytes."""

    size: int = 0
    offsets: Mapping[Buffer, int] = MappingProxyType({})


_UNPLANNED = ArenaPlan()


@dataclass(frozen=True)
class Trace:
    """A segment at known shapes, as statements in order."""

    statements: Sequence[Statement]
    inputs: Sequence[Buffer]
    outputs: Sequence[Buffer]
    outputs_leave_at_once: bool = False  # their one use is a copy to another device, right after the launch
    is_sized: bool = False  # its shapes hold Sizes, and its Build gives a SizedLaunch
    arena: ArenaPlan = _UNPLANNED

    def with_statements(self, statements: Iterable[Statement]) -> Trace:
        """The same inputs and outputs, computed another way."""
        return replace(self, statements=list(statements))

    @property
    def constants(self) -> list[np.ndarray]:
        """The host arrays that it reads."""
        buffers = {view.buffer for each in self.statements for view in each.reads}
        return [buffer.array for buffer in buffers if buffer.role is Role.CONSTANT]


# From an array for each input (in any layout) to a new array for each output. Thread-safe.
# Raises OpFailed, or MemoryError if it could not start. One that is a single call to C has `is_atomic = True`.
Launch = Callable[[list[Any]], list[Any]]


class SizedLaunch(Protocol):
    """The code for a trace whose shapes hold Sizes."""

    def at(self, binding: Binding) -> Launch:
        """The launch for some values of them."""


class Repeated(NamedTuple):
    """What some iterations of a loop have given."""

    done: int
    carried: list[np.ndarray]  # after the last that was done
    blocks: list[np.ndarray]  # the other outputs but the flag, with a row for each iteration
    failure: Exception | None  # of the next iteration


# The method `repeat(inputs, carried, moving, limit)`, of a launch that can run a loop. After each iteration the first
# outputs become the inputs at the positions `carried`. Those at `moving` have `limit` rows, one for each iteration. It
# stops after so many, which are at least 1, or once the last output, a flag, is false.
Repeat = Callable[[list[np.ndarray], Sequence[int], Sequence[int], int], Repeated]


class Build:
    """A backend's code for a trace. This class is code that is ready; a subclass may have to wait for a compiler."""

    def __init__(self, launch: Launch | None, nbytes: int) -> None:
        self._launch = launch
        self.nbytes = nbytes  # about the memory that the launch keeps, apart from the trace's constants

    def finish(self) -> Launch | None:
        """Wait for the launch. None leaves the trace to the interpreter, for a cause that has been reported."""
        return self._launch
