"""A GPU device."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np

from .. import host
from ..backend import Backend, Block
from ..cpu import arrays as cpu_arrays
from ..errors import FailedPrecondition, StepFailed
from ..kernels import KERNELS
from ..options import Options
from ..plan import Values
from ..program import Step
from ..specialize.instructions import Build, Trace
from ..work import Costs
from .arrays import GpuArrays
from .capture import Capturer
from .first_use import check_replay
from .gpu import shared_gpu, translated
from .memory import MemoryOptions
from .probing import Card
from .replay import Arena, Replay
from .traffic import Traffic

_BYTES_PER_INSTRUCTION = 1000  # about, on the host, for a graph and what captures it again


class GpuBackend(Backend):
    """Runs kernels with CuPy. It holds a share in the card's memory until it is closed."""

    kind = "GPU"
    array_type = cupy.ndarray
    costs = Costs(step=2e-5, element=1e-11, multiplication=0)

    def __init__(self, index: int, card: Card, options: Options) -> None:
        super().__init__(index)
        self.card, self.options, self.gpu = card, options, shared_gpu(card)
        self.traffic = Traffic(self.gpu)
        self.xp = GpuArrays(self.traffic)
        self.arena = Arena()
        self._constants: dict[Any, tuple[Any, weakref.ref[np.ndarray]]] = {}
        self._is_closed = False
        self.gpu.acquire(MemoryOptions.of(options))

    def as_outputs(self, result: Any) -> list[Any]:
        results = result if isinstance(result, tuple | list) else (result,)
        return [np.asarray(each) if isinstance(each, np.generic) else each for each in results]

    def entered(self, block: Block, last: Step) -> Block:
        return SimpleNamespace(run=partial(self._run_block, block, last))

    def _run_block(self, block: Block, last: Step, values: Values) -> None:
        try:
            if self._is_closed:
                raise FailedPrecondition("The Session has been closed.")
            with self.gpu.entered():
                block.run(values)
        except StepFailed as failure:
            failure.cause = translated(failure.cause)
            raise
        except Exception as error:  # a compiled segment cannot tell which of its steps was at fault
            raise StepFailed(translated(error), last.origin, last.device) from error

    def synchronize(self) -> None:
        self.traffic.wait()

    def bind(self, step: Step, attrs: Mapping[str, Any]) -> Callable[..., Any]:
        if attrs.get("on_host"):
            return partial(_on_host, KERNELS[step.op].bind(cpu_arrays, attrs))
        if step.op == "Upload" and attrs["constant"]:
            return partial(self._call, self.constant, step)
        kernel = KERNELS[step.op].bind(GpuArrays(self.traffic, step), attrs)
        return kernel if step.op == "Download" else partial(self._call, kernel, step)

    def _call(self, kernel: Callable[..., Any], step: Step, *inputs: Any) -> Any:
        if step.writes:  # CuPy's own kernels cannot see that a check has failed
            self.traffic.confirm_checks()
        self.traffic.is_busy = True
        try:
            return kernel(*inputs)
        except MemoryError:
            if self.arena.block is None:
                raise
            self.arena.release()
            if step.stateful and step.op not in ("Upload", "Assign"):  # it may have done half of its work
                raise
        return kernel(*inputs)

    def constant(self, array: np.ndarray) -> Any:
        """The Session's one copy of a host array that never changes, kept for as long as that array's memory lives."""
        key, constants = (array.ctypes.data, array.dtype, array.shape, array.strides), self._constants
        if key not in constants:
            distinct, owner = array[(*(slice(None if stride else 1) for stride in array.strides), ...)], array
            while isinstance(owner.base, np.ndarray):
                owner = owner.base
            copy = cupy.broadcast_to(self.traffic.upload(distinct), array.shape)
            constants[key] = copy, weakref.ref(owner, lambda _: constants.pop(key, None))
        return constants[key][0]

    def compile(self, trace: Trace, options: Options) -> Build:
        launch = None
        try:
            if self._can_capture():
                launch = Replay(trace, self)
        except Exception as error:
            if not isinstance(translated(error), MemoryError):  # op by op may fit, or will name the op that does not
                self.gpu.warn_of_fallback(error)
        return Build(launch, _BYTES_PER_INSTRUCTION * len(trace.instructions))

    def _can_capture(self) -> bool:
        gpu = self.gpu
        with gpu.capture_lock:
            if gpu.can_capture and gpu.capturer is None:
                try:
                    gpu.capturer = Capturer(self.card.compute_capability, gpu.pool.cap)
                    if not gpu.has_passed_check:
                        check_replay(partial(Replay, backend=self))
                        gpu.has_passed_check = True
                except BaseException as error:
                    gpu.can_capture = not isinstance(error, Exception) or isinstance(translated(error), MemoryError)
                    gpu.drop_capturer()
                    raise
            return gpu.can_capture

    def accept(self, array: Any) -> Any:
        """A fed CuPy array, ready for this device's stream. It is copied only if it is on another card."""
        with array.device:
            array = array if array.device.id == self.card.ordinal or array.flags.c_contiguous else array.copy()
            written = cupy.cuda.get_current_stream().record()
        with self.gpu.entered():
            self.gpu.stream.wait_event(written)
            self.traffic.is_busy = True
            if array.device.id == self.card.ordinal:
                return array
            copy = self.traffic.copy_from_peer(array)
            self.traffic.download(())  # the source may be a temporary of a pool that knows nothing of our stream
            return copy

    def abandon(self) -> StepFailed | None:
        """After a run has failed on the host, wait for its work. A check in that work failed first, if any did."""
        with suppress(Exception), self.gpu.entered():  # the run's own error says more than a broken device's
            try:
                self.traffic.download(())
            except StepFailed as failure:
                return failure
        return None

    def to_host(self, array: Any) -> np.ndarray:
        """A copy of one of this device's arrays, outside a run."""
        with self.gpu.entered():
            return self.traffic.download([array])[0]

    def from_host(self, array: np.ndarray, old: Any) -> Any:
        """A copy of a host array, outside a run. It is written over `old` if that has its shape."""
        with self.gpu.entered():
            copy = old if old is not None and old.shape == array.shape else cupy.empty(array.shape, array.dtype)
            self.traffic.write(copy.data.ptr, array)
            self.traffic.wait()  # or the host array would be kept until the next run
            return copy

    def close(self) -> None:
        """Give back the Session's memory, once its variables have been dropped."""
        self._is_closed = True
        if self.gpu.is_inherited:  # the memory is the parent's
            return
        self.abandon()
        self.arena.release()
        self._constants.clear()
        self.traffic.close()
        self.gpu.release()


def _on_host(kernel: Callable[..., Any], *inputs: Any) -> list[np.ndarray]:
    return host.as_outputs(kernel(*inputs))
