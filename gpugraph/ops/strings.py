"""Ops on strings, and whole files as strings."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats.atomic import write_atomically
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import ANY, BOOL, INDICES, NUMBERS, float32, float64, int32, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shape, sizes_of_rank, unchanged_shape
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import SCALAR, TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike, ShapeRule
from gpugraph.ops.array import filling, shapes

_UNIT = one_of(("BYTE", "UTF8_CHAR"), "BYTE")
_ENCODING = {"encoding": one_of(("", "utf-8"), "")}


def _join_shape(op: Operation) -> TensorShape:
    shaped = [each.shape for each in op.inputs if each.shape.rank != 0]
    return reduce(TensorShape.merge_with, shaped) if shaped else SCALAR


def _reduce_join_shape(op: Operation) -> TensorShape:
    return shapes.reduced_shape(op.inputs[0].shape, op.inputs[1], op.attrs["keep_dims"])


def _tokens_shapes(op: Operation) -> list[ShapeLike]:
    sizes_of_rank(op.inputs[0], 1)
    sizes_of_rank(op.inputs[1], 0)
    return [[None, 2], [None], [2]]


def _substr_shape(op: Operation) -> ShapeLike:
    op.inputs[1].shape.assert_is_compatible_with(op.inputs[2].shape)
    return broadcast_shape(op)


def _fingerprint_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[1], 0)
    if (method := constant_value(op.inputs[1])) is not None and method.item() != b"farmhash64":
        raise ValueError(f"The only method of fingerprinting is 'farmhash64', not {method.item()!r}")
    return [op.inputs[0].shape.with_rank_at_least(1)[0], 8]


def _segment_join_shape(op: Operation) -> ShapeLike:
    data, ids, count = op.inputs
    sizes_of_rank(count, 0)
    if not (data.shape and ids.shape):
        return None
    data.shape[: len(ids.shape)].assert_is_compatible_with(ids.shape)
    return constant_value_as_shape(count).with_rank(1).concatenate(data.shape[len(ids.shape) :])


def _define(
    op_type: str,
    inputs: str,
    outputs: str,
    attrs: Mapping[str, object] | None = None,
    shape: ShapeRule = unchanged_shape,
) -> None:
    define(op_type, inputs, outputs, attrs, shape=shape, grad=NOT_DIFFERENTIABLE)


_TEXT, _RESULT, _TOKENS = "input: string", "output: string", "indices: int64, values: string, shape: int64"
_define(
    "AsString",
    "input: T",
    _RESULT,
    {"T": NUMBERS | BOOL, "precision": -1, "scientific": False, "shortest": False, "width": -1, "fill": ""},
)
_define(
    "StringToNumber",
    "string_tensor: string",
    "output: out_type",
    {"out_type": one_of(INDICES | {float32, float64}, float32)},
)
_define("StringJoin", "inputs: N*string", _RESULT, {"separator": ""}, _join_shape)
_define(
    "ReduceJoin",
    "inputs: string, reduction_indices: int32",
    _RESULT,
    {"keep_dims": False, "separator": ""},
    _reduce_join_shape,
)
_define("StringSplit", f"{_TEXT}, delimiter: string", _TOKENS, {"skip_empty": True}, _tokens_shapes)
_define("StringSplitV2", f"{_TEXT}, sep: string", _TOKENS, {"maxsplit": -1}, _tokens_shapes)
_define("Substr", f"{_TEXT}, pos: T, len: T", _RESULT, {"T": INDICES, "unit": _UNIT}, _substr_shape)
_define("StringLength", _TEXT, "output: int32", {"unit": _UNIT})
_define("StringStrip", _TEXT, _RESULT)
_define("StringLower", _TEXT, _RESULT, _ENCODING)
_define("StringUpper", _TEXT, _RESULT, _ENCODING)
_define("RegexReplace", f"{_TEXT}, pattern: string, rewrite: string", _RESULT, {"replace_global": True})
_define("StaticRegexReplace", _TEXT, _RESULT, {"pattern": str, "rewrite": str, "replace_global": True})
_define("RegexFullMatch", f"{_TEXT}, pattern: string", "output: bool")
_define("StaticRegexFullMatch", _TEXT, "output: bool", {"pattern": str})
_define("EncodeBase64", _TEXT, _RESULT, {"pad": False})
_define("DecodeBase64", _TEXT, _RESULT)
_define("StringToHashBucketFast", _TEXT, "output: int64", {"num_buckets": int})
_define("StringToHashBucket", "string_tensor: string", "output: int64", {"num_buckets": int})
_define("StringToHashBucketStrong", _TEXT, "output: int64", {"num_buckets": int, "key": list[int]})
_define("Fingerprint", "data: T, method: string", "fingerprint: uint8", {"T": ANY}, _fingerprint_shape)
_define(
    "UnsortedSegmentJoin",
    "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments",
    _RESULT,
    {"separator": "", "Tindices": INDICES, "Tnumsegments": one_of(INDICES, int32)},
    _segment_join_shape,
)


def path_in(filename: np.ndarray) -> Path:
    """The path that a string tensor's value names."""
    if filename.ndim:
        raise ValueError(f"The op takes one file name, but got a tensor of shape {list(filename.shape)}")
    return Path(os.fsdecode(filename.item()))


