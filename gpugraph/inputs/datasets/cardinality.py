"""How many elements a dataset has, as far as that is known without running it."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.resources import resolved
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.inputs.datasets.definitions import Definition

INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

_ONE_FOR_ONE = """
    BytesProducedStats Cache IgnoreErrors LatencyStats Map MaxIntraOpParallelism Model NonSerializable Optimize
    ParallelMap ParseExample Prefetch PrivateThreadPool Scan SetStatsAggregator Shuffle
""".split()  # noqa: SIM905


def _windows(source: Definition, span: int, shift: int, drop_remainder: bool) -> int:
    count = _size(source)
    return count if count < 0 else len(range(0, count - (span - 1) * drop_remainder, shift))


def _from_position(source: Definition, first: int, step: int) -> int:
    count = _size(source)
    return count if count < 0 else len(range(first, count, step))


def _repeated(source: Definition, times: int) -> int:
    count = _size(source)
    if not (count and times):
        return 0
    if times < 0:
        return INFINITE_CARDINALITY
    return count if count < 0 else count * times


def _size(dataset: Definition) -> int:
    if dataset.members is not None:
        return len(dataset.members)
    if dataset.recipe is None:
        return UNKNOWN_CARDINALITY
    call: list[Any] = [dataset.recipe.op_type.removesuffix("V2").removesuffix("Dataset"), *dataset.recipe.arguments()]
    match call:
        case [kind, source, *_] if kind in _ONE_FOR_ONE:
            return _size(source)
        case ["Tensor", _]:
            return 1
        case ["TensorSlice", components]:
            return len(components[0])
        case ["SparseTensorSlice", _, _, shape]:
            return shape[0]
        case ["Range", start, stop, step]:
            return max(-((start - stop) // step), 0)
        case ["Random", *_]:
            return INFINITE_CARDINALITY
        case ["Batch", source, size, *drop] | ["PaddedBatch", source, size, _, _, *drop]:
            return _windows(source, size, size, any(drop))
        case ["MapAndBatch", source, _, size, _, drop_remainder]:
            return _windows(source, size, size, drop_remainder)
        case ["DenseToSparseBatch", source, size, _]:
            return _windows(source, size, size, False)
        case ["Window" | "SlidingWindow", source, size, shift, stride, *drop]:
            return _windows(source, (size - 1) * stride + 1, shift, all(drop))
        case ["Repeat", source, times] | ["ShuffleAndRepeat", source, _, _, _, times]:
            return _repeated(source, times)
        case ["Take", source, limit]:
            count = _size(source)
            if limit < 0 or count == UNKNOWN_CARDINALITY:
                return count
            return limit if count == INFINITE_CARDINALITY else min(count, limit)
        case ["Skip", source, first]:
            return _from_position(source, first, 1) if first >= 0 else 0
        case ["Shard", source, step, first]:
            return _from_position(source, first, step)
        case ["Concatenate", *sources]:
            counts = list(map(_size, sources))
            return max((each for each in counts if each < 0), default=sum(counts))
        case ["Zip", sources]:
            counts = [_size(each.item()) for each in sources]
            return min((each for each in counts if each != INFINITE_CARDINALITY), default=INFINITE_CARDINALITY)
    return UNKNOWN_CARDINALITY


_TYPES = ("DatasetCardinality", "ExperimentalDatasetCardinality")
for _type in _TYPES:
    define(_type, "input_dataset: variant", "cardinality: int64", shape=scalar_shape, grad=NOT_DIFFERENTIABLE)


@host_kernel(*_TYPES)
def _cardinality(xp: Namespace, dataset: np.ndarray) -> np.ndarray:
    return np.array(_size(resolved(dataset, Definition)), np.int64)
