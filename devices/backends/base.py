"""All that the runtime needs from a device."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from ..codegen.trace import Build, Trace
from ..ir.errors import OpFailed
from ..ir.program import Instruction
from ..kernels import kernel_on
from ..kernels.xp import Array, Namespace
from ..support.options import Options
from ..support.work import Costs

if TYPE_CHECKING:
    from ..kernels.nn.whole_convolution import Convolution

LOCAL_TASK = "/job:localhost/replica:0/task:0"

# A run's arrays by value; None for one that is not computed yet, is no longer live, or is in a branch not taken.
Values: TypeAlias = list[Any]


class Block(Protocol):
    """Consecutive instructions, ready to run."""

    def run(self, values: Values) -> None: ...


class Backend:
    """One device of one Runtime.

    A subclass sets the attributes that have no default. An accelerator, which has memory of its own, also implements
    `download`; its `xp.asarray` uploads. A backend can keep an op whole with `kernels.registry.backend_kernel`.
    """

    kind: str  # the type in a device's name, such as "GPU"
    xp: Namespace
    array_type: type
    costs: Costs
    is_accelerator: bool  # if so, it is preferred to the CPU, and the runs that use it do not overlap
    memory_limit: int  # in bytes
    description = ""
    has_jit = False  # whether it implements `compile`
    scratch_bytes = 0  # that a kernel may use for a part of its work; 0 leaves that to the kernel
    half_matmuls: tuple[str, ...] = ()  # the 16-bit floats that it multiplies without widening them
    takes_cuda_arrays = False  # whether it implements `accept`

    def __init__(self, index: int) -> None:
        self.index = index
        self.name = f"{LOCAL_TASK}/device:{self.kind}:{index}"

    @property
    def compiles_sizes(self) -> bool:
        """Whether `compile` takes a trace whose shapes hold Sizes."""
        return False

    @property
    def multiplies_views(self) -> bool:
        """Whether a compiled matmul reads a view with many axes where it lies."""
        return False

    def convolve(self, convolution: Convolution, first: Array, second: Array) -> Array | None:
        """The interpreter's Convolver. None leaves the work to im2col."""
        return None

    def compiles_whole(self, convolution: Convolution) -> bool:
        """Whether `compile` takes this convolution as one LibraryCall. If not, im2col is traced."""
        return False

    def bind(self, instruction: Instruction, arguments: Mapping[str, Any]) -> Callable[..., Any]:
        """An instruction's kernel, as a function of its inputs."""
        return kernel_on(self.kind, instruction).bind(self.xp, arguments)

    def as_outputs(self, result: Any) -> Values:
        """What a kernel returned, as a list of arrays."""
        results = result if isinstance(result, tuple | list) else (result,)
        return [np.asarray(each) if isinstance(each, np.generic) else each for each in results]

    def entered(self, block: Block, last: Instruction) -> Block:
        """`block`, run with this device as the thread's current one. Failures of the device are put down to `last`."""
        return block

    def compile(self, trace: Trace, options: Options) -> Build:
        """Start to build a trace. Raises MemoryError if its launch would not fit."""
        raise NotImplementedError

    def bytes_in_use(self) -> int:
        """What arrays take now."""
        raise NotImplementedError(f"{self.name} does not count the bytes in use.")

    def peak_bytes(self) -> int:
        """The most that has been in use."""
        raise NotImplementedError(f"{self.name} does not count the bytes in use.")

    def synchronize(self) -> None:
        """Wait for the work that the current block has queued."""

    def download(self, values: Sequence[Array | None]) -> list[np.ndarray | None]:
        """Inside a block, wait for all queued work and give host copies. None stays None."""
        raise NotImplementedError

    def copy_from(self, source: Backend, values: Sequence[Array | None]) -> list[Array | None]:
        """Inside a block, copy another accelerator's arrays here."""
        return [None if value is None else self.xp.asarray(source.to_host(value)) for value in values]

    def accept(self, array: Array) -> Array:
        """A fed CuPy array, ready for this device."""
        raise NotImplementedError

    def abandon(self) -> OpFailed | None:
        """After a run has failed on the host, wait for its work. Gives the failure in that work, if there was one."""
        return None

    def to_host(self, array: Array) -> np.ndarray:
        """One of this device's arrays as a NumPy array, outside a block. On the host it is not copied."""
        if not self.is_accelerator:
            return np.asarray(array)
        (copy,) = self.download([array])
        assert copy is not None
        return copy

    def from_host(self, array: np.ndarray, old: Array | None) -> Array:
        """A host array, which the caller gives away, on this device. It may be written over `old`."""
        return self.xp.asarray(array)

    def close(self) -> None:
        """Give back the Session's memory, once its variables have been dropped."""
