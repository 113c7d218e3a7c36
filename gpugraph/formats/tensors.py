"""Converts between NumPy arrays and TensorProto, shapes and TensorShapeProto, dtypes and DataType numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.varint import decode_varint

MAX_TENSOR_BYTES = 1 << 40
"""The largest tensor that a file may declare."""

MAX_PADDED_BYTES = 1 << 31
"""The largest array made by repeating the last of several values. A single value is repeated without memory."""

_MAX_RANK = 64  # NumPy's
_STRING = np.dtype(object)
_BFLOAT16 = 14

# DataType number -> NumPy dtype, and the TensorProto field that lists such values.
_TYPES: dict[int, tuple[np.dtype, str]] = {
    1: (np.dtype("float32"), "float_val"),
    2: (np.dtype("float64"), "double_val"),
    3: (np.dtype("int32"), "int_val"),
    4: (np.dtype("uint8"), "int_val"),
    5: (np.dtype("int16"), "int_val"),
    6: (np.dtype("int8"), "int_val"),
    7: (_STRING, "string_val"),
    8: (np.dtype("complex64"), "scomplex_val"),
    9: (np.dtype("int64"), "int64_val"),
    10: (np.dtype("bool"), "bool_val"),
    17: (np.dtype("uint16"), "int_val"),
    18: (np.dtype("complex128"), "dcomplex_val"),
    19: (np.dtype("float16"), "half_val"),
    22: (np.dtype("uint32"), "uint32_val"),
    23: (np.dtype("uint64"), "uint64_val"),
    # NumPy lacks the quantized types. A one-field record keeps the bits and the name, as in TensorFlow.
    11: (np.dtype([("qint8", "int8")]), "int_val"),
    12: (np.dtype([("quint8", "uint8")]), "int_val"),
    13: (np.dtype([("qint32", "int32")]), "int_val"),
    15: (np.dtype([("qint16", "int16")]), "int_val"),
    16: (np.dtype([("quint16", "uint16")]), "int_val"),
}
_NUMBERS = {dtype: number for number, (dtype, _) in _TYPES.items()}
_ALWAYS_LISTED = ("string_val", "bool_val", "half_val", "scomplex_val", "dcomplex_val")


def numpy_dtype(number: int) -> np.dtype:
    """Returns the dtype for a DataType, or raises TypeError if arrays cannot hold that type."""
    return _dtype_and_field(number)[0]


def _dtype_and_field(number: int) -> tuple[np.dtype, str]:
    if number == _BFLOAT16:
        import ml_dtypes

        return np.dtype(ml_dtypes.bfloat16), "half_val"
    if number not in _TYPES:
        name = protos.DataType.Name(number) if number in protos.DataType.values() else number
        raise TypeError(f"Tensors of type {name} have no NumPy form")
    return _TYPES[number]


def data_type(dtype: np.dtype) -> int:
    """Returns the DataType for a dtype, or raises TypeError."""
    if dtype.kind == "V" and dtype.name == "bfloat16":
        return _BFLOAT16
    number = _NUMBERS.get(_STRING if dtype.kind in "SUT" else dtype.newbyteorder("="))
    if number is None:
        raise TypeError(f"Arrays of dtype {dtype} have no TensorFlow type")
    return number


def shape_to_proto(shape: Iterable[int | None] | None) -> protos.TensorShapeProto:
    """Encodes a shape in which None is an unknown size, or an unknown rank."""
    proto = protos.TensorShapeProto(unknown_rank=shape is None)
    for size in () if shape is None else shape:
        proto.dim.add(size=-1 if size is None else size)
    return proto


def proto_to_shape(proto: protos.TensorShapeProto) -> tuple[int | None, ...] | None:
    """Decodes a shape; None is an unknown size, or an unknown rank."""
    return None if proto.unknown_rank else tuple(None if dim.size < 0 else dim.size for dim in proto.dim)


def array_shape(proto: protos.TensorShapeProto) -> tuple[int, ...]:
    """Decodes the shape of a stored tensor, or raises ValueError if no array can have it."""
    shape = tuple(dim.size for dim in proto.dim)
    if len(shape) > _MAX_RANK:
        raise ValueError(f"rank {len(shape)} is past the limit of {_MAX_RANK}")
    if proto.unknown_rank or min(shape, default=0) < 0:
        raise ValueError(f"shape {proto_to_shape(proto)} is not fully known")
    _check_size(shape, 1, MAX_TENSOR_BYTES)
    return shape


def string_elements(array: np.ndarray) -> list[bytes]:
    """Returns the elements of a string array in row-major order, with text encoded as UTF-8."""
    elements = [element.encode() if isinstance(element, str) else element for element in array.ravel().tolist()]
    for element in elements:
        if not isinstance(element, bytes):
            raise TypeError(f"Expected bytes or str in a string tensor, got {type(element).__name__}")
    return elements


def array_to_proto(array: np.ndarray | np.generic, shape: Sequence[int] | None = None) -> protos.TensorProto:
    """Encodes an array as TensorFlow does. In a larger `shape`, the last value stands for the remaining ones."""
    array = np.asarray(array)
    shape = array.shape if shape is None else shape
    count = math.prod(shape)
    if array.size > count:
        raise ValueError(f"Too many elements provided: shape {list(shape)} takes {count}, got {array.size}")
    if array.size > 1 and not any(array.strides):
        array = array.flat[:1]  # one value, broadcast
    if array.nbytes >= 1 << 31:
        raise ValueError("A TensorProto holds less than 2GB, and this value is larger. Feed it through a placeholder.")
    proto = protos.TensorProto(dtype=data_type(array.dtype), tensor_shape=shape_to_proto(shape))
    dtype, field = _dtype_and_field(proto.dtype)
    if array.size == count > 1 and field not in _ALWAYS_LISTED and dtype != np.uint16:
        proto.tensor_content = array.astype(dtype, copy=False).tobytes()
    else:
        list_values(proto, array)
    return proto


def list_values(proto: protos.TensorProto, array: np.ndarray) -> None:
    """Adds the elements of an array to the field of `proto` that lists values of their type."""
    dtype, field = _dtype_and_field(data_type(array.dtype))
    if dtype == _STRING:
        proto.string_val.extend(string_elements(array))
    else:
        getattr(proto, field).extend(array.astype(dtype, copy=False).ravel().view(_listed_dtype(dtype)).tolist())


def proto_to_array(proto: protos.TensorProto) -> np.ndarray:
    """Decodes a tensor into an array that may be read-only. Raises ValueError if the message contradicts itself."""
    dtype = numpy_dtype(proto.dtype)
    shape = array_shape(proto.tensor_shape)
    _check_size(shape, dtype.itemsize, MAX_TENSOR_BYTES)
    count = math.prod(shape)
    if content := proto.tensor_content:
        if dtype == _STRING:
            return _split_strings(content, count).reshape(shape)
        if len(content) != count * dtype.itemsize:
            raise ValueError(f"shape {list(shape)} of {dtype} takes {count * dtype.itemsize} bytes, got {len(content)}")
        return np.frombuffer(content, dtype).reshape(shape)
    values = listed_values(proto, proto.dtype)
    if values.size == count:
        return values.reshape(shape)
    if values.size > count:
        raise ValueError(f"shape {list(shape)} takes {count} values, got {values.size}")
    if values.size == 0:
        values = np.array([b""], object) if dtype == _STRING else np.zeros(1, dtype)
    if values.size == 1:
        return np.broadcast_to(values.reshape(()), shape)
    _check_size(shape, dtype.itemsize, MAX_PADDED_BYTES)
    return np.concatenate([values, np.broadcast_to(values[-1:], count - values.size)]).reshape(shape)


def listed_values(proto: protos.TensorProto, number: int) -> np.ndarray:
    """Returns, flat and unpadded, the values that `proto` lists in the field for DataType `number`."""
    dtype, field = _dtype_and_field(number)
    values = getattr(proto, field)
    if dtype == _STRING:
        return np.array(list(values), object)
    if dtype.kind == "c" and len(values) % 2:
        raise ValueError("a complex value lacks its imaginary part")
    # Narrow integers are listed as int32, and wrap around on the way back.
    listed = np.array(values, np.int32 if field in ("int_val", "half_val") else _listed_dtype(dtype))
    return listed.astype(_listed_dtype(dtype), copy=False).view(dtype)


def decode_lengths(content: bytes, count: int) -> tuple[list[int], int]:
    """Returns the `count` lengths that open an encoded string tensor, and the position after them."""
    lengths = []
    position = 0
    for _ in range(count):
        length, position = decode_varint(content, position)
        lengths.append(length)
    return lengths, position


def cut_strings(content: bytes, position: int, lengths: list[int]) -> np.ndarray:
    """Returns the strings of these lengths that fill `content` from `position` to its end."""
    if position + sum(lengths) != len(content):
        raise ValueError("the lengths of the strings do not add up to the size of the tensor")
    bounds = itertools.accumulate(lengths, initial=position)
    return np.array([content[start:end] for start, end in itertools.pairwise(bounds)], object)


def _split_strings(content: bytes, count: int) -> np.ndarray:
    lengths, position = decode_lengths(content, count)
    return cut_strings(content, position, lengths)


def _listed_dtype(dtype: np.dtype) -> np.dtype:
    """Returns the dtype of the numbers that stand for values of `dtype` in a TensorProto's list."""
    if dtype.names:
        return dtype[0]
    if dtype.kind == "c":
        return np.finfo(dtype).dtype
    return np.dtype("uint16") if dtype.name in ("float16", "bfloat16") else dtype


def _check_size(shape: tuple[int, ...], item_bytes: int, limit: int) -> None:
    if math.prod(filter(None, shape)) * item_bytes > limit:  # NumPy refuses huge sizes even beside a zero
        raise ValueError(f"shape {list(shape)} is past the limit of {limit} bytes for a tensor")
