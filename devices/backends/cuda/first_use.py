"""Checks generated kernels, the cuBLAS binding and capture against plain CuPy, before any run relies on them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import cupy
import numpy as np

from ...codegen.recorder import Recorder
from ...codegen.trace import Launch, Trace
from ...codegen.traced_array import TracedArray
from ...codegen.views import Buffer, Role
from ...ir.errors import DeviceFailure
from ...ir.program import Apply, Instruction, Origin

_Array = TypeVar("_Array", TracedArray, cupy.ndarray)
_SHAPES = ((2, 3, 5), (2, 4, 5))


def _compute(a: _Array, b: _Array) -> list[_Array]:
    return [a[0] @ b[1].T, (a @ b.swapaxes(1, 2) + 1).sum(axis=2)]


def check_replay(build: Callable[[Trace], Launch]) -> None:
    """Raise DeviceFailure unless a small graph gives CuPy's results, for two different inputs."""
    recorder = Recorder()
    recorder.instruction = Instruction(Apply("BatchMatMul"), (), (), Origin("", "BatchMatMul"))
    inputs = [Buffer(np.dtype(np.float32), shape, Role.INPUT) for shape in _SHAPES]
    outputs = [each.place.buffer for each in _compute(*(TracedArray(recorder, each.whole()) for each in inputs))]
    for buffer in outputs:
        buffer.role = Role.OUTPUT
    launch = build(Trace(recorder.statements, inputs, outputs))
    for modulus in (5, 7):  # small whole numbers are exact, even in TF32
        arrays = [
            cupy.asarray(np.arange(np.prod(shape), dtype=np.float32).reshape(shape) % modulus) for shape in _SHAPES
        ]
        for ours, expected in zip(launch(arrays), _compute(*arrays), strict=True):
            if ours.get().tobytes() != expected.get().tobytes():
                raise DeviceFailure("a replayed graph and plain CuPy gave different results")
