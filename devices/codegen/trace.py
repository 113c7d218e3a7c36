"""What a traced segment is made of, and what a backend makes of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from ..ir.program import Instruction
from .views import Buffer, Role, Shape, View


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


class Routine(NamedTuple):
    """A call that each backend implements. Views are dense and not empty, unless the list says otherwise.

    - matmul: writes [batch, m, n], reads [batch, m, k] and [batch, k, n]; float32 or float64. The batch strides of the
      operands are 0 or more. Each is by rows or by columns, with a leading stride of at least its width.
    - take: writes [outer, picks, inner], reads [outer, rows, inner] and int64 [picks]. Bad rows must not crash.
    - scatter_add, scatter_set: update [rows, inner] in place, from int64 [picks] and [picks, inner]. Bad rows likewise.
    - philox: writes uint32 [n, 4], reads uint64 [n] and uint64 [2]; see kernels/host/arrays.py.
    - require: reads bool and values of one shape, and fails `instruction` with `describe`. No write that
      comes after it in the trace is ever moved before it.
    """

    name: str
    writes: tuple[View, ...]
    reads: tuple[View, ...]
    instruction: Instruction
    describe: Callable[[Shape, Any], str] | None = None


class Node(NamedTuple):
    """One scalar in a loop's body: `load` of (operand,), `literal` of (number,), or an expression of earlier nodes."""

    op: str
    dtype: np.dtype
    args: tuple[Any, ...]


class Store(NamedTuple):
    """A node's way to memory: `how` is "store" or one of REDUCTIONS."""

    how: str
    operand: int
    node: int


class Loop(NamedTuple):
    """Fused Maps. For each element: compute the nodes in order, then do the stores. Elements are independent.

    The operands all have `shape`, which has as few axes as they allow and may have none. An operand may be both loaded
    and stored. All of a loop's reductions are over the same axes.
    """

    shape: Shape
    operands: tuple[View, ...]
    nodes: tuple[Node, ...]
    stores: tuple[Store, ...]

    @property
    def reads(self) -> tuple[View, ...]:
        return tuple(self.operands[node.args[0]] for node in self.nodes if node.op == "load")

    @property
    def writes(self) -> tuple[View, ...]:
        return tuple(self.operands[store.operand] for store in self.stores)

    @property
    def reductions(self) -> list[Store]:
        return [store for store in self.stores if store.how != "store"]


@dataclass(frozen=True)
class Trace:
    """A segment at known shapes, as Maps and Routines in order, with nothing dead among them."""

    instructions: Sequence[Map | Routine]
    inputs: Sequence[Buffer]
    outputs: Sequence[Buffer]
    outputs_leave_at_once: bool = False  # their one use is a copy to another device, right after the launch

    @property
    def constants(self) -> list[np.ndarray]:
        """The host arrays that it reads."""
        buffers = {view.buffer for each in self.instructions for view in each.reads}
        return [buffer.array for buffer in buffers if buffer.role is Role.CONSTANT]


# From an array for each input (in any layout) to a new array for each output. Thread-safe.
# Raises OpFailed, or MemoryError if it could not start. One that is a single call to C has `is_atomic = True`.
Launch = Callable[[list[Any]], list[Any]]


class Build:
    """A backend's code for a trace. This class is code that is ready; a subclass may still be at work."""

    parts: Mapping[Hashable, float] = MappingProxyType({})  # what is built in the background, with its nominal seconds
    interim_seconds = 0.0  # of a run of the interim launch, nominal

    def __init__(self, launch: Launch | None, nbytes: int) -> None:
        self._launch = launch
        self.nbytes = nbytes  # about the memory that the launch keeps, apart from the trace's constants

    def interim(self) -> Launch | None:
        """What to run until the code is due, or None for the interpreter. It never depends on the build's progress."""
        return None

    def finish(self) -> Launch | None:
        """Wait for the launch. None leaves the trace to the interpreter, for a cause that has been reported."""
        return self._launch
