"""What the ordinary builders and Python's operators do with ragged tensors."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

from gpugraph.framework import dispatch
from gpugraph.ops import strings
from gpugraph.ops.array import core, filling, gathering, joining, partitions, selecting, shapes
from gpugraph.ops.math import (
    arithmetic,
    bitwise,
    casts,
    clipping,
    comparisons,
    complex_numbers,
    elementary,
    reductions,
    segments,
    special,
)
from gpugraph.ops.nn import activations
from gpugraph.ops.ragged import reductions as ragged_reductions
from gpugraph.ops.ragged import selecting as ragged_selecting
from gpugraph.ops.ragged import shaping
from gpugraph.ops.ragged.alignment import elementwise, map_flat_values
from gpugraph.ops.ragged.tensor import RAGGED_OPERATORS, RaggedOrDense, is_ragged

Builder = Callable[..., Any]

# These take each element by itself. Their other arguments apply to all the flat values.
_UNARY: dict[ModuleType, str] = {
    activations: "log_sigmoid",
    arithmetic: "abs add_n ceil floor negative reciprocal rint round sign square",
    bitwise: "invert",
    casts: "cast saturate_cast",
    clipping: "clip_by_value",
    comparisons: "is_finite is_inf is_nan logical_not",
    complex_numbers: "angle conj imag real",
    core: "identity",
    elementary: "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p rsqrt sin sigmoid sinh sqrt tan tanh",
    filling: "ones_like zeros_like",
    special: "digamma erf erfc lgamma",
    strings: """
        as_string decode_base64 encode_base64 length lower regex_full_match regex_replace string_join
        string_to_hash_bucket string_to_hash_bucket_fast string_to_hash_bucket_strong string_to_number strip substr
        upper""",
}
# The first two arguments of these broadcast.
_BINARY: dict[ModuleType, str] = {
    arithmetic: """
        add div_no_nan divide floordiv floormod maximum minimum multiply pow realdiv squared_difference subtract truediv
        truncatediv truncatemod""",
    bitwise: "bitwise_and bitwise_or bitwise_xor left_shift right_shift",
    comparisons: "equal greater greater_equal less less_equal logical_and logical_or logical_xor not_equal",
    complex_numbers: "complex",
    elementary: "atan2",
}


def _has_ragged(argument: object) -> bool:
    return is_ragged(argument) or (isinstance(argument, list | tuple) and any(map(is_ragged, argument)))


def override(builder: Builder, replacement: Builder) -> None:
    """Make a dispatching builder call `replacement` if an argument is ragged, or is a list with something ragged."""
    dispatch.override(builder, _has_ragged, replacement)


def override_unary(builder: Builder) -> None:
    """Make a dispatching builder that takes each element by itself work on flat values."""
    override(builder, partial(map_flat_values, builder))


def _broadcasting(builder: Builder, *args: Any, **kwargs: Any) -> RaggedOrDense:
    x, y, *options = inspect.signature(builder).bind(*args, **kwargs).args
    return elementwise(lambda a, b: builder(a, b, *options), x, y)


for _module, _names in _UNARY.items():
    for _name in _names.split():
        override_unary(getattr(_module, _name))
for _module, _names in _BINARY.items():
    for _name in _names.split():
        override(getattr(_module, _name), partial(_broadcasting, getattr(_module, _name)))
for _name in ("sum", "prod", "min", "max", "mean", "all", "any"):
    override(getattr(reductions, f"reduce_{_name}"), getattr(ragged_reductions, f"reduce_{_name}"))
for _name in ("sum", "prod", "min", "max", "mean", "sqrt_n"):
    override(getattr(segments, f"unsorted_segment_{_name}"), getattr(ragged_reductions, f"segment_{_name}"))
override(strings.reduce_join, ragged_reductions.reduce_join)
override(filling.one_hot, shaping.one_hot)
override(filling.tile, shaping.tile)
override(joining.concat, shaping.concat)
override(joining.stack, shaping.stack)
override(shapes.expand_dims, shaping.expand_dims)
override(shapes.rank, shaping.rank)
override(shapes.size, shaping.size)
override(shapes.squeeze, shaping.squeeze)
override(gathering.batch_gather, ragged_selecting.batch_gather)
override(gathering.gather, ragged_selecting.gather)
override(gathering.gather_nd, ragged_selecting.gather_nd)
override(partitions.dynamic_partition, ragged_selecting.dynamic_partition)
override(selecting.where, ragged_selecting.where)

_BINARY_OPERATORS: dict[str, Builder] = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "div": arithmetic.div,
    "truediv": arithmetic.truediv,
    "floordiv": arithmetic.floordiv,
    "mod": arithmetic.floormod,
    "pow": arithmetic.pow,
    "and": comparisons.logical_and,
    "or": comparisons.logical_or,
    "xor": comparisons.logical_xor,
    "lt": comparisons.less,
    "le": comparisons.less_equal,
    "gt": comparisons.greater,
    "ge": comparisons.greater_equal,
}
RAGGED_OPERATORS.update({name: partial(elementwise, builder) for name, builder in _BINARY_OPERATORS.items()})
RAGGED_OPERATORS.update(
    neg=arithmetic.negative, abs=arithmetic.abs, invert=comparisons.logical_not, getitem=ragged_selecting.getitem
)
