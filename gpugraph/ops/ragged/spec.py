"""The spec of a ragged tensor, and the variant that one travels as in a dataset."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.ragged import check_splits
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import ANY, INDICES, DType, as_dtype, float32, int64
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.specs import TensorSpec
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.ops.ragged.tensor import RaggedOrDense, RaggedTensor, from_parts, is_ragged

Parts = tuple[np.ndarray, ...]  # the nested row splits, and then the flat values


def _row(parts: Sequence[np.ndarray], start: int, end: int) -> Parts:
    """Some consecutive rows of a ragged tensor."""
    inner = []
    for splits in parts[:-1]:
        inner.append(splits[start : end + 1] - splits[start])
        start, end = splits[start], splits[end]
    return *inner, parts[-1][start:end].copy()


@host_kernel("RaggedTensorToVariant")
def _to_variant(xp: Namespace, *parts: np.ndarray, batched_input: bool) -> np.ndarray:
    for index, splits in enumerate(parts[:-1], 1):
        check_splits(splits, len(parts[index]) - (index < len(parts) - 1))
    if not batched_input:
        return np.fromiter([tuple(each.copy() for each in parts)], object, 1).reshape(())
    if len(parts) < 2:
        raise ValueError("A batch of ragged tensors needs at least one ragged dimension")
    return np.fromiter((_row(parts[1:], *span) for span in pairwise(parts[0].tolist())), object, len(parts[0]) - 1)


@host_kernel("RaggedTensorFromVariant")
def _from_variant(
    xp: Namespace,
    encoded: np.ndarray,
    *,
    input_ragged_rank: int,
    output_ragged_rank: int,
    Tvalues: np.dtype,
    Tsplits: np.dtype,
) -> list[np.ndarray]:
    rank = output_ragged_rank - encoded.ndim
    if rank < 0 or input_ragged_rank not in (-1, rank):
        raise ValueError(
            f"output_ragged_rank must be input_ragged_rank plus the {encoded.ndim} dimensions of the batch"
        )
    items: list[Parts] = encoded.reshape(-1).tolist()
    if not all(isinstance(each, tuple) and len(each) == rank + 1 and each[-1].dtype == Tvalues for each in items):
        raise ValueError(f"Each variant must hold a tensor of {Tvalues} with {rank} ragged dimensions")
    if len({each[-1].shape[1:] for each in items}) > 1:
        raise ValueError("The flat values of a batch of ragged tensors must have one shape, but for their first axis")
    lengths = [np.full(math.prod(encoded.shape[:axis]), encoded.shape[axis]) for axis in range(1, encoded.ndim)]
    if encoded.ndim:
        lengths.append(np.array([len(each[0]) - (rank > 0) for each in items], Tsplits))
    lengths += [
        np.concatenate([np.zeros(0, Tsplits), *(np.diff(each[level]) for each in items)]) for level in range(rank)
    ]
    values = np.concatenate([each[-1] for each in items]) if items else np.zeros(0, Tvalues)
    return [*(np.concatenate([[0], each]).cumsum(dtype=Tsplits) for each in lengths), values]


def _variant_shape(op: Operation) -> ShapeLike:
    return [op.inputs[0].shape.with_rank(1)[0] - 1] if op.attrs["batched_input"] else []


define(
    "RaggedTensorToVariant",
    "rt_nested_splits: RAGGED_RANK*Tsplits, rt_dense_values: Tvalues",
    "encoded_ragged: variant",
    {"Tvalues": ANY, "Tsplits": INDICES, "batched_input": bool},
    shape=_variant_shape,
    grad=NOT_DIFFERENTIABLE,
)
define(
    "RaggedTensorFromVariant",
    "encoded_ragged: variant",
    "output_nested_splits: output_ragged_rank*Tsplits, output_dense_values: Tvalues",
    {"input_ragged_rank": int, "Tvalues": ANY, "Tsplits": INDICES},
    shape=lambda op: [*[[None]] * op.attrs["output_ragged_rank"], None],
    grad=NOT_DIFFERENTIABLE,
)


class RaggedTensorSpec(TensorSpec):
    """The static shape, the dtypes and the number of ragged dimensions of a RaggedTensor."""

    value_type = RaggedTensor

    def __init__(
        self,
        shape: ShapeLike = None,
        dtype: DTypeLike = float32,
        ragged_rank: int | None = None,
        row_splits_dtype: DTypeLike = int64,
    ) -> None:
        super().__init__(shape, dtype)
        rank = self.shape.rank
        if ragged_rank is None:
            if rank is None:
                raise ValueError("Give ragged_rank, or a shape of known rank.")
            ragged_rank = rank - 1
        if not isinstance(ragged_rank, int):
            raise TypeError(f"ragged_rank must be an int, not {ragged_rank!r}.")
        if ragged_rank < 0 or (rank is not None and ragged_rank >= rank):
            raise ValueError(f"ragged_rank must be at least 0 and less than the rank, but is {ragged_rank}.")
        self._ragged_rank = ragged_rank
        self._row_splits_dtype = as_dtype(row_splits_dtype)

    @classmethod
    def from_value(cls, value: Any) -> Self:
        """The spec of a RaggedTensor or a RaggedTensorValue."""
        return cls(value.shape, value.dtype, value.ragged_rank, value.row_splits.dtype)

    def is_compatible_with(self, spec_or_value: object) -> bool:
        """Whether some value could be described by both."""
        other = self.from_value(spec_or_value) if is_ragged(spec_or_value) else spec_or_value
        return (
            isinstance(other, RaggedTensorSpec)
            and self._serialize()[1:] == other._serialize()[1:]
            and self.shape.is_compatible_with(other.shape)
        )

    def __repr__(self) -> str:
        return f"RaggedTensorSpec{self._serialize()!r}"

    def _serialize(self) -> tuple[TensorShape, DType, int, DType]:
        return self.shape, self.dtype, self._ragged_rank, self._row_splits_dtype

    def _with_shape(self, shape: ShapeLike) -> TensorSpec:
        # Batching adds ragged dimensions in front, and unbatching takes them away.
        shape = as_shape(shape)
        added = len(shape) - len(self.shape) if shape and self.shape else 0
        return type(self)(shape, self.dtype, self._ragged_rank + added, self._row_splits_dtype)

    def _to_tensor(self, value: Any) -> Tensor:
        parts = getattr(value, "nested_row_splits", ()), getattr(value, "flat_values", value)
        return make_tensor("RaggedTensorToVariant", *parts, batched_input=False, Tsplits=self._row_splits_dtype)

    def _from_tensor(self, tensor: Tensor) -> RaggedOrDense:
        rank = self._ragged_rank
        types: dict[str, Any] = {"Tvalues": self.dtype, "Tsplits": self._row_splits_dtype}
        *splits, values = apply_op(
            "RaggedTensorFromVariant", tensor, input_ragged_rank=-1, output_ragged_rank=rank, **types
        )
        values.set_shape(TensorShape([None]).concatenate(self.shape[rank + 1 :]))
        if splits:
            splits[0].set_shape([self.shape[0] + 1])
        return from_parts(values, splits)
