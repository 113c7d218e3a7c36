"""Tensors from raw bytes and from lines of CSV."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats.csv_fields import split_fields
from gpugraph.framework.apply import apply_op
from gpugraph.framework.attrs import checked_attr
from gpugraph.framework.dtypes import BOOL, NUMBERS, DType, float32, float64, int32, int64, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand

CSV_DTYPES = Attr(list[DType], allowed=frozenset({float32, float64, int32, int64, string}))

_OTHER_DELIMITERS = (b",", b";", b"\t", b"|")


def raw_numbers(xp: Namespace, texts: np.ndarray, *, out_type: np.dtype, little_endian: bool) -> np.ndarray:
    """The numbers in strings of one length, along a new last axis."""
    stored = np.dtype(np.uint8) if out_type.kind == "b" else out_type.newbyteorder("<" if little_endian else ">")
    strings = texts.reshape(-1).tolist()
    size, *others = dict.fromkeys(map(len, strings)) or [0]
    if others:
        raise ValueError(
            f"Strings of {size} and {others[0]} bytes cannot be decoded together: DecodeRaw needs one length"
        )
    width = out_type.itemsize
    if size % width:
        raise ValueError(f"A string of {size} bytes cannot be cut into {out_type} values of {width} bytes each")
    values = np.frombuffer(bytearray().join(strings), stored).astype(out_type, copy=False)
    return values.reshape(*texts.shape, size // width)


host_kernel("DecodeRaw", for_many=raw_numbers)(raw_numbers)
define(
    "DecodeRaw",
    "bytes: string",
    "output: out_type",
    {"out_type": NUMBERS | BOOL, "little_endian": True},
    shape=lambda op: op.inputs[0].shape.concatenate([None]),
    grad=NOT_DIFFERENTIABLE,
)


def decode_raw(
    input_bytes: Operand | None = None,
    out_type: DTypeLike | None = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Operand | None = None,
) -> Tensor:
    """The numbers that strings of equal length hold, along a new last axis. `bytes` is an old name for them."""
    if input_bytes is not None and bytes is not None:
        raise ValueError("Cannot specify both 'bytes' and 'input_bytes'")
    source = bytes if input_bytes is None else input_bytes
    return apply_op("DecodeRaw", source, out_type=out_type, little_endian=little_endian, name=name)


class BadRecordError(ValueError):
    """A record cannot be parsed. A pipeline that read it from a text file adds the file and the line."""

    def __init__(self, problem: str, record: bytes) -> None:
        super().__init__(f"{problem}: {record[:200].decode(errors='replace')!r}")
        self.record = record


@dataclass(frozen=True)
class CsvFormat:
    """How records are split, and which of their fields are wanted."""

    delimiter: bytes
    use_quotes: bool
    na_value: bytes
    selected: Sequence[int]

    def __post_init__(self) -> None:
        if len(self.delimiter) != 1:
            raise ValueError(f"field_delim should be only 1 char, not {self.delimiter!r}")
        if list(self.selected) != sorted(set(self.selected)) or min(self.selected, default=0) < 0:
            raise ValueError(f"select_cols must be strictly increasing and not negative, not {list(self.selected)}")

    def columns(self, records: Sequence[bytes], defaults: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A vector for each field, of its default's dtype. A default without a value makes the field required."""
        if any(default.size > 1 for default in defaults):
            raise ValueError("An entry of record_defaults holds several values, and a column can use only one")
        table = [self._fields(record, index, len(defaults)) for index, record in enumerate(records)]
        columns = zip(*table, strict=True) if table else [()] * len(defaults)
        return [self._column(field, *pair, records) for field, pair in enumerate(zip(columns, defaults, strict=True))]

    def _fields(self, record: bytes, index: int, count: int) -> list[bytes]:
        try:
            fields = split_fields(record, self.delimiter, self.use_quotes)
        except ValueError as error:
            raise BadRecordError(f"{error} in record {index}", record) from None
        if self.selected:
            fields = [fields[position] for position in self.selected if position < len(fields)]
        if len(fields) != count:
            fitting = [each.decode() for each in _OTHER_DELIMITERS if record.count(each) == count - 1 > 0]
            hint = f" (is field_delim {fitting[0]!r}?)" if fitting and self.delimiter not in record else ""
            raise BadRecordError(f"Record {index} has {len(fields)} fields, not {count}{hint}", record)
        return fields

    def _column(self, field: int, texts: Sequence[bytes], default: np.ndarray, records: Sequence[bytes]) -> np.ndarray:
        dtype = default.dtype
        if b"" not in texts and self.na_value not in texts:
            with suppress(ValueError, OverflowError):
                return _converted(texts, dtype)
        values = np.empty(len(texts), dtype)
        for index, text in enumerate(texts):
            if text and text != self.na_value:
                try:
                    values[index] = _converted([text], dtype)[0]
                except (ValueError, OverflowError):
                    problem = f"Cannot read {text[:50]!r} as {dtype}, in field {field} of record {index}"
                    raise BadRecordError(problem, records[index]) from None
            elif default.size:
                values[index] = default.item()
            else:
                raise BadRecordError(
                    f"Record {index} leaves field {field} empty, which is required since it has no default",
                    records[index],
                )
        return values


