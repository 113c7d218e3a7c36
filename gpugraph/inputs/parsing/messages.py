"""Tensors from the fields of any protocol buffers, and back."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import DecodeError

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.strings.text import decoded, encoded
from gpugraph.formats import protos
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.errors import DataLossError
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike

_LOCAL, _INLINE = "local://", "bytes://"

# For each kind of field, the dtype of its values, and then the others that a tensor for it may have.
_DTYPES = {
    Field.CPPTYPE_DOUBLE: ("float64",),
    Field.CPPTYPE_FLOAT: ("float32", "float64"),
    Field.CPPTYPE_INT64: ("int64",),
    Field.CPPTYPE_UINT64: ("uint64",),
    Field.CPPTYPE_INT32: ("int32", "int64"),
    Field.CPPTYPE_UINT32: ("uint32", "uint64"),
    Field.CPPTYPE_ENUM: ("int32",),
    Field.CPPTYPE_BOOL: ("bool",),
    Field.CPPTYPE_STRING: ("object",),
    Field.CPPTYPE_MESSAGE: ("object",),
}


@lru_cache(32)
def _pool_of(serialized: bytes) -> Any:
    pool = descriptor_pool.DescriptorPool()
    try:
        for file in descriptor_pb2.FileDescriptorSet.FromString(serialized).file:
            pool.Add(file)
    except (DecodeError, TypeError) as error:
        raise ValueError(f"descriptor_source does not hold a whole FileDescriptorSet: {error}") from None
    return pool


def _message_class(message_type: str, source: str) -> Any:
    if source in ("", _LOCAL):
        pools = [protos.POOL, descriptor_pool.Default()]
    elif source.startswith(_INLINE):
        pools = [_pool_of(encoded(source.removeprefix(_INLINE)))]
    else:
        pools = [_pool_of(Path(source).read_bytes())]
    for pool in pools:
        try:
            return message_factory.GetMessageClass(pool.FindMessageTypeByName(message_type))
        except KeyError:
            continue
    raise ValueError(f"descriptor_source has no message type {message_type}")


class _Column:
    """One field of a type of message. Its values are Python's, with a message as its bytes."""

    def __init__(self, message_class: Any, name: str, dtype: np.dtype) -> None:
        descriptor = message_class.DESCRIPTOR
        try:
            self._field = descriptor.fields_by_name.get(name) or descriptor.file.pool.FindExtensionByName(name)
        except KeyError:
            raise ValueError(f"Unknown field: {name} in message type {descriptor.full_name}") from None
        if dtype.name not in _DTYPES[self._field.cpp_type]:
            raise ValueError(
                f"The field {name} needs a tensor of {' or '.join(_DTYPES[self._field.cpp_type])}, not {dtype}"
            )
        self._dtype = dtype
        inner = self._field.message_type
        self._inner_class: Any = inner and message_factory.GetMessageClass(inner)
        self._is_map = bool(inner and inner.GetOptions().map_entry)
        held = self._held(message_class())
        self._is_repeated = self._is_map or hasattr(held, "extend")

    def _held(self, message: Any) -> Any:
        return message.Extensions[self._field] if self._field.is_extension else getattr(message, self._field.name)

    def _plain(self, value: Any) -> Any:
        return value.SerializeToString() if self._inner_class else encoded(value) if isinstance(value, str) else value

    def read(self, message: Any) -> list[Any]:
        """The values that a message has."""
        held = self._held(message)
        if self._is_map:
            held = [self._inner_class(key=key, value=held[key]) for key in sorted(held)]
        elif not self._is_repeated:
            held = [value for field, value in message.ListFields() if field.number == self._field.number]
        return list(map(self._plain, held))

    def padded(self, rows: list[list[Any]]) -> np.ndarray:
        """A matrix at least one wide, which the field's default fills up."""
        has_default = not (self._is_repeated or self._inner_class)
        default = self._plain(self._field.default_value) if has_default else b"" if self._dtype.kind == "O" else 0
        values = np.full((len(rows), max([1, *map(len, rows)])), default, self._dtype)
        for target, row in zip(values, rows, strict=True):
            target[: len(row)] = row
        return values

    def write(self, message: Any, values: list[Any]) -> None:
        """Give a message its values."""
        for value in values:
            value = decoded(value) if self._field.type == Field.TYPE_STRING else value
            held = self._held(message)
            if self._is_map:
                entry = self._inner_class.FromString(value)
                message.MergeFrom(type(message)(**{self._field.name: {entry.key: entry.value}}))
            elif self._inner_class:
                (held.add() if self._is_repeated else held).MergeFromString(value)
            elif self._is_repeated:
                held.append(value)
            elif self._field.is_extension:
                message.Extensions[self._field] = value
            else:
                setattr(message, self._field.name, value)


def _columns(message_class: Any, names: Sequence[str], dtypes: Sequence[np.dtype]) -> list[_Column]:
    if len(names) != len(dtypes):
        raise ValueError(f"There are {len(names)} field names, but {len(dtypes)} tensors or dtypes for them")
    return [_Column(message_class, name, dtype) for name, dtype in zip(names, dtypes, strict=True)]


