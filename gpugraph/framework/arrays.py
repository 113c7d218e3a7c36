"""Python values as arrays, by TF's rules: no silent change of kind, and 32 bits unless more are asked for."""

from __future__ import annotations

import math
import numbers
import os
import reprlib
from collections.abc import Iterable
from itertools import repeat
from typing import SupportsInt

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.dtypes import DType, array_dtype, as_dtype
from gpugraph.framework.tensor_shape import Dimension, TensorShape
from gpugraph.framework.types import Operand

# The kinds of Python value that each kind of dtype takes.
_ACCEPTS = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "c": "biufc"}


def as_array(value: Operand, dtype: DType | None = None) -> np.ndarray:
    """A new array for `value`. NumPy values keep their dtype or are cast; Python ones must fit the dtype's kind."""
    if value is None:
        raise ValueError("None values not supported.")
    is_numpy = hasattr(value, "__array__")
    if dtype is not None and dtype.is_quantized and not is_numpy:  # NumPy reads a tuple as one record
        return np.array(value, array_dtype(dtype))
    array = np.asarray(value) if is_numpy else _from_python(value)
    if array.dtype.kind in "OSU":
        # NumPy's fixed-width strings drop trailing zero bytes and absorb numbers, so start again from the elements.
        array = _from_objects(np.array(value, dtype=object))
    if dtype is None:
        return array.astype(array_dtype(as_dtype(array.dtype))) if is_numpy else _narrowed(array)
    target = array_dtype(dtype)
    accepted = "O" if target.kind == "O" else "biufcV" if is_numpy else _ACCEPTS[dtype._kind]
    if array.dtype.kind == "V" and not array.dtype.names:  # bfloat16, which NumPy does not count as a float
        array = array.astype(np.float32)
    if array.size and array.dtype.kind not in accepted:
        element = array.flat[:1].tolist()[0]
        raise TypeError(f"Expected {dtype.name}, got {reprlib.repr(value)} of type '{type(element).__name__}' instead.")
    with np.errstate(all="ignore"):
        return array.astype(target)


def as_bytes_array(elements: np.ndarray) -> np.ndarray:
    """An array of text, bytes or paths as the object array of bytes that string tensors are. It may be uncopied."""
    items = elements.ravel().tolist()
    kinds = set(map(type, items))
    if kinds == {bytes}:
        return elements.astype(object, copy=False)
    if kinds == {str}:  # without a Python call for each
        encoded = map(str.encode, items, repeat("utf-8"), repeat("surrogateescape"))
    else:
        encoded = map(_encoded, items)
    return np.fromiter(encoded, object, elements.size).reshape(elements.shape)


def _encoded(element: str | bytes | os.PathLike[str]) -> bytes:
    if isinstance(element, str):
        return element.encode(errors="surrogateescape")
    if isinstance(element, bytes | bytearray):
        return bytes(element)
    if isinstance(element, os.PathLike):
        return os.fsencode(element)
    raise TypeError(f"A string tensor holds bytes or str, not {reprlib.repr(element)}")


def _from_python(value: Operand) -> np.ndarray:
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert the shape {value} to a tensor, since it has unknown sizes. Use tf.shape.")
        return np.array(value.as_list(), np.int64)
    try:
        return np.array(value)
    except UnicodeDecodeError:  # text beside bytes that are not ASCII
        return np.array(value, object)
    except ValueError:
        raise ValueError(
            f"Cannot make a dense tensor of {reprlib.repr(value)}: it has rows of unequal length."
        ) from None
    except NotImplementedError:
        raise TypeError(
            f"One tensor is needed here, but this is a list that holds tensors: {reprlib.repr(value)}"
        ) from None


def _from_objects(elements: np.ndarray) -> np.ndarray:
    if all(isinstance(element, str | bytes | os.PathLike) for element in elements.flat):
        return as_bytes_array(elements)
    known = [element.value if isinstance(element, Dimension) else element for element in elements.flat]
    array = np.array(known) if all(isinstance(element, numbers.Number) for element in known) else elements
    if array.dtype.kind == "O":
        raise TypeError(
            f"Failed to convert {reprlib.repr(elements.tolist())} to a Tensor: it must be all numbers or all strings."
        )
    return array.reshape(elements.shape)


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.float64:
        with np.errstate(over="ignore"):
            return array.astype(np.float32)
    if array.dtype == np.int64 and (
        not array.size or dtypes.int32.min <= array.min() <= array.max() <= dtypes.int32.max
    ):
        return array.astype(np.int32)
    return array


def with_shape(array: np.ndarray, sizes: Iterable[SupportsInt], verify_shape: bool = False) -> np.ndarray:
    """`array` in the given shape, its last value repeated to fill it. A single value takes no extra memory."""
    shape = tuple(int(size) for size in sizes)
    if verify_shape and array.shape != shape:
        raise TypeError(f"Expected Tensor's shape: {shape}, got {array.shape}.")
    size = math.prod(shape)
    if array.size > max(size, 1) or min(shape, default=0) < 0:
        raise ValueError(f"Too many elements for the shape: it holds {size}, and the value has {array.size}.")
    flat = array.reshape(-1) if array.size else np.array([b"" if array.dtype == object else 0], array.dtype)
    if flat.size == 1:
        return np.broadcast_to(flat.reshape(()), shape)
    return np.pad(flat, (0, size - flat.size), mode="edge").reshape(shape)
