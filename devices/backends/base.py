"""What the executor needs from a device."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from ..codegen.trace import Build, Trace
from ..ir.program import Guard, Step
from ..kernels import KERNELS
from ..kernels.registry import Namespace
from ..support.options import Options
from ..support.work import Costs

LOCAL_TASK = "/job:localhost/replica:0/task:0"


class Block(Protocol):
    """Consecutive steps, ready to run on a Program's values."""

    def run(self, values: list[Any]) -> None: ...


class Branch:
    """Blocks that run only if their guard holds."""

    def __init__(self, guard: Guard, blocks: Sequence[Block]) -> None:
        self._guard, self._blocks = guard, blocks

    def run(self, values: list[Any]) -> None:
        if all(values[value] is not None and bool(values[value]) is outcome for value, outcome in self._guard):
            for block in self._blocks:
                block.run(values)


class Backend(ABC):
    """One device of one Runtime."""

    kind: str  # "CPU" or "GPU"
    xp: Namespace
    array_type: type
    costs: Costs
    multiplies_views = False  # whether compiled products read a view with many axes where it lies

    def __init__(self, index: int) -> None:
        self.index = index
        self.name = f"{LOCAL_TASK}/device:{self.kind}:{index}"

    def bind(self, step: Step, attrs: Mapping[str, Any]) -> Callable[..., Any]:
        """A step's kernel, as a function of its inputs."""
        return KERNELS[step.op].bind(self.xp, attrs)

    def entered(self, block: Block, last: Step) -> Block:
        """`block`, run with this device as the thread's current one. Failures of the device are put down to `last`."""
        return block

    def synchronize(self) -> None:  # noqa: B027 (a CPU queues nothing)
        """Wait for the work that the current block has queued."""

    @abstractmethod
    def as_outputs(self, result: Any) -> list[Any]:
        """What a kernel returned, as a list of arrays."""

    @abstractmethod
    def compile(self, trace: Trace, options: Options) -> Build:
        """Start to build a trace. Raises MemoryError if its launch would not fit."""
