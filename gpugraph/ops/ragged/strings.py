"""The string ops whose results are ragged: tokens, n-grams and Unicode characters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dispatch import dispatching
from gpugraph.framework.dtypes import int32, string
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank, unchanged_shape
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike
from gpugraph.ops import strings
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.ragged.definitions import SPLITS_DTYPE
from gpugraph.ops.ragged.overrides import override_unary
from gpugraph.ops.ragged.tensor import (
    RaggedOperand,
    RaggedOrDense,
    RaggedTensor,
    convert_to_tensor_or_ragged_tensor,
    from_parts,
)

_REPLACEMENT = 0xFFFD


def _decoded_shapes(op: Operation) -> list[ShapeLike]:
    count = op.inputs[0].shape.num_elements()
    return [[None if count is None else count + 1], *[[None]] * (len(op.outputs) - 1)]


def _encoded_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[0], 1)
    return [op.inputs[1].shape.with_rank(1)[0] - 1]


_ERRORS = {"errors": one_of(("strict", "replace", "ignore"), "replace"), "replacement_char": _REPLACEMENT}
_DECODING = {"input_encoding": str, **_ERRORS, "replace_control_characters": False}
_ENCODING = {"output_encoding": one_of(("UTF-8", "UTF-16-BE", "UTF-32-BE"))}
for _type, _offsets in (("UnicodeDecode", ""), ("UnicodeDecodeWithOffsets", "char_to_byte_starts: int64")):
    define(
        _type,
        "input: string",
        f"row_splits: Tsplits, char_values: int32, {_offsets}",
        {**_DECODING, "Tsplits": SPLITS_DTYPE},
        shape=_decoded_shapes,
        grad=NOT_DIFFERENTIABLE,
    )
define(
    "UnicodeEncode",
    "input_values: int32, input_splits: Tsplits",
    "output: string",
    {**_ENCODING, **_ERRORS, "Tsplits": SPLITS_DTYPE},
    shape=_encoded_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "UnicodeTranscode",
    "input: string",
    "output: string",
    {"input_encoding": str, **_ENCODING, **_DECODING},
    shape=unchanged_shape,
    grad=NOT_DIFFERENTIABLE,
)
define("UnicodeScript", "input: int32", "output: int32", shape=unchanged_shape, grad=NOT_DIFFERENTIABLE)
define(
    "StringNGrams",
    "data: string, data_splits: Tsplits",
    "ngrams: string, ngrams_splits: Tsplits",
    {"separator": str, "ngram_widths": list[int], "left_pad": str, "right_pad": str, "pad_width": int}
    | {"preserve_short_sequences": bool, "Tsplits": SPLITS_DTYPE},
    shape=lambda op: [[None], sizes_of_rank(op.inputs[1], 1)],
    grad=NOT_DIFFERENTIABLE,
)


def _per_string(x: RaggedOrDense, rows_of: Callable[[Tensor], Sequence[RaggedTensor]]) -> list[RaggedOrDense]:
    """Extend a function that gives rows for a vector of strings to strings of any shape."""
    if x.shape.rank is None:
        raise ValueError("The rank of the strings must be known while the graph is built.")
    if isinstance(x, Tensor):
        if x.shape.rank == 0:
            return [each.values for each in rows_of(x[None])]
        if x.shape.rank == 1:
            return list(rows_of(x))
        x = RaggedTensor.from_tensor(x)
    return [x.with_values(each) for each in _per_string(x.values, rows_of)]


def ragged_tokens(source: Any, split: Callable[[Tensor], SparseTensor]) -> RaggedOrDense:
    """The tokens that `split` finds in a vector of strings, for strings of any shape and along a ragged axis."""

    def rows_of(lines: Tensor) -> list[RaggedTensor]:
        tokens = split(lines)
        count = shapes.size(lines, out_type=tokens.indices.dtype)
        return [RaggedTensor.from_value_rowids(tokens.values, tokens.indices[:, 0], count, validate=False)]

    return _per_string(convert_to_tensor_or_ragged_tensor(source, string), rows_of)[0]


def string_split_v2(
    input: RaggedOperand, sep: Operand | None = None, maxsplit: int = -1, name: str | None = None
) -> RaggedOrDense:
    """`tf.strings.split` with a ragged result."""
    return strings.split(input, sep, maxsplit, "RaggedTensor", name=name)  # type: ignore[arg-type]


def bytes_split(input: RaggedOperand, name: str | None = None) -> RaggedOrDense:
    """The bytes of each string, along a new ragged axis."""
    with name_scope(name, "StringsByteSplit", [input]):
        return ragged_tokens(input, lambda lines: SparseTensor(*apply_op("StringSplit", lines, "", skip_empty=False)))


def _decoded(op_type: str, input: RaggedOperand, **attrs: Any) -> list[RaggedOrDense]:
    def rows_of(lines: Tensor) -> list[RaggedTensor]:
        splits, *results = apply_op(op_type, lines, **attrs)
        return [from_parts(each, [splits]) for each in results]

    return _per_string(convert_to_tensor_or_ragged_tensor(input, name="input"), rows_of)


def _options(encoding: str, errors: str, replacement_char: int, replace_controls: bool = False) -> dict[str, str | int]:
    return dict(zip(_DECODING, (encoding, errors, replacement_char, replace_controls), strict=True))


def unicode_decode(
    input: RaggedOperand,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> RaggedOrDense:
    """The code points of each string, along a new ragged axis. `errors` is "replace", "ignore" or "strict"."""
    options = _options(input_encoding, errors, replacement_char, replace_control_characters)
    with name_scope(name, "UnicodeDecode", [input]):
        return _decoded("UnicodeDecode", input, **options)[0]


def unicode_decode_with_offsets(
    input: RaggedOperand,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[RaggedOrDense, ...]:
    """`unicode_decode`, and the byte at which each character starts."""
    options = _options(input_encoding, errors, replacement_char, replace_control_characters)
    with name_scope(name, "UnicodeDecodeWithOffsets", [input]):
        return tuple(_decoded("UnicodeDecodeWithOffsets", input, **options))


def _encoded(codes: RaggedOrDense, **attrs: Any) -> RaggedOrDense:
    if not codes.shape.rank:
        raise ValueError("The code points need a rank of at least 1, which must be known while the graph is built.")
    if isinstance(codes, RaggedTensor):
        if codes.shape.rank > 2:
            return codes.with_values(_encoded(codes.values, **attrs))
        return make_tensor("UnicodeEncode", codes.values, codes.row_splits, **attrs)
    sizes = shapes.shape(codes)
    splits = filling.range_(make_tensor("Prod", sizes[:-1], 0) + 1) * sizes[-1]
    return shapes.reshape(make_tensor("UnicodeEncode", shapes.reshape(codes, [-1]), splits, **attrs), sizes[:-1])


def unicode_encode(
    input: RaggedOperand,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> RaggedOrDense:
    """The code points along the last axis as one string, in "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    with name_scope(name, "UnicodeEncode", [input]):
        codes = convert_to_tensor_or_ragged_tensor(input, preferred_dtype=int32)
        return _encoded(codes, output_encoding=output_encoding, errors=errors, replacement_char=replacement_char)


