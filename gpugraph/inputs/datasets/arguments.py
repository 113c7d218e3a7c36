"""Turns the arguments of dataset methods into the tensors, and with the node names, that TF's have."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import constant, convert_to_tensor, first_tensor
from gpugraph.framework.dtypes import int64, string
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.static_values import constant_value, constant_value_as_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.structure import Spec
from gpugraph.inputs.file_patterns import matching_files
from gpugraph.ops import strings
from gpugraph.ops.array import core, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import comparisons
from gpugraph.ops.random.sampling import get_seed


def as_int64(**values: Operand) -> list[Tensor]:
    """Each value as an int64 tensor under its name."""
    return [convert_to_tensor(value, int64, name) for name, value in values.items()]


def as_drop_remainder(value: Operand) -> Tensor:
    """The bool tensor that says whether a last, smaller batch is dropped."""
    return convert_to_tensor(value, dtypes.bool, "drop_remainder")


def batched(spec: Spec, batch_size: Tensor, drop_remainder: Tensor) -> Spec:
    """The spec of batches. Their size is static only if a smaller one is dropped."""
    size = constant_value(batch_size) if constant_value(drop_remainder) else None
    return structure.batched(spec, None if size is None or size < 1 else int(size))


def seeds(op_seed: int | TensorLike | None) -> list[Tensor]:
    """The two seeds of a shuffle. Two zeros mean that it is unseeded."""
    first, second = get_seed(1 if isinstance(op_seed, TensorLike) else op_seed)
    if first is None:
        return as_int64(seed=0, seed2=0)
    seed = constant(first, int64, name="seed")
    with name_scope("seed2") as scope:
        seed2 = convert_to_tensor(op_seed if isinstance(op_seed, TensorLike) else second or 0, int64)
        both_zero = apply_op("LogicalAnd", comparisons.equal(seed, 0), comparisons.equal(seed2, 0))
        return [seed, apply_op("Select", both_zero, constant(dtypes.int32.max, int64), seed2, name=scope)]


def padding(spec: Spec, padded_shapes: Any, padding_values: Any) -> tuple[Spec, list[Tensor], list[Tensor]]:
    """The spec of padded elements, and for each component its padded shape and its padding value."""
    leaves = structure.flatten(spec)
    if any(type(leaf) is not structure.TensorSpec for leaf in leaves):
        raise TypeError("padded_batch takes dense tensors only.")
    sizes = [as_sizes(shape) for shape in structure.flatten_like(spec, padded_shapes)]
    padded = [leaf._with_shape(constant_value_as_shape(each)) for leaf, each in zip(leaves, sizes, strict=True)]
    for leaf, wider in zip(leaves, padded, strict=True):
        if leaf.shape.rank is not None and wider.shape.rank is not None:
            pairs = zip(leaf.shape.as_list(), wider.shape.as_list(), strict=False)
            if leaf.shape.rank != wider.shape.rank or any(None not in pair and pair[0] > pair[1] for pair in pairs):
                raise ValueError(
                    f"Elements of shape {leaf.shape} cannot be padded to {wider.shape}: the shapes are not compatible."
                )
    if padding_values is None:
        given = [b"" if leaf.dtype is string else np.zeros((), leaf.dtype.as_numpy_dtype) for leaf in leaves]
    else:
        given = structure.flatten_like(spec, padding_values)
    values = [convert_to_tensor(each, leaf.dtype, "padding_value") for leaf, each in zip(leaves, given, strict=True)]
    for value in values:
        value.shape.assert_has_rank(0)
    return structure.pack(spec, padded), sizes, values


def as_sizes(shape: Any) -> Tensor:
    """A shape as an int64 vector, with -1 for a size that is open."""
    if isinstance(shape, TensorLike) or (isinstance(shape, list | tuple) and first_tensor(shape) is not None):
        sizes = convert_to_tensor(shape, preferred_dtype=int64)
        sizes.shape.assert_has_rank(1)
        if sizes.dtype is not int64:
            raise TypeError(f"A shape that is a tensor must be of int64, not {sizes.dtype.name}.")
        return sizes
    if isinstance(shape, list | tuple | np.ndarray) and np.ndim(shape) != 1:
        raise ValueError(f"A shape must be a vector of sizes, not {shape!r}.")
    if isinstance(shape, list | tuple | np.ndarray):
        shape = [None if isinstance(size, int | np.integer) and size == -1 else size for size in shape]
    return constant([-1 if size is None else size for size in as_shape(shape).as_list()], int64)


@contextmanager
def matching_some(file_pattern: Operand) -> Iterator[Tensor]:
    """Yields, in the name scope of `list_files`, the names of the matching files. Finding none is an error."""
    with name_scope("list_files"):
        pattern = convert_to_tensor(file_pattern, string, "file_pattern")
        names = matching_files(pattern)
        found = comparisons.greater(shapes.shape(names)[0], 0, name="match_not_empty")
        message = apply_op(
            "Add", "No files matched pattern: ", strings.reduce_join(pattern, separator=", "), name="message"
        )
        with control_dependencies([assertions.Assert(found, [message], summarize=1, name="assert_not_empty")]):
            names = core.identity(names)
        yield names


def count_of(names: Tensor) -> Tensor:
    """The size of a buffer that holds all of `names`."""
    return apply_op("Maximum", shapes.shape(names, out_type=int64)[0], 1)
