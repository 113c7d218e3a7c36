"""The ops of conditional accumulators, which add up the gradients that are not stale."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.framework.dtypes import NUMBERS
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape, sizes_of_rank
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape, bracketed
from gpugraph.inputs.handles import SHARING, define_handle, define_method, holding_signals

Sizes = tuple[int | None, ...] | None


class Accumulator:
    """Holds one running sum. A sparse one has only the rows in `_indices`, and counts the gradients of each."""

    def __init__(self, name: str, *, dtype: np.dtype, shape: Sizes, reduction_type: str) -> None:
        self.global_step = 0
        self.count = 0
        self._name = name
        self._dtype = dtype
        self._shape = TensorShape(shape)
        self._averages = reduction_type == "MEAN"
        self._lock = threading.Lock()
        self._waiting: list[threading.Lock] = []
        self._indices = self._row_counts = np.zeros(0, np.int64)
        self._sum = np.zeros(0, dtype)

    def add(self, local_step: int, values: np.ndarray, indices: np.ndarray | None = None) -> None:
        """Count a gradient, or some rows of one, unless it was computed before the global step."""
        if values.dtype != self._dtype:
            raise ValueError(f"Accumulator '{self._name}' holds {self._dtype}, but the gradient is {values.dtype}")
        with self._lock:
            if local_step < self.global_step:
                return
            if indices is None:
                self._add_whole(values)
            else:
                self._add_rows(values, indices)
            self.count += 1
            while self._waiting:
                self._waiting.pop(0).release()

    def _check_shape(self, sizes: Sizes) -> None:
        """Refuse a gradient of another shape than the declared one."""
        if not self._shape.is_compatible_with(sizes):
            expected, given = bracketed(self._shape), bracketed(TensorShape(sizes))
            raise ValueError(f"Shape mismatch: accumulator '{self._name}' is {expected}, and the gradient {given}")

    def check_leading_shape(self, sizes: tuple[int | None, ...]) -> None:
        """As `_check_shape`, for a sparse gradient. In TF that may have more axes than were declared."""
        self._check_shape(sizes[: self._shape.rank])

    def _check_like_earlier(self, values: np.ndarray, first_axis: int) -> None:
        if self.count and values.shape[first_axis:] != self._sum.shape[first_axis:]:
            shapes = f"{list(values.shape)}, and the earlier ones {list(self._sum.shape)}"
            raise ValueError(f"Shape mismatch: this gradient for accumulator '{self._name}' is {shapes}")

    def _add_whole(self, values: np.ndarray) -> None:
        self._check_shape(values.shape)
        self._check_like_earlier(values, 0)
        self._sum = self._sum + values if self.count else values.copy()

    def _add_rows(self, values: np.ndarray, indices: np.ndarray) -> None:
        if indices.ndim != 1 or values.shape[:1] != indices.shape:
            raise ValueError(f"Expected a row of values {list(values.shape)} for each index {list(indices.shape)}")
        self.check_leading_shape((None, *values.shape[1:]))
        self._check_like_earlier(values, 1)
        limit = self._shape.as_list()[0] if self._shape.rank else None
        if indices.size and (indices.min() < 0 or (limit is not None and indices.max() >= limit)):
            raise ValueError(f"Shape mismatch: accumulator '{self._name}' lacks one of the rows {indices.tolist()}")
        earlier = self._indices if self.count else indices[:0]
        rows = np.union1d(earlier, indices)
        sums = np.zeros((rows.size, *values.shape[1:]), self._dtype)
        counts = np.zeros(rows.size, np.int64)
        if self.count:
            kept = rows.searchsorted(earlier)
            sums[kept] = self._sum
            counts[kept] = self._row_counts
        positions = rows.searchsorted(indices)
        np.add.at(sums, positions, values)
        counts[positions] += 1  # once for a gradient, even if it repeats the row
        self._indices, self._sum, self._row_counts = rows, sums, counts

    def take(self, required: np.ndarray, resources: Resources, is_sparse: bool) -> list[np.ndarray]:
        """Wait for enough gradients, give their mean or sum, and start on the next global step."""
        if required.ndim or required <= 0:
            raise ValueError(f"num_required must be a positive scalar, not {required}")
        while True:
            with self._lock:
                if self.count >= required:
                    return self._emptied(is_sparse)
                change = threading.Lock()
                change.acquire()
                self._waiting.append(change)
            resources.acquire(change)

    def _emptied(self, is_sparse: bool) -> list[np.ndarray]:
        counts = self._row_counts.reshape(-1, *[1] * (self._sum.ndim - 1)) if is_sparse else self.count
        values = np.asarray(self._sum / counts if self._averages else self._sum).astype(self._dtype)
        self.count = 0
        self.global_step += 1
        if not is_sparse:
            return [values]
        rows = self._shape.as_list()[0] if self._shape.rank else None
        return [self._indices, values, np.array([-1 if rows is None else rows, *values.shape[1:]], np.int64)]


@host_kernel("ConditionalAccumulator", "SparseConditionalAccumulator", needs=(Need.RESOURCES, Need.NODE))
def _open(
    xp: Namespace,
    *,
    resources: Resources,
    node: str,
    container: str,
    shared_name: str,
    dtype: np.dtype,
    shape: Sizes,
    reduction_type: str,
) -> np.ndarray:
    name = shared_name or node
    (resources.shared if shared_name else resources).find_or_make(
        Accumulator, lambda: Accumulator(name, dtype=dtype, shape=shape, reduction_type=reduction_type), name, container
    )
    return np.array([container.encode(), name.encode()], object)


def _behind(handle: np.ndarray, resources: Resources) -> Accumulator:
    """A handle is a resource, or else two strings: the container and the name."""
    if handle.shape != (2,):
        return resolved(handle, Accumulator)
    container, name = (each.decode() for each in handle.tolist())
    found = resources.find(Accumulator, name, container) or resources.shared.find(Accumulator, name, container)
    if found is None:
        raise ValueError(f"There is no accumulator {name!r} in the container {container!r}")
    return found


def _step(step: np.ndarray) -> int:
    if step.ndim:
        raise ValueError(f"A step must be a scalar, but this has shape {list(step.shape)}")
    return int(step)


_METHOD: dict[str, Any] = {"needs": (Need.RESOURCES,), "may_ask_for_gpu": True}


@host_kernel("AccumulatorApplyGradient", "ResourceAccumulatorApplyGradient", **_METHOD)
def _apply(xp: Namespace, handle: np.ndarray, step: np.ndarray, gradient: np.ndarray, *, resources: Resources) -> None:
    _behind(handle, resources).add(_step(step), gradient)


@host_kernel("SparseAccumulatorApplyGradient", **_METHOD)
def _apply_rows(
    xp: Namespace,
    handle: np.ndarray,
    step: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    shape: np.ndarray,
    *,
    resources: Resources,
    has_known_shape: bool,
) -> None:
    accumulator = _behind(handle, resources)
    if has_known_shape:
        accumulator.check_leading_shape(tuple(None if size < 0 else size for size in shape.reshape(-1).tolist()))
    accumulator.add(_step(step), values, indices)


@host_kernel("AccumulatorTakeGradient", "ResourceAccumulatorTakeGradient", waits=True, **_METHOD)
@holding_signals
def _take(xp: Namespace, handle: np.ndarray, required: np.ndarray, *, resources: Resources) -> np.ndarray:
    return _behind(handle, resources).take(required, resources, is_sparse=False)[0]


@host_kernel("SparseAccumulatorTakeGradient", waits=True, **_METHOD)
@holding_signals
def _take_rows(xp: Namespace, handle: np.ndarray, required: np.ndarray, *, resources: Resources) -> list[np.ndarray]:
    return _behind(handle, resources).take(required, resources, is_sparse=True)


@host_kernel("AccumulatorNumAccumulated", "ResourceAccumulatorNumAccumulated", **_METHOD)
def _count(xp: Namespace, handle: np.ndarray, *, resources: Resources) -> np.ndarray:
    return np.array(_behind(handle, resources).count, np.int32)


@host_kernel("AccumulatorSetGlobalStep", "ResourceAccumulatorSetGlobalStep", **_METHOD)
def _set_step(xp: Namespace, handle: np.ndarray, step: np.ndarray, *, resources: Resources) -> None:
    _behind(handle, resources).global_step = _step(step)


def _after_scalar(op: Operation) -> list[TensorShape] | TensorShape:
    sizes_of_rank(op.inputs[1], 0)
    return UNKNOWN if len(op.outputs) == 1 else [UNKNOWN] * len(op.outputs)


_TYPED = {"dtype": NUMBERS}
_MADE = {**_TYPED, "shape": TensorShape, "reduction_type": one_of({"MEAN", "SUM"}, "MEAN")}
define_handle("ResourceConditionalAccumulator", "handle", _MADE, Accumulator)
for _type in ("ConditionalAccumulator", "SparseConditionalAccumulator"):
    define(_type, "", "handle: Ref(string)", _MADE | SHARING, shape=lambda op: [2], stateful=True)
for _prefix, _handle in (("Accumulator", "handle: Ref(string)"), ("ResourceAccumulator", "handle: resource")):
    _inputs = f"{_handle}, local_step: int64, gradient: dtype"
    define_method(f"{_prefix}ApplyGradient", _inputs, "", _TYPED, _after_scalar, enqueues="handle")
    _inputs = f"{_handle}, num_required: int32"
    define_method(f"{_prefix}TakeGradient", _inputs, "average: dtype", _TYPED, _after_scalar, dequeues="handle")
    define_method(f"{_prefix}NumAccumulated", _handle, "num_accumulated: int32", None, scalar_shape)
    define_method(f"{_prefix}SetGlobalStep", f"{_handle}, new_global_step: int64", "", None, _after_scalar)
define_method(
    "SparseAccumulatorApplyGradient",
    "handle: Ref(string), local_step: int64, gradient_indices: int64, gradient_values: dtype, gradient_shape: int64",
    "",
    {**_TYPED, "has_known_shape": bool},
    _after_scalar,
    enqueues="handle",
)
define_method(
    "SparseAccumulatorTakeGradient",
    "handle: Ref(string), num_required: int32",
    "indices: int64, values: dtype, shape: int64",
    _TYPED,
    _after_scalar,
    dequeues="handle",
)
