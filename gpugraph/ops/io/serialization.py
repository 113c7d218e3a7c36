"""Tensors as serialized TensorProtos."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats import protos, tensors
from gpugraph.formats.varint import encode_varint
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dtypes import ANY, resource, variant
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand

_DTYPE_TAG, _SHAPE_TAG, _CONTENT_TAG = 0x08, 0x12, 0x22  # a TensorProto's fields 1, 2 and 4
_MAX_HEADS = 4096  # that are remembered. A pipeline packs each part of each SparseTensor, and protobuf is slow at that.


@lru_cache(_MAX_HEADS)
def _head(dtype: np.dtype, shape: tuple[int, ...]) -> bytes:
    proto = protos.TensorProto(dtype=tensors.data_type(dtype), tensor_shape=tensors.shape_to_proto(shape))
    return proto.SerializeToString()


def _content_start(size: int) -> bytes:
    return bytes([_CONTENT_TAG]) + encode_varint(size) if size else b""


def packed(array: np.ndarray) -> bytes:
    """A TensorProto with all the elements in its `tensor_content`."""
    if array.dtype == object:
        strings = tensors.string_elements(array)
        content = b"".join([*(encode_varint(len(each)) for each in strings), *strings])
    else:
        content = array.tobytes()
    return _head(array.dtype, array.shape) + _content_start(len(content)) + content


@lru_cache(_MAX_HEADS)
def _layout(head: bytes) -> tuple[np.dtype, tuple[int, ...], bytes, int] | None:
    """If `packed` starts numbers with `head`: their dtype and shape, the bytes before them, and the whole length."""
    from google.protobuf.message import DecodeError

    try:
        proto = protos.TensorProto.FromString(head)
        dtype, shape = tensors.numpy_dtype(proto.dtype), tensors.array_shape(proto.tensor_shape)
    except (DecodeError, TypeError, ValueError):
        return None
    size = math.prod(shape) * dtype.itemsize
    start = head + _content_start(size)
    return (dtype, shape, start, len(start) + size) if size and not dtype.hasobject else None


def unpacked(serialized: bytes) -> np.ndarray:
    """The array in any serialized TensorProto."""
    has_head = len(serialized) > 4 and (serialized[0], serialized[2]) == (_DTYPE_TAG, _SHAPE_TAG)
    if has_head and (layout := _layout(serialized[: 4 + serialized[3]])):
        dtype, shape, start, length = layout
        if len(serialized) == length and serialized.startswith(start):
            return np.frombuffer(serialized[len(start) :], dtype).reshape(shape)
    return _parsed(serialized)


def _parsed(serialized: bytes) -> np.ndarray:
    from google.protobuf.message import DecodeError

    try:
        return tensors.proto_to_array(protos.TensorProto.FromString(serialized))
    except (DecodeError, TypeError, ValueError) as error:
        raise ValueError(f"Could not parse {serialized[:50]!r} as a TensorProto: {error}") from None


@host_kernel("SerializeTensor")
def _serialize(xp: Namespace, x: np.ndarray) -> np.ndarray:
    if x.dtype != object:
        return np.array(packed(x), object)
    shape = tensors.shape_to_proto(x.shape)
    proto = protos.TensorProto(dtype=protos.DT_STRING, tensor_shape=shape, string_val=tensors.string_elements(x))
    return np.array(proto.SerializeToString(), object)


@host_kernel("ParseTensor")
def _parse(xp: Namespace, serialized: np.ndarray, *, out_type: np.dtype) -> np.ndarray:
    if serialized.ndim:
        raise ValueError(f"ParseTensor parses one string, but `serialized` has shape {list(serialized.shape)}")
    array = unpacked(serialized.item())
    if array.dtype != out_type:
        raise ValueError(f"The serialized tensor is of {array.dtype}, but out_type is {out_type}")
    return array


_STORABLE = ANY - {resource, variant}
define(
    "SerializeTensor", "tensor: T", "serialized: string", {"T": _STORABLE}, shape=scalar_shape, grad=NOT_DIFFERENTIABLE
)
define(
    "ParseTensor",
    "serialized: string",
    "output: out_type",
    {"out_type": _STORABLE},
    shape=lambda op: None,
    grad=NOT_DIFFERENTIABLE,
)


def serialize_tensor(tensor: Operand, name: str | None = None) -> Tensor:
    """A tensor as the bytes of a TensorProto."""
    return make_tensor("SerializeTensor", tensor, name=name)


def parse_tensor(serialized: Operand, out_type: DTypeLike, name: str | None = None) -> Tensor:
    """The tensor in the bytes of a TensorProto, which must be of `out_type`."""
    return make_tensor("ParseTensor", serialized, out_type=out_type, name=name)