def _converted(texts: Sequence[bytes], dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "O":
        return np.array(texts, object)
    if b"_" in b"".join(texts):  # Python alone allows these between digits
        raise ValueError
    with np.errstate(over="ignore"):
        return np.array(list(map(float if dtype.kind == "f" else int, texts)), dtype)


@lru_cache(256)
def _csv_format(field_delim: str, use_quote_delim: bool, na_value: str, select_cols: tuple[int, ...]) -> CsvFormat:
    delimiter, missing = (text.encode(errors="surrogateescape") for text in (field_delim, na_value))
    return CsvFormat(delimiter, use_quote_delim, missing, select_cols)


def _csv_shapes(op: Operation) -> list[TensorShape]:
    attrs = op.attrs
    layout = _csv_format(attrs["field_delim"], attrs["use_quote_delim"], attrs["na_value"], tuple(attrs["select_cols"]))
    if len(layout.selected) not in (0, len(op.outputs)):
        raise ValueError("select_cols and record_defaults do not match: give one default for each selected column")
    if any((default.shape.rank or 0) > 1 or (default.shape.num_elements() or 0) > 1 for default in op.inputs[1:]):
        raise ValueError("Each default must be a scalar, or a vector of at most one value")
    return [op.inputs[0].shape] * len(op.outputs)


def _decode_csv(
    xp: Namespace,
    records: np.ndarray,
    *defaults: np.ndarray,
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: tuple[int, ...],
) -> list[np.ndarray]:
    layout = _csv_format(field_delim, use_quote_delim, na_value, select_cols)
    return [column.reshape(records.shape) for column in layout.columns(records.reshape(-1).tolist(), defaults)]


host_kernel("DecodeCSV", for_many=_decode_csv)(_decode_csv)
define(
    "DecodeCSV",
    "records: string, record_defaults: OUT_TYPE",
    "output: OUT_TYPE",
    {"OUT_TYPE": CSV_DTYPES, "field_delim": ",", "use_quote_delim": True, "na_value": ""}
    | {"select_cols": Attr(list[int], [])},
    shape=_csv_shapes,
    grad=NOT_DIFFERENTIABLE,
)


def decode_csv(
    records: Operand,
    record_defaults: Iterable[Operand],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor for each column of some CSV records.

    A column's default gives its dtype, and stands in for an empty field or `na_value`; `[]` makes the field required.
    """

    attrs = {"field_delim": field_delim, "use_quote_delim": use_quote_delim, "na_value": na_value}
    outputs = apply_op("DecodeCSV", records, list(record_defaults), select_cols=select_cols, name=name, **attrs)
    checked_attr("record_defaults", CSV_DTYPES, [each.dtype for each in outputs])
    return outputs
