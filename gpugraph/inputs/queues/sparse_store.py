"""Lets SparseTensors pass through a queue: they wait in a store of the Session, and the queue carries their numbers."""

from __future__ import annotations

import itertools

import numpy as np

from gpugraph.devices import Namespace, Need, Resources, host_kernel
from gpugraph.framework.dtypes import ANY
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.inputs.handles import SHARING, define_method

Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]  # indices, values, dense shape

_numbers = itertools.count()


_NEEDS = (Need.RESOURCES, Need.NODE)


class _Store(dict[int, Sparse]):
    """The SparseTensors that are on their way through a queue, by number."""

    def add(self, indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> int:
        number = next(_numbers)
        self[number] = indices.copy(), values.copy(), shape.copy()
        return number


def _check(indices: np.ndarray, values: np.ndarray, shape: np.ndarray) -> None:
    if values.ndim != 1 or shape.ndim != 1 or indices.shape != (len(values), len(shape)):
        shapes = [list(each.shape) for each in (indices, values, shape)]
        raise ValueError(f"The shapes of a SparseTensor's indices, values and dense_shape do not fit: {shapes}")


@host_kernel("AddSparseToTensorsMap", needs=_NEEDS)
def _add(
    xp: Namespace,
    indices: np.ndarray,
    values: np.ndarray,
    shape: np.ndarray,
    *,
    resources: Resources,
    node: str,
    container: str,
    shared_name: str,
) -> np.ndarray:
    _check(indices, values, shape)
    store = resources.shared.find_or_make(_Store, _Store, shared_name or node, container)
    return np.array(store.add(indices, values, shape), np.int64)


@host_kernel("AddManySparseToTensorsMap", needs=_NEEDS)
def _add_many(
    xp: Namespace,
    indices: np.ndarray,
    values: np.ndarray,
    shape: np.ndarray,
    *,
    resources: Resources,
    node: str,
    container: str,
    shared_name: str,
) -> np.ndarray:
    _check(indices, values, shape)
    if len(shape) < 2:
        raise ValueError(
            f"A batch of SparseTensors needs a batch axis and at least one more, but the rank is {len(shape)}"
        )
    rows = indices[:, 0]
    if ((rows < 0) | (rows >= shape[0])).any():
        raise ValueError(f"The SparseTensor has an index outside its {shape[0]} rows")
    order = np.argsort(rows, kind="stable")
    bounds = np.searchsorted(rows[order], np.arange(shape[0] + 1))
    members = (order[start:end] for start, end in itertools.pairwise(bounds))
    store = resources.shared.find_or_make(_Store, _Store, shared_name or node, container)
    return np.array([store.add(indices[each, 1:], values[each], shape[1:]) for each in members], np.int64)


@host_kernel("TakeManySparseFromTensorsMap", needs=_NEEDS)
def _take_many(
    xp: Namespace,
    numbers: np.ndarray,
    *,
    resources: Resources,
    node: str,
    container: str,
    shared_name: str,
    dtype: np.dtype,
) -> list[np.ndarray]:
    if numbers.ndim != 1 or not numbers.size:
        raise ValueError(f"sparse_handles must be a vector that is not empty, but has shape {list(numbers.shape)}")
    store = resources.shared.find_or_make(_Store, _Store, shared_name or node, container)
    try:
        indices, values, shapes = zip(*(store.pop(number) for number in numbers.tolist()), strict=True)
    except KeyError as error:
        raise ValueError(f"Unable to find SparseTensor: {error} in map: {shared_name}") from None
    if len({len(shape) for shape in shapes}) > 1:
        raise ValueError("Inconsistent rank across SparseTensors")
    rows = np.repeat(np.arange(len(numbers), dtype=np.int64), [len(each) for each in values])
    return [
        np.column_stack([rows, np.concatenate(indices)]),
        np.concatenate(values, dtype=dtype, casting="no"),
        np.array([len(numbers), *np.max(shapes, axis=0)], np.int64),
    ]


_SPARSE = "sparse_indices: int64, sparse_values: {}, sparse_shape: int64"
_ATTRS = {"T": ANY, **SHARING}
define_method("AddSparseToTensorsMap", _SPARSE.format("T"), "sparse_handle: int64", _ATTRS, scalar_shape)
define_method("AddManySparseToTensorsMap", _SPARSE.format("T"), "sparse_handles: int64", _ATTRS, lambda op: [None])
define_method(
    "TakeManySparseFromTensorsMap",
    "sparse_handles: int64",
    _SPARSE.format("dtype"),
    {"dtype": ANY, **SHARING},
    lambda op: [[None, None], [None], [None]],
)
