"""Values and inputs of which each replica of a strategy has its own."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol

from gpugraph.framework import nest
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.core import group
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import shape
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.math.reductions import reduce_mean, reduce_sum


class ReduceOp(enum.Enum):
    """How the replicas' values are combined."""

    SUM = "SUM"
    MEAN = "MEAN"


class PerReplica:
    """One value for each replica, in `values`."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = tuple(values)

    def _as_graph_element(self) -> NoReturn:
        raise TypeError("Each replica has its own value. Use the strategy's reduce or experimental_local_results.")

    def __repr__(self) -> str:
        return f"PerReplica{self.values}"


def merged(results: Sequence[Any]) -> Any:
    """One nest for the replicas' nests. Ops are grouped, and whatever else differs becomes a PerReplica."""

    def merge(*values: Any) -> Any:
        if all(each is values[0] for each in values):
            return values[0]
        return group(*values) if all(isinstance(each, Operation) for each in values) else PerReplica(values)

    return nest.map_structure(merge, *results)


def own_part(values: Any, index: int) -> Any:
    """A nest as one replica sees it."""
    return nest.map_structure(lambda each: each.values[index] if isinstance(each, PerReplica) else each, values)


def reduced(reduce_op: ReduceOp | str, values: Sequence[Operand], axis: int | None) -> Tensor:
    """The sum or mean of the replicas' values, and also along `axis`, where their sizes may differ."""
    is_sum = ReduceOp(reduce_op.upper() if isinstance(reduce_op, str) else reduce_op) is ReduceOp.SUM
    tensors = [convert_to_tensor(each) for each in values]
    if axis is not None:
        return (reduce_sum if is_sum else reduce_mean)(concat(tensors, axis), axis)
    return add_n(tensors) if is_sum else add_n(tensors) / len(tensors)


class _Iterator(Protocol):
    @property
    def initializer(self) -> Operation: ...

    def get_next(self, name: str | None = None) -> Any: ...


class Dataset(Protocol):
    """A `tf.data.Dataset`."""

    def make_initializable_iterator(self) -> _Iterator: ...

    def make_one_shot_iterator(self) -> _Iterator: ...


class DistributedIterator:
    """Gives each replica a part of one batch if it `splits`, and else a whole batch of its own."""

    def __init__(self, iterator: _Iterator, replica_count: int, splits: bool) -> None:
        self._iterator = iterator
        self._count = replica_count
        self._splits = splits and replica_count > 1

    @property
    def initializer(self) -> Operation:
        """The op that starts the input."""
        return self._iterator.initializer

    def initialize(self) -> Operation:
        """The older form of `initializer`."""
        return self.initializer

    def get_next(self, name: str | None = None) -> Any:
        """The input of one step, for `experimental_run_v2`."""
        if not self._splits:
            return merged([self._iterator.get_next(name) for _ in range(self._count)])
        batch = self._iterator.get_next(name)
        with name_scope("split_batch"):
            return nest.map_structure(self._parts, batch)

    def _parts(self, batch: Tensor | SparseTensor) -> PerReplica:
        """Consecutive rows. If they do not come out even, the last replicas get fewer."""
        if not isinstance(batch, Tensor) or batch.shape.rank == 0:
            raise ValueError(
                f"Only batches of dense tensors can be split among replicas, unlike {batch!r}. "
                "Batch the dataset, or give each replica its own batches with make_input_fn_iterator."
            )
        known = batch.shape[0].value
        size = ((shape(batch)[0] if known is None else known) + (self._count - 1)) // self._count
        return PerReplica([batch[index * size : (index + 1) * size] for index in range(self._count)])


class DistributedDataset:
    """A dataset whose batches are split among the replicas."""

    def __init__(self, dataset: Dataset, replica_count: int) -> None:
        self._dataset = dataset
        self._count = replica_count

    def make_initializable_iterator(self) -> DistributedIterator:
        """An iterator that starts when its `initializer` is run."""
        return DistributedIterator(self._dataset.make_initializable_iterator(), self._count, splits=True)

    def make_one_shot_iterator(self) -> DistributedIterator:
        """An iterator that starts by itself."""
        return DistributedIterator(self._dataset.make_one_shot_iterator(), self._count, splits=True)
