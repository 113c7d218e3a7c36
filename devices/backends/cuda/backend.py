"""A GPU device."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np

from ...codegen.trace import Build, Trace
from ...collectives.kernels import register_exchange
from ...ir.errors import DeviceFailure, FailedPrecondition, OpFailed
from ...ir.program import Direction, Instruction, Transfer
from ...kernels import kernel_on
from ...kernels.nn.whole_convolution import Convolution
from ...support import fallbacks
from ...support.fallbacks import Cause
from ...support.options import Options
from ...support.work import Costs
from ..base import Backend, Block, Values
from ..discovery import describe
from . import collectives
from .arena import GpuArena
from .arrays import GpuArrays
from .capture import Capturer
from .constants import Constants
from .convolutions import by_matmul
from .cudnn_plans import Plan
from .first_use import check_replay
from .gpu import shared_gpu, translated
from .matmul import half_matmuls
from .memory import MemoryOptions
from .probing import GpuInfo
from .replay import GraphReplay
from .transfers import Transfers

_MAX_SCRATCH_BYTES = 128 << 20

register_exchange("GPU", collectives.exchange)


class GpuBackend(Backend):
    """Runs kernels with CuPy. It holds a share in the GPU's memory until it is closed."""

    kind = "GPU"
    array_type = cupy.ndarray
    is_accelerator = True
    has_jit = True
    takes_cuda_arrays = True
    costs = Costs(instruction=2e-5, element=1e-11, multiplication=0)

    def __init__(self, index: int, info: GpuInfo, options: Options) -> None:
        super().__init__(index)
        self.info = info
        self.options = options
        self.gpu = shared_gpu(info)
        self.transfers = Transfers(self.gpu)
        self.xp = GpuArrays(self.transfers, options.tf32)
        self.half_matmuls = half_matmuls(info.compute_capability)
        self._is_closed = False
        self.gpu.acquire(MemoryOptions.of(options))
        pool = self.gpu.pool
        self.description = describe(info)
        self.memory_limit = pool.cap
        self.scratch_bytes = min(_MAX_SCRATCH_BYTES, pool.cap // 16)  # a GPU needs large matmuls to be busy
        self.arena = GpuArena(pool)
        self.constants = Constants(self.transfers, pool.cap // 2)
        pool.add_cache(self.arena)
        pool.add_cache(self.constants)  # these are asked first, since an upload costs less than a capture
        pool.add_cache(self.transfers.early_uploads)

    def bytes_in_use(self) -> int:
        return self.memory_limit - self.gpu.pool.available_bytes

    def peak_bytes(self) -> int:
        return self.gpu.pool.peak_bytes

    def entered(self, block: Block, last: Instruction) -> Block:
        return SimpleNamespace(run=partial(self._run_block, block, last))

    def _run_block(self, block: Block, last: Instruction, values: Values) -> None:
        try:
            if self._is_closed:
                raise FailedPrecondition("The Session has been closed.")
            with self.gpu.entered():
                block.run(values)
        except OpFailed as failure:
            failure.cause = translated(failure.cause)
            raise
        except Exception as error:  # a compiled segment cannot tell which of its instructions was at fault
            raise OpFailed(translated(error), last.origin, last.device) from error

    def synchronize(self) -> None:
        self.transfers.synchronize()

    def download(self, values: Sequence[cupy.ndarray | None]) -> list[np.ndarray | None]:
        return self.transfers.download(values)

    def copy_from(self, source: Backend, values: Sequence[cupy.ndarray | None]) -> list[cupy.ndarray | None]:
        if isinstance(source, GpuBackend):
            return self.transfers.copy_from(source.transfers, values)
        return super().copy_from(source, values)

    def bind(self, instruction: Instruction, arguments: Mapping[str, Any]) -> Callable[..., Any]:
        xp = GpuArrays(self.transfers, self.options.tf32, instruction)
        kernel = kernel_on(self.kind, instruction).bind(xp, arguments)
        match instruction.form:
            case Transfer(is_constant=True):
                kernel = self.constants.cached
            case Transfer(Direction.DOWNLOAD):
                return kernel
        return partial(self._call, kernel, instruction)

    def _call(self, kernel: Callable[..., Any], instruction: Instruction, *inputs: Any) -> Any:
        if instruction.effects.writes:  # CuPy's own kernels cannot see that a check has failed
            self.transfers.confirm_checks()
        self.transfers.is_busy = True
        return kernel(*inputs)

    def convolve(self, convolution: Convolution, first: cupy.ndarray, second: cupy.ndarray) -> cupy.ndarray | None:
        if convolution.is_pointwise:
            return by_matmul(self.xp, convolution, first, second) if self._multiplies(convolution.dtype) else None
        if not self.options.cudnn:
            return None
        return self.gpu.convolutions.convolve(self.xp, convolution, self.options.tf32, first, second)

    def compiles_whole(self, convolution: Convolution) -> bool:
        if convolution.is_pointwise:
            return self._multiplies(convolution.dtype)
        return self.options.cudnn and self._plan(convolution) is not None

    def _multiplies(self, dtype: np.dtype) -> bool:
        return dtype in (np.float32, np.float64) or dtype.name in self.half_matmuls

    def plan_of(self, convolution: Convolution) -> Plan:
        """cuDNN's plan for a convolution of a trace."""
        if (plan := self._plan(convolution)) is None:  # it has failed in another Session since it was traced
            raise DeviceFailure(f"cuDNN no longer takes the {convolution}")
        return plan

    def _plan(self, convolution: Convolution) -> Plan | None:
        return self.gpu.convolutions.plan(self.xp, convolution, self.options.tf32)

    def compile(self, trace: Trace, options: Options) -> Build:
        self.transfers.early_uploads.clear()  # the graph has first call on the memory
        self.gpu.pool.trim()  # or a graph's small, lasting arrays would each pin a large block that is idle
        try:
            if self._can_capture():
                replay = GraphReplay(trace, self)
                return Build(replay, replay.nbytes)
            cause = Cause.BUILD_FAILED
            detail = "the first graph on this GPU failed"
        except Exception as error:
            if not (declared := _declared_cause(error)):
                raise
            cause = declared
            detail = str(translated(error))
            self.gpu.warn_of_fallback(cause, detail)
        if cause is Cause.OUT_OF_MEMORY:
            raise MemoryError(detail)
        fallbacks.report(cause, detail)
        return Build(None, 0)

    def _can_capture(self) -> bool:
        gpu = self.gpu
        with gpu.capture_lock:
            if gpu.can_capture and gpu.capturer is None:
                try:
                    gpu.capturer = Capturer(self.info.compute_capability, gpu.pool.cap)
                    if not gpu.has_passed_check:
                        check_replay(partial(GraphReplay, backend=self))
                        gpu.has_passed_check = True
                except BaseException as error:
                    gpu.can_capture = not isinstance(error, Exception) or _declared_cause(error) != Cause.BUILD_FAILED
                    gpu.drop_capturer()
                    raise
            return gpu.can_capture

    def accept(self, array: cupy.ndarray) -> cupy.ndarray:
        """A fed CuPy array, ready for this device's stream. It is copied only if it is on another GPU."""
        with array.device:
            array = array if array.device.id == self.info.ordinal or array.flags.c_contiguous else array.copy()
            written = cupy.cuda.get_current_stream().record()
        with self.gpu.entered():
            self.gpu.stream.wait_event(written)
            self.transfers.is_busy = True
            if array.device.id == self.info.ordinal:
                return array
            copy = self.transfers.copy_from_peer(array)
            self.transfers.download(())  # the source may be a temporary of a pool that knows nothing of our stream
            return copy

    def abandon(self) -> OpFailed | None:
        """After a run has failed on the host, wait for its work. A check in that work failed first, if any did."""
        with suppress(Exception), self.gpu.entered():  # the run's own error says more than a broken device's
            try:
                self.transfers.download(())
            except OpFailed as failure:
                return failure
        return None

    def to_host(self, array: cupy.ndarray) -> np.ndarray:
        """A copy of one of this device's arrays, outside a run."""
        with self.gpu.entered():
            return super().to_host(array)

    def from_host(self, array: np.ndarray, old: cupy.ndarray | None) -> cupy.ndarray:
        """A copy of a host array, outside a run. It is written over `old` if that has its shape."""
        with self.gpu.entered():
            copy = old if old is not None and old.shape == array.shape else cupy.empty(array.shape, array.dtype)
            self.transfers.write(copy.data.ptr, array)
            self.transfers.synchronize()  # or the host array would be kept until the next run
            return copy

    def close(self) -> None:
        """Give back the Session's memory, once its variables have been dropped."""
        self._is_closed = True
        if self.gpu.is_inherited:  # the memory is the parent's
            return
        self.abandon()
        self.gpu.pool.remove_cache(self.arena)
        self.gpu.pool.remove_cache(self.constants)
        self.gpu.pool.remove_cache(self.transfers.early_uploads)
        self.transfers.close()
        self.gpu.release()


def _declared_cause(error: Exception) -> Cause | None:
    """Why a trace did not become a graph; None for a bug, which must not pass for a slow step."""
    match translated(error):
        case MemoryError():
            return Cause.OUT_OF_MEMORY
        case DeviceFailure():
            return Cause.BUILD_FAILED
        case NotImplementedError():  # a limit of cuBLAS or of a library call
            return Cause.UNTRACEABLE
    return None