@host_kernel("DecodeProtoV2")
def _decode(
    xp: Namespace,
    texts: np.ndarray,
    *,
    message_type: str,
    field_names: tuple[str, ...],
    output_types: tuple[np.dtype, ...],
    descriptor_source: str,
    message_format: str,
) -> list[np.ndarray]:
    # Each message is parsed in full, which is what `sanitize` asks for.
    if message_format not in ("binary", "text"):
        raise ValueError(f"message_format must be 'binary' or 'text', not {message_format!r}")
    message_class = _message_class(message_type, descriptor_source)
    columns = _columns(message_class, field_names, output_types)
    try:
        messages = [
            message_class.FromString(text) if message_format == "binary" else text_format.Parse(text, message_class())
            for text in texts.reshape(-1).tolist()
        ]
    except (DecodeError, text_format.ParseError, UnicodeDecodeError) as error:
        raise DataLossError(None, None, f"Unable to parse a {message_format} {message_type}: {error}") from None
    fields = [list(map(column.read, messages)) for column in columns]
    sizes = np.array([list(map(len, rows)) for rows in fields], np.int32).T.reshape(*texts.shape, len(columns))
    matrices = [column.padded(rows) for column, rows in zip(columns, fields, strict=True)]
    return [sizes, *(each.reshape(*texts.shape, each.shape[1]) for each in matrices)]


@host_kernel("EncodeProto")
def _encode(
    xp: Namespace,
    sizes: np.ndarray,
    *values: np.ndarray,
    field_names: tuple[str, ...],
    message_type: str,
    descriptor_source: str,
) -> np.ndarray:
    message_class = _message_class(message_type, descriptor_source)
    columns = _columns(message_class, field_names, [each.dtype for each in values])
    batch_shape = sizes.shape[:-1]
    if sizes.shape[-1:] != (len(values),) or any(not each.ndim or each.shape[:-1] != batch_shape for each in values):
        raise ValueError(
            "sizes and values must match but for their last axis, along which sizes has one for each field"
        )
    messages = [message_class() for _ in range(math.prod(batch_shape))]
    for column, counts, rows in zip(columns, sizes.reshape(-1, len(values)).T, values, strict=True):
        if ((counts < 0) | (counts > rows.shape[-1])).any():
            raise ValueError(f"Each size must be between 0 and the {rows.shape[-1]} values that its field is given")
        for message, count, row in zip(messages, counts, rows.reshape(len(counts), rows.shape[-1]), strict=True):
            try:
                column.write(message, row[:count].tolist())
            except DecodeError as error:
                raise ValueError(f"A value is not a serialized message of its field's type: {error}") from None
    serialized = [message.SerializePartialToString(deterministic=True) for message in messages]
    return np.array(serialized, object).reshape(batch_shape)


def _decoded_shapes(op: Operation) -> list[ShapeLike]:
    batch = op.inputs[0].shape
    count = len(op.attrs["output_types"])
    return [batch.concatenate([count]), *[batch.concatenate([None])] * count]


def _encoded_shape(op: Operation) -> ShapeLike:
    batch = op.inputs[0].shape.with_rank_at_least(1)[:-1]
    for each in op.inputs[1:]:
        batch = batch.merge_with(each.shape.with_rank_at_least(1)[:-1])
    return batch


define(
    "DecodeProtoV2",
    "bytes: string",
    "sizes: int32, values: output_types",
    {"message_type": str, "field_names": list[str], "output_types": list[DType]}
    | {"descriptor_source": _LOCAL, "message_format": "binary", "sanitize": False},
    shape=_decoded_shapes,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "EncodeProto",
    "sizes: int32, values: Tinput_types",
    "bytes: string",
    {"field_names": list[str], "message_type": str, "descriptor_source": _LOCAL, "Tinput_types": list[DType]},
    shape=_encoded_shape,
    grad=NOT_DIFFERENTIABLE,
)


class DecodedFields(NamedTuple):
    """How many values each message has for each field, and a padded tensor for each field."""

    sizes: Tensor
    values: list[Tensor]


def decode_proto(
    bytes: Operand,
    message_type: str,
    field_names: Sequence[str],
    output_types: Sequence[DTypeLike],
    descriptor_source: str = _LOCAL,
    message_format: str = "binary",
    sanitize: bool = False,
    name: str | None = None,
) -> DecodedFields:
    """Some fields of serialized messages. A field that is a message comes serialized.

    `descriptor_source` is "local://" for TF's messages and those that the program has imported, the path of a
    FileDescriptorSet, or "bytes://" followed by one.
    """
    fields = {"message_type": message_type, "field_names": field_names, "output_types": output_types}
    options = {"descriptor_source": descriptor_source, "message_format": message_format, "sanitize": sanitize}
    sizes, *values = apply_op("DecodeProtoV2", bytes, name=name, **fields, **options)
    return DecodedFields(sizes, values)


def encode_proto(
    sizes: Operand,
    values: Sequence[Operand],
    field_names: Sequence[str],
    message_type: str,
    descriptor_source: str = _LOCAL,
    name: str | None = None,
) -> Tensor:
    """The reverse of `decode_proto`."""
    fields = {"field_names": field_names, "message_type": message_type, "descriptor_source": descriptor_source}
    return make_tensor("EncodeProto", sizes, values, name=name, **fields)
