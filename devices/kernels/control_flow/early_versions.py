"""The stack and TensorArray ops of 2016 whose inputs or results differ from today's, and batched gradient arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..registry import ContainerUse, kernel, shape_text
from ..xp import Array, Namespace
from . import loops
from .loops import Sizes

_LOOPING: dict[str, Any] = {"opaque": True, "unrolls": True}
_ON_HOST: dict[str, Any] = {"host_inputs": ("handle", "flow"), **_LOOPING}


@kernel("Stack", container=ContainerUse.MAKE, host_outputs=True, **_LOOPING)
def new_stack(xp: Namespace) -> np.ndarray:
    return loops.new_stack(xp, np.array(-1))


@kernel("TensorArrayV2", container=ContainerUse.MAKE, host_inputs=("size",), host_outputs=True, **_LOOPING)
def new_tensor_array(
    xp: Namespace,
    size: np.ndarray,
    *,
    dtype: np.dtype,
    element_shape: Sizes,
    dynamic_size: bool,
    clear_after_read: bool,
) -> np.ndarray:
    options = {"dynamic_size": dynamic_size, "clear_after_read": clear_after_read, "identical_element_shapes": False}
    return loops.new_tensor_array(xp, size, dtype=dtype, element_shape=element_shape, **options)[0]


@kernel("TensorArrayGradV2", container=ContainerUse.DERIVE, host_outputs=True, view=True, **_ON_HOST)
def gradient_array(xp: Namespace, handle: np.ndarray, flow: np.ndarray, *, source: str) -> np.ndarray:
    return loops.gradient_array(xp, handle, flow, source=source)[0]


@kernel(
    "TensorArrayGradWithShape",
    container=ContainerUse.DERIVE,
    host_inputs=("handle", "flow", "prefix"),
    host_outputs=True,
    view=True,
    **_LOOPING,
)
def batched_gradient_array(
    xp: Namespace, handle: np.ndarray, flow: np.ndarray, prefix: np.ndarray, *, source: str
) -> tuple[np.ndarray, np.ndarray]:
    if prefix.ndim != 1 or (prefix < 0).any():
        raise ValueError(f"shape_to_prepend must be a vector of sizes, not {prefix}.")
    array = handle.item()
    is_new = source not in array.gradients
    gradients = loops.gradient_array(xp, handle, flow, source=source)[0]
    if is_new:
        sizes = tuple(prefix.tolist())
        gradients.item().element_shape = None if array.element_shape is None else sizes + array.element_shape
        gradients.item().forward_shapes = {index: sizes + shape for index, shape in array.shapes.items()}
    return gradients, flow


@kernel("TensorArrayPack", container=ContainerUse.OTHER, **_ON_HOST)
def pack(xp: Namespace, handle: np.ndarray, flow: np.ndarray, *, element_shape: Sizes) -> Array:
    return loops.gather(xp, handle, np.arange(handle.item().joined_count), flow, element_shape=element_shape)


@kernel("TensorArrayUnpack", container=ContainerUse.OTHER, host_outputs=True, view=True, keeps=True, **_ON_HOST)
def unpack(xp: Namespace, handle: np.ndarray, value: Array, flow: np.ndarray) -> np.ndarray:
    array = handle.item()
    if not value.ndim or (len(value) != array.size and not (array.grows and len(value) > array.size)):
        raise ValueError(f"A tensor of the shape {shape_text(value.shape)} cannot fill a TensorArray of {array.size}.")
    array.note_split(len(value))
    return loops.scatter(xp, handle, np.arange(len(value)), value, flow)
