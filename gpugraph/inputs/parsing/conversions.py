"""The rarer decoders of strings: compressed data, Examples in JSON, and raw bytes of any length."""

from __future__ import annotations

import io
from functools import partial
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.strings.text import mapped
from gpugraph.formats import compression, protos
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.dispatch import dispatching, override
from gpugraph.framework.dtypes import NUMBERS
from gpugraph.framework.errors import DataLossError
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank, unchanged_shape
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.inputs.parsing.decoding import raw_numbers

MAX_DECODED_BYTES = 1 << 31
"""The most that one op may expand its strings to, so that a small damaged input cannot fill the memory."""

_CHUNK_BYTES = 1 << 20


@host_kernel("DecodeCompressed")
def _decompress(xp: Namespace, texts: np.ndarray, *, compression_type: str) -> np.ndarray:
    if not compression_type:
        return texts
    room = MAX_DECODED_BYTES

    def content(text: bytes) -> bytes:
        nonlocal room
        stream = compression.inflated(io.BufferedReader(io.BytesIO(text)), compression_type)
        chunks = []
        try:
            for chunk in iter(partial(stream.read, _CHUNK_BYTES), b""):
                room -= len(chunk)
                if room < 0:
                    raise ValueError(f"The strings decompress to more than the limit of {MAX_DECODED_BYTES} bytes")
                chunks.append(chunk)
        except compression.DAMAGE as error:
            raise DataLossError(
                None, None, f"A string is damaged, or is not {compression_type} data: {error}"
            ) from None
        return b"".join(chunks)

    return mapped(content, texts)


def _binary_example(text: bytes) -> bytes:
    from google.protobuf import json_format

    try:
        return json_format.Parse(text, protos.Example()).SerializeToString(deterministic=True)
    except (json_format.ParseError, UnicodeDecodeError) as error:
        raise ValueError(f"Error while parsing JSON as an Example: {error}") from None


@host_kernel("DecodeJSONExample")
def _from_json(xp: Namespace, texts: np.ndarray) -> np.ndarray:
    return mapped(_binary_example, texts)


@host_kernel("DecodePaddedRaw")
def _padded_raw(
    xp: Namespace, texts: np.ndarray, fixed_length: np.ndarray, *, out_type: np.dtype, little_endian: bool
) -> np.ndarray:
    if fixed_length.ndim or fixed_length < 1 or fixed_length % out_type.itemsize:
        raise ValueError(f"fixed_length must be a positive multiple of {out_type.itemsize}, not {fixed_length}")
    size = int(fixed_length)
    if size * texts.size > MAX_DECODED_BYTES:
        raise ValueError(f"{texts.size} strings of {size} bytes are past the limit of {MAX_DECODED_BYTES} bytes")
    padded = mapped(lambda text: text[:size].ljust(size, b"\0"), texts)
    numbers = raw_numbers(xp, padded, out_type=out_type, little_endian=little_endian)
    return numbers.reshape(*texts.shape, size // out_type.itemsize)


def _padded_raw_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[1], 0)
    size = constant_value(op.inputs[1])
    return op.inputs[0].shape.concatenate([None if size is None else size // op.attrs["out_type"].size])


_define = partial(define, shape=unchanged_shape, grad=NOT_DIFFERENTIABLE)
_define("DecodeCompressed", "bytes: string", "output: string", {"compression_type": ""})
_define("DecodeJSONExample", "json_examples: string", "binary_examples: string")
_define(
    "DecodePaddedRaw",
    "input_bytes: string, fixed_length: int32",
    "output: out_type",
    {"out_type": NUMBERS, "little_endian": True},
    shape=_padded_raw_shape,
)


@dispatching
def decode_compressed(bytes: Operand, compression_type: str = "", name: str | None = None) -> Tensor:
    """The content of strings that are compressed with "ZLIB" or "GZIP", up to 2 GiB in all."""
    return make_tensor("DecodeCompressed", bytes, compression_type=compression_type, name=name)


def _on_flat_values(bytes: Any, *args: Any, **kwargs: Any) -> Any:
    return bytes.with_flat_values(decode_compressed(bytes.flat_values, *args, **kwargs))


override(decode_compressed, lambda argument: hasattr(argument, "with_flat_values"), _on_flat_values)


def decode_json_example(json_examples: Operand, name: str | None = None) -> Tensor:
    """Examples in protobuf's JSON form, serialized for `parse_example`."""
    return make_tensor("DecodeJSONExample", json_examples, name=name)
