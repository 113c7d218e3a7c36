"""A SparseTensor inside a pipeline is one opaque scalar. A batch of them is merged only when it is used."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.framework.dtypes import ANY, variant
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.inputs.datasets.chunks import boxed


@dataclass(frozen=True, slots=True)
class _Sparse:
    indices: np.ndarray
    values: np.ndarray
    dense_shape: np.ndarray


@host_kernel("SerializeSparse")
def _whole(xp: Namespace, *parts: np.ndarray) -> np.ndarray:
    return boxed(_Sparse(*(part.copy() for part in parts)))


@host_kernel("SerializeManySparse")
def _by_rows(xp: Namespace, indices: np.ndarray, values: np.ndarray, dense_shape: np.ndarray) -> np.ndarray:
    if indices.ndim != 2 or not indices.shape[1] or ((indices[:, 0] < 0) | (indices[:, 0] >= dense_shape[0])).any():
        raise ValueError(f"The indices do not fit a SparseTensor of shape {dense_shape.tolist()} that has rows.")
    order = np.argsort(indices[:, 0], kind="stable")
    indices = indices[order]
    values = values[order]
    shape = dense_shape[1:].copy()
    starts = np.searchsorted(indices[:, 0], np.arange(dense_shape[0] + 1)).tolist()
    spans = map(slice, starts, starts[1:])
    return np.array([_Sparse(indices[span, 1:], values[span], shape) for span in spans], object)


@host_kernel("DeserializeSparse")
def _merged(xp: Namespace, batch: np.ndarray, *, dtype: np.dtype) -> list[np.ndarray]:
    parts = batch.reshape(-1).tolist()
    if len({part.dense_shape.shape for part in parts}) != 1:
        raise ValueError("A batch of SparseTensors needs at least one, and all must have the same rank.")
    positions = np.indices(batch.shape, np.int64).reshape(batch.ndim, batch.size).T
    outer = np.repeat(positions, [len(part.values) for part in parts], axis=0)
    return [
        np.hstack([outer, np.concatenate([part.indices for part in parts])]),
        np.concatenate([part.values for part in parts], dtype=dtype),
        np.array([*batch.shape, *np.max([part.dense_shape for part in parts], axis=0)], np.int64),
    ]


_PARTS = "sparse_indices: int64, sparse_values: T, sparse_shape: int64"
_TO_VARIANT = {"T": ANY, "out_type": one_of({variant})}
define(
    "SerializeSparse", _PARTS, "serialized_sparse: out_type", _TO_VARIANT, shape=lambda op: [], grad=NOT_DIFFERENTIABLE
)
define(
    "SerializeManySparse",
    _PARTS,
    "serialized_sparse: out_type",
    _TO_VARIANT,
    shape=lambda op: [None],
    grad=NOT_DIFFERENTIABLE,
)
define(
    "DeserializeSparse",
    "serialized_sparse: Tserialized",
    "sparse_indices: int64, sparse_values: dtype, sparse_shape: int64",
    {"dtype": ANY, "Tserialized": one_of({variant})},
    shape=lambda op: [[None, None], [None], [None]],
    grad=NOT_DIFFERENTIABLE,
)
