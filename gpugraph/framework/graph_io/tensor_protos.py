"""Values as TensorProto messages, and back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, SupportsInt

import numpy as np

from gpugraph.formats import protos, tensors
from gpugraph.framework.arrays import as_array
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.types import DTypeLike


def make_tensor_proto(
    values: Any,
    dtype: DTypeLike | None = None,
    shape: Iterable[SupportsInt] | None = None,
    verify_shape: bool = False,
    allow_broadcast: bool = False,
) -> protos.TensorProto:
    """`values` as a TensorProto. In a larger `shape`, the last value stands for the rest."""
    if verify_shape and allow_broadcast:
        raise ValueError("Set verify_shape or allow_broadcast, not both.")
    if isinstance(values, protos.TensorProto):
        return values
    array = as_array(values, None if dtype is None else as_dtype(dtype).base_dtype)
    sizes = array.shape if shape is None else tuple(int(size) for size in shape)
    fits = array.shape == sizes or (allow_broadcast and (array.shape in ((), (1,)) or array.size == np.prod(sizes)))
    if (verify_shape or allow_broadcast) and not fits:
        raise TypeError(f"Expected Tensor's shape: {sizes}, got {array.shape}.")
    return tensors.array_to_proto(array, sizes)


def make_ndarray(tensor: protos.TensorProto) -> np.ndarray:
    """A new array with the value of a TensorProto."""
    return tensors.proto_to_array(tensor).copy()