@host_kernel("ReadFile", waits=True)
def _read(xp: Namespace, filename: np.ndarray) -> np.ndarray:
    return np.array(path_in(filename).read_bytes(), object)


@host_kernel("WriteFile", waits=True)
def _write(xp: Namespace, filename: np.ndarray, contents: np.ndarray) -> None:
    path = path_in(filename)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, contents.item())


def _scalar_inputs(op: Operation) -> TensorShape:
    for each in op.inputs:
        sizes_of_rank(each, 0)
    return SCALAR


define(
    "ReadFile",
    "filename: string",
    "contents: string",
    shape=_scalar_inputs,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "WriteFile",
    "filename: string, contents: string",
    shape=_scalar_inputs,
    stateful=True,
)


@dispatching
def as_string(
    input: Operand,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Numbers as text, as C's printf writes them."""
    layout = {"precision": precision, "scientific": scientific, "shortest": shortest, "width": width, "fill": fill}
    return apply_op("AsString", input, name=name, **layout)


@dispatching
def string_to_number(
    string_tensor: Operand | None = None,
    out_type: DTypeLike = float32,
    name: str | None = None,
    input: Operand | None = None,
) -> Tensor:
    """The numbers that strings spell."""
    return apply_op(
        "StringToNumber",
        shapes.either_keyword("input", input, "string_tensor", string_tensor),
        out_type=out_type,
        name=name,
    )


@dispatching
def string_join(inputs: Sequence[Operand], separator: str = "", name: str | None = None) -> Tensor:
    """The items of several tensors of one shape, or scalars, joined."""
    return apply_op("StringJoin", inputs, separator=separator, name=name)


@dispatching
def reduce_join(
    inputs: Operand,
    axis: Operand | None = None,
    keep_dims: bool | None = None,
    separator: str = "",
    name: str | None = None,
    reduction_indices: Operand | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The strings along some axes joined, first along the axis named first; by default all, in row-major order."""
    axis = shapes.either_keyword("axis", axis, "reduction_indices", reduction_indices)
    keep_dims = shapes.either_keyword("keepdims", keepdims, "keep_dims", keep_dims)
    with name_scope(name, "ReduceJoin", [inputs, axis]):
        inputs = convert_to_tensor(inputs)
        if axis is None and inputs.shape:
            axis = constant(np.arange(len(inputs.shape))[::-1], int32)
        elif axis is None:
            axis = filling.range_(shapes.rank(inputs) - 1, -1, -1)
        return apply_op("ReduceJoin", inputs, axis, keep_dims=keep_dims, separator=separator)


def _split(
    op_type: str, source: Operand | None, sep: Operand | None, result_type: str, name: str | None, **attrs: Any
) -> Any:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"result_type must be 'SparseTensor' or 'RaggedTensor', not {result_type!r}.")
    with name_scope(name, "StringSplit", [source]):
        separator = convert_to_tensor(required(sep, "sep"), string)

        def tokens(lines: Tensor) -> SparseTensor:
            return SparseTensor(*apply_op(op_type, lines, separator, **attrs))

        if not hasattr(source, "row_splits"):
            source = convert_to_tensor(required(source, "source"), string)
            if op_type == "StringSplit":
                source.shape.assert_has_rank(1)
            if result_type == "SparseTensor" and source.shape.rank in (1, None):
                return tokens(source)
        from gpugraph.ops.ragged.strings import ragged_tokens  # which builds on this module

        result = ragged_tokens(source, tokens)
        if result_type == "RaggedTensor":
            return result
        if isinstance(result, Tensor):
            raise ValueError("A single string has no rows of tokens: put it in a list, or ask for a RaggedTensor.")
        return result.to_sparse()


def string_split(
    source: Operand,
    sep: Operand | None = None,
    skip_empty: bool = True,
    delimiter: Operand | None = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """A row of tokens for each string, cut at any byte of `sep`: a space by default; between all bytes if empty."""
    sep = shapes.either_keyword("sep", sep, "delimiter", delimiter)
    return _split("StringSplit", source, " " if sep is None else sep, result_type, name, skip_empty=skip_empty)


def split(
    input: Operand | None = None,
    sep: Operand | None = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Operand | None = None,
    name: str | None = None,
) -> Any:
    """A row of tokens for each string, cut as Python's `str.split` cuts."""
    source = shapes.either_keyword("input", input, "source", source)
    return _split("StringSplitV2", source, "" if sep is None else sep, result_type, name, maxsplit=maxsplit)


@dispatching
def substr(input: Operand, pos: Operand, len: Operand, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """At most `len` units of each string from `pos` on, which may count from the end."""
    return apply_op("Substr", input, pos, len, unit=unit, name=name)


@dispatching
def length(input: Operand, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """The length of each string, in bytes or with unit "UTF8_CHAR" in characters."""
    return apply_op("StringLength", input, unit=unit, name=name)


@dispatching
def strip(input: Operand, name: str | None = None) -> Tensor:
    """Each string without white space at its ends."""
    return apply_op("StringStrip", input, name=name)


@dispatching
def lower(input: Operand, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case: its ASCII letters, or with encoding "utf-8" all."""
    return apply_op("StringLower", input, encoding=encoding, name=name)


@dispatching
def upper(input: Operand, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case: its ASCII letters, or with encoding "utf-8" all."""
    return apply_op("StringUpper", input, encoding=encoding, name=name)


@dispatching
def regex_replace(
    input: Operand, pattern: Operand, rewrite: Operand, replace_global: bool = True, name: str | None = None
) -> Tensor:
    r"""Each string with every match, or the first, replaced. In `rewrite`, \0 to \9 stand for groups."""
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        return apply_op(
            "StaticRegexReplace", input, pattern=pattern, rewrite=rewrite, replace_global=replace_global, name=name
        )
    return apply_op("RegexReplace", input, pattern, rewrite, replace_global=replace_global, name=name)


@dispatching
def regex_full_match(input: Operand, pattern: Operand, name: str | None = None) -> Tensor:
    """Whether the whole of each string matches."""
    if isinstance(pattern, str | bytes):
        return apply_op("StaticRegexFullMatch", input, pattern=pattern, name=name)
    return apply_op("RegexFullMatch", input, pattern, name=name)


@dispatching
def encode_base64(input: Operand, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in web-safe base64."""
    return apply_op("EncodeBase64", input, pad=pad, name=name)


@dispatching
def decode_base64(input: Operand, name: str | None = None) -> Tensor:
    """The bytes of each string of web-safe base64, padded or not."""
    return apply_op("DecodeBase64", input, name=name)


@dispatching
def string_to_hash_bucket_fast(input: Operand, num_buckets: int, name: str | None = None) -> Tensor:
    """A bucket for each string, the same one as in TF."""
    return apply_op("StringToHashBucketFast", input, num_buckets=num_buckets, name=name)


@dispatching
def string_to_hash_bucket(
    string_tensor: Operand | None = None,
    num_buckets: int | None = None,
    name: str | None = None,
    input: Operand | None = None,
) -> Tensor:
    """A bucket for each string, by TF's oldest hash."""
    source = shapes.either_keyword("input", input, "string_tensor", string_tensor)
    return apply_op("StringToHashBucket", source, num_buckets=num_buckets, name=name)


@dispatching
def string_to_hash_bucket_strong(
    input: Operand, num_buckets: int, key: Sequence[int], name: str | None = None
) -> Tensor:
    """A bucket for each string, by SipHash under a `key` of two integers."""
    return apply_op("StringToHashBucketStrong", input, num_buckets=num_buckets, key=key, name=name)


def fingerprint(data: Operand, method: Operand = "farmhash64", name: str | None = None) -> Tensor:
    """Eight bytes for each element of `data` along its first axis, which are the same on every machine."""
    return apply_op("Fingerprint", data, method, name=name)


def unsorted_segment_join(
    inputs: Operand, segment_ids: Operand, num_segments: Operand, separator: str = "", name: str | None = None
) -> Tensor:
    """For each segment, the strings that have its id, joined in their order."""
    return apply_op("UnsortedSegmentJoin", inputs, segment_ids, num_segments, separator=separator, name=name)


def read_file(filename: Operand, name: str | None = None) -> Tensor:
    """The bytes of a file."""
    return apply_op("ReadFile", filename, name=name)


def write_file(filename: Operand, contents: Operand, name: str | None = None) -> Operation:
    """An op that writes a file, and makes its directory if need be."""
    return apply_op("WriteFile", filename, contents, name=name)
