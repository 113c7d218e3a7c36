"""A GPU's convolutions through cuDNN: one checked plan for each, or a declared fallback to im2col."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import cupy
import numpy as np

from ...ir.errors import DeviceFailure
from ...kernels.nn.convolution import by_im2col
from ...kernels.nn.whole_convolution import Computed, Convolution
from ...kernels.xp import Namespace
from ...support import fallbacks
from ...support.caches import BoundedCache
from ...support.fallbacks import Cause
from .cudnn import Handle, Library, NotInstalled
from .cudnn_plans import ALIGNMENT, Plan, best_plan, features_first

if TYPE_CHECKING:
    from .gpu import Gpu

_MAX_PLANS = 4096
_WORKSPACE_SHARE = 8  # one plan's workspace may take an eighth of the cap
_CHECK_SCRATCH_BYTES = 64 << 20
_CHECK_COPIES = 4  # of a convolution's arrays, at most, that its check holds at once
_CHECK_TOLERANCE = 1 / 64  # of the largest result; Winograd's transforms and 16-bit results are not exact

# -1, 0 or 1, which every dtype holds exactly.
_scrambled = cupy.ElementwiseKernel(
    "uint32 seed",
    "float32 y",
    "unsigned h = (unsigned(i) + seed) * 2654435761u; h = (h ^ h >> 15) * 2246822519u; y = int((h >> 13) % 3) - 1",
    "gpugraph_scrambled",
)


class _Entry(NamedTuple):
    plan: Plan | None


class Convolutions:
    """What the Sessions on one GPU share of cuDNN. The GPU must be entered."""

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._lock = threading.RLock()  # for the handle
        self._entries: BoundedCache[tuple[Convolution, bool], _Entry] = BoundedCache(_MAX_PLANS)
        self._handle: Handle | None = None
        try:
            self._handle = Handle(Library())
        except NotInstalled as error:
            major = cupy.cuda.runtime.runtimeGetVersion() // 1000
            advice = f"`pip install 'nvidia-cudnn-cu{major}>=9,<10' 'cuda-pathfinder>=1.10'` installs it."
            self._fall_back(Cause.NO_CUDNN, str(error), advice)
        except DeviceFailure as error:
            self._fall_back(Cause.CUDNN_FAILED, str(error))

    def plan(self, xp: Namespace, convolution: Convolution, tf32: bool) -> Plan | None:
        """The plan, which is made and checked at the first call. None leaves the convolution to im2col."""
        if self._handle is None:
            return None
        with self._lock:
            if (entry := self._entries.get((convolution, tf32))) is None:
                entry = _Entry(self._new_plan(self._handle, xp, convolution, tf32))
                self._entries.put((convolution, tf32), entry, 1)
            return entry.plan

    def _new_plan(self, handle: Handle, xp: Namespace, convolution: Convolution, tf32: bool) -> Plan | None:
        try:
            if plan := best_plan(handle, convolution, tf32, self._gpu.pool.cap // _WORKSPACE_SHARE):
                self._check(xp, plan)
            else:
                fallbacks.report(Cause.NO_ENGINE, str(convolution))
        except DeviceFailure as error:
            self._fall_back(Cause.CUDNN_FAILED, f"{error}, for the {convolution}")
            return None
        return plan

    def _check(self, xp: Namespace, plan: Plan) -> None:
        """Raise DeviceFailure unless a plan agrees with im2col. It is trusted if there is no room to compare."""
        convolution = plan.convolution
        wide = np.dtype(np.float64 if convolution.dtype == np.float64 else np.float32)
        scratch_bytes = min(_CHECK_SCRATCH_BYTES, self._gpu.pool.cap // 16)
        array_bytes = sum(map(math.prod, convolution.shapes)) * wide.itemsize
        if _CHECK_COPIES * array_bytes + max(plan.workspace_bytes, 2 * scratch_bytes) > self._gpu.pool.available_bytes:
            return
        try:
            first, second = (
                _scrambled(seed << 24, cupy.empty(shape, np.float32)).astype(wide, copy=False)
                for seed, shape in enumerate(convolution.operand_shapes, 1)
            )
            actual = self._run(plan, *(each.astype(convolution.dtype, copy=False) for each in (first, second)))
            expected = by_im2col(xp, convolution._replace(dtype=wide), first, second, scratch_bytes)
            is_close = abs(actual.astype(wide, copy=False) - expected) <= _CHECK_TOLERANCE * (abs(expected).max() + 1)
            if (~is_close).max():
                raise DeviceFailure("it and im2col gave different results")
        except MemoryError:  # the free memory is in pieces
            return

    def convolve(
        self, xp: Namespace, convolution: Convolution, tf32: bool, first: cupy.ndarray, second: cupy.ndarray
    ) -> cupy.ndarray | None:
        """The result of one convolution, op by op. None leaves it to im2col."""
        if (plan := self.plan(xp, convolution, tf32)) is None:
            return None
        try:
            return self._run(plan, first, second)
        except MemoryError as error:  # im2col may still fit, since it needs no workspace
            fallbacks.report(Cause.NO_ENGINE, f"{error}, for the {convolution}")
        except DeviceFailure as error:
            self._entries.put((convolution, tf32), _Entry(None), 1)
            self._fall_back(Cause.CUDNN_FAILED, f"{error}, for the {convolution}")
        return None

    def _run(self, plan: Plan, first: cupy.ndarray, second: cupy.ndarray) -> cupy.ndarray:
        convolution = plan.convolution
        order = features_first(first.ndim)
        shape = convolution.result_shape
        match convolution.computed:
            case Computed.OUTPUT:
                second = second.transpose(order)
            case Computed.INPUT_GRADIENT:
                first = first.transpose(order)
            case Computed.FILTER_GRADIENT:
                shape = tuple(shape[axis] for axis in order)
        operands = [x if x.flags.c_contiguous and not x.data.ptr % ALIGNMENT else x.copy() for x in (first, second)]
        result = cupy.empty(shape, convolution.dtype)
        workspace = cupy.empty(plan.workspace_bytes, np.uint8)
        self.launch(plan, [each.data.ptr for each in (result, workspace, *operands)])
        if convolution.computed is Computed.FILTER_GRADIENT:
            return cupy.ascontiguousarray(cupy.moveaxis(result, 0, -1))
        return result

    def launch(self, plan: Plan, addresses: Sequence[int]) -> None:
        """Queue a plan on the current stream, given the addresses of its result, its workspace and its operands."""
        assert self._handle is not None
        result, workspace, *operands = addresses
        with self._lock:
            plan.execute(self._handle, cupy.cuda.get_current_stream().ptr, result, workspace, operands)

    def _fall_back(self, cause: Cause, detail: str, advice: str = "`gpugraph selftest` prints a report.") -> None:
        """Log it, and warn once for each cause."""
        fallbacks.report(cause, detail)
        if cause not in self._gpu.warned_of:
            self._gpu.warned_of.add(cause)
            logging.getLogger("tensorflow").warning(
                "Convolutions on %s will use im2col, which is slower, in place of cuDNN (%s). %s",
                *(self._gpu.info.name, detail, advice),
            )

    def close(self) -> None:
        """Give back what cuDNN holds."""
        self._entries.clear()
        if self._handle:
            self._handle.close()


def by_matmul(xp: Namespace, convolution: Convolution, first: cupy.ndarray, second: cupy.ndarray) -> cupy.ndarray:
    """A pointwise convolution, as the one matmul that it is."""
    a, b = (each.reshape(-1, each.shape[-1]) for each in (first, second))
    factors = {Computed.OUTPUT: (a, b), Computed.INPUT_GRADIENT: (b, a.T), Computed.FILTER_GRADIENT: (a.T, b)}
    return xp.matmul(*factors[convolution.computed]).reshape(convolution.result_shape)
