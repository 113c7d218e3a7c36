"""A GPU device."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import cupy
import numpy as np

from .. import host
from ..backend import Backend, Block
from ..cpu import arrays as cpu_arrays
from ..errors import StepFailed
from ..kernels import KERNELS
from ..options import CompileMode, Options
from ..plan import Values
from ..program import Step
from .arrays import GpuArrays
from .gpu import Gpu, shared_gpu, translated
from .memory import MemoryOptions
from .probing import Card
from .traffic import Traffic

_ORDERED_WARPS_PER_PROCESSOR = 16


class GpuBackend(Backend):
    """Runs kernels with CuPy. It holds a share in the card's memory until it is closed."""

    kind = "GPU"
    array_type = cupy.ndarray

    def __init__(self, index: int, card: Card, options: Options) -> None:
        super().__init__(index)
        self.card, self.options, self.gpu = card, options, shared_gpu(card)
        self.traffic = Traffic(self.gpu)
        is_repeatable = options.compile_mode is CompileMode.ALWAYS
        self.ordered_warps = _ORDERED_WARPS_PER_PROCESSOR * self.gpu.processors if is_repeatable else None
        self.xp = GpuArrays(self.traffic, self.ordered_warps)
        self._constants: dict[int, tuple[Any, weakref.ref[np.ndarray]]] = {}  # by the host array's id
        self.gpu.acquire(MemoryOptions.of(options))

    def as_outputs(self, result: Any) -> list[Any]:
        results = result if isinstance(result, tuple | list) else (result,)
        return [np.asarray(each) if isinstance(each, np.generic) else each for each in results]

    def entered(self, block: Block) -> Block:
        return _EnteredBlock(self.gpu, block)

    def bind(self, step: Step, attrs: Mapping[str, Any]) -> Callable[..., Any]:
        if attrs.get("on_host"):
            return partial(_on_host, KERNELS[step.op].bind(cpu_arrays, attrs))
        if step.op == "Upload" and attrs["constant"]:
            kernel: Callable[..., Any] = self._constant
        else:
            kernel = KERNELS[step.op].bind(GpuArrays(self.traffic, self.ordered_warps, step), attrs)
        return partial(self._call, kernel, step.op != "Download", bool(step.writes))

    def _call(self, kernel: Callable[..., Any], queues_work: bool, writes: bool, *inputs: Any) -> Any:
        try:
            if writes:  # CuPy's own kernels cannot see that a check has failed
                self.traffic.confirm_checks()
            self.traffic.is_busy |= queues_work
            return kernel(*inputs)
        except Exception as error:
            if (ours := translated(error)) is error:
                raise
            raise ours from error

    def _constant(self, array: np.ndarray) -> Any:
        """The Session's one copy of a constant, kept for as long as the host array lives."""
        key, constants = id(array), self._constants
        if key not in constants:
            distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
            copy = cupy.broadcast_to(self.traffic.upload(distinct), array.shape)
            constants[key] = copy, weakref.ref(array, lambda _: constants.pop(key, None))
        return constants[key][0]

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
            if old is None or old.shape != array.shape:
                return self.traffic.upload(array)
            self.traffic.write(old.data.ptr, array)
            return old

    def close(self) -> None:
        """Give back the Session's memory, once its variables have been dropped."""
        self.abandon()
        self._constants.clear()
        self.traffic.close()
        self.gpu.release()


def _on_host(kernel: Callable[..., Any], *inputs: Any) -> list[np.ndarray]:
    return host.as_outputs(kernel(*inputs))


class _EnteredBlock:
    def __init__(self, gpu: Gpu, block: Block) -> None:
        self._gpu, self._block = gpu, block

    def run(self, values: Values) -> None:
        with self._gpu.entered():
            self._block.run(values)