def _characters(codes: Any, encoding: str, errors: str, replacement_char: int) -> RaggedOrDense:
    return unicode_encode(shapes.expand_dims(codes, -1), encoding, errors, replacement_char)


def unicode_split(
    input: RaggedOperand,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> RaggedOrDense:
    """The characters of each string, along a new ragged axis."""
    options = input_encoding, errors, replacement_char
    with name_scope(name, "UnicodeSplit", [input]):
        return _characters(unicode_decode(input, *options), *options)


def unicode_split_with_offsets(
    input: RaggedOperand,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> tuple[RaggedOrDense, RaggedOrDense]:
    """`unicode_split`, and the byte at which each character starts."""
    options = input_encoding, errors, replacement_char
    with name_scope(name, "UnicodeSplitWithOffsets", [input]):
        codes, offsets = unicode_decode_with_offsets(input, *options)
        return _characters(codes, *options), offsets


def unicode_transcode(
    input: Operand,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """Each string in another encoding: "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    options = _options(input_encoding, errors, replacement_char, replace_control_characters)
    return apply_op("UnicodeTranscode", input, output_encoding=output_encoding, name=name, **options)


@dispatching
def unicode_script(input: Operand, name: str | None = None) -> Tensor:
    """ICU's number for the script of each code point, or -1 for what is none."""
    return make_tensor("UnicodeScript", input, name=name)


override_unary(unicode_script)


def _ngrams(tokens: RaggedTensor, **attrs: Any) -> RaggedTensor:
    if isinstance(tokens.values, RaggedTensor):
        return tokens.with_values(_ngrams(tokens.values, **attrs))
    if (tokens.values.shape.rank or 1) > 1:
        return tokens.with_values(_ngrams(RaggedTensor.from_tensor(tokens.values), **attrs))
    values, splits = apply_op("StringNGrams", tokens.values, tokens.row_splits, **attrs)
    return from_parts(values, [splits])


def ngrams(
    data: RaggedOperand,
    ngram_width: int | Sequence[int],
    separator: str = " ",
    pad_values: str | tuple[str, str] | None = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> RaggedOrDense:
    """The n-grams of each width along the last axis, joined by `separator`. The result is dense if `data` is.

    With `pad_values`, one for both ends or a pair, rows are padded by `padding_width`, but at most by a width less 1.
    With `preserve_short_sequences`, a row that is too short for any n-gram gives itself.
    """
    widths = list(ngram_width) if isinstance(ngram_width, Sequence) else [ngram_width]
    if not all(isinstance(width, Integral) and width > 0 for width in widths):
        raise ValueError(f"Each ngram_width must be a positive int, not {ngram_width!r}.")
    pads = pad_values if isinstance(pad_values, list | tuple) else ["" if pad_values is None else pad_values] * 2
    if len(pads) != 2 or not all(isinstance(each, str | bytes) for each in pads):
        raise TypeError(f"pad_values must be a string, a pair of strings or None, not {pad_values!r}.")
    if padding_width is not None and (padding_width < 1 or pad_values is None):
        raise ValueError("padding_width must be at least 1, and needs pad_values.")
    attrs: dict[str, Any] = {"separator": separator, "ngram_widths": widths, "left_pad": pads[0], "right_pad": pads[1]}
    attrs |= {"pad_width": 0 if pad_values is None else padding_width or -1}
    attrs |= {"preserve_short_sequences": preserve_short_sequences}
    with name_scope(name, "StringNGrams", [data]):
        tokens = convert_to_tensor_or_ragged_tensor(data, string, name="data")
        if isinstance(tokens, RaggedTensor):
            return _ngrams(tokens, **attrs)
        if not tokens.shape.rank:
            raise ValueError("The tokens need a rank of at least 1, which must be known while the graph is built.")
        return _ngrams(RaggedTensor.from_tensor(tokens[None]), **attrs).to_tensor()[0]
