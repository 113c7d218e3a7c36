"""Lets SparseTensors pass through a queue: they wait in a store of the Session, and the queue carries their numbers."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from gpugraph.framework.dtypes import ANY, array_dtype
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.inputs.handles import SHARING, define_method
from gpugraph.session.lifetime import Lifetime

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]  # indices, values, dense shape

_numbers = itertools.count()


def _store(op: Operation, lifetime: Lifetime) -> dict[int, Sparse]:
    return lifetime.shared.setdefault((op.attrs["container"], f"sparse:{op.attrs['shared_name'] or op.name}"), {})


def _check(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> None:
    if values.ndim != 1 or shape.ndim != 1 or indices.shape != (len(values), len(shape)):
        shapes = [list(each.shape) for each in (indices, values, shape)]
        raise ValueError(f"The shapes of a SparseTensor's indices, values and dense_shape do not fit: {shapes}")


def _add(op: Operation, lifetime: Lifetime, indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> np.ndarray:
    _check(indices, values, shape)
    number = next(_numbers)
    _store(op, lifetime)[number] = indices.copy(), values.copy(), shape.copy()
    return np.array(number, np.int64)


def _add_many(op: Operation, lifetime: Lifetime, indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> Any:
    _check(indices, values, shape)
    if len(shape) < 2:
        raise ValueError(f"Rank of input SparseTensor should be > 1, but saw rank: {len(shape)}")
    rows = indices[:, 0]
    if ((rows < 0) | (rows >= shape[0])).any():
        raise ValueError(f"The SparseTensor has an index outside its {shape[0]} rows")
    order = np.argsort(rows, kind="stable")
    bounds = np.searchsorted(rows[order], np.arange(shape[0] + 1))
    members = (order[start:end] for start, end in itertools.pairwise(bounds))
    return np.array([_add(op, lifetime, indices[each, 1:], values[each], shape[1:]) for each in members], np.int64)


def _take_many(op: Operation, lifetime: Lifetime, numbers: np.ndarray) -> list[np.ndarray]:
    if numbers.ndim != 1 or not numbers.size:
        raise ValueError(f"sparse_handles must be a vector that is not empty, but has shape {list(numbers.shape)}")
    store = _store(op, lifetime)
    try:
        indices, values, shapes = zip(*(store.pop(number) for number in numbers.tolist()), strict=True)
    except KeyError as error:
        raise ValueError(f"Unable to find SparseTensor: {error} in map: {op.attrs['shared_name']}") from None
    if len({len(shape) for shape in shapes}) > 1:
        raise ValueError("Inconsistent rank across SparseTensors")
    rows = np.repeat(np.arange(len(numbers), dtype=np.int64), [len(each) for each in values])
    return [
        np.column_stack([rows, np.concatenate(indices)]),
        np.concatenate(values, dtype=array_dtype(op.attrs["dtype"]), casting="no"),
        np.array([len(numbers), *np.max(shapes, axis=0)], np.int64),
    ]


_SPARSE = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"
_ATTRS = {"T": ANY, **SHARING}
define_method("AddSparseToTensorsMap", _SPARSE.format("T"), "sparse_handle: int64", _ATTRS, _add, scalar_shape)
define_method(
    "AddManySparseToTensorsMap", _SPARSE.format("T"), "sparse_handles: int64", _ATTRS, _add_many, lambda op: [None]
)
define_method(
    "TakeManySparseFromTensorsMap",
    "sparse_handles: int64",
    _SPARSE.format("dtype"),
    {"dtype": ANY, **SHARING},
    _take_many,
    lambda op: [[None, None], [None], [None]],
)
