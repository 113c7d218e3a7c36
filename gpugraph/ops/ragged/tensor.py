"""A tensor whose rows may differ in length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import INDICES, DType, as_dtype, int64
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, Index, Operand, ShapeLike
from gpugraph.ops.array import core, filling, joining, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.math import casts
from gpugraph.ops.ragged import definitions, partitions, trimming  # noqa: F401  (the first defines the ops)
from gpugraph.ops.ragged.partitions import as_partition, assert_ascending
from gpugraph.ops.ragged.values import RaggedTensorValue

if TYPE_CHECKING:
    from gpugraph.ops.ragged.spec import RaggedTensorSpec

RaggedOrDense: TypeAlias = "RaggedTensor | Tensor"
RaggedOperand: TypeAlias = "RaggedTensor | RaggedTensorValue | Operand"

# The builder behind each operator, by its name in the `operator` module. `overrides` fills this in.
RAGGED_OPERATORS: dict[str, Callable[..., Any]] = {}


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *others: RAGGED_OPERATORS[name](self, *others)


def _both_ways(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(name), lambda self, other: RAGGED_OPERATORS[name](other, self)


class RaggedTensor(CompositeValue):
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`. The values are a Tensor, or another RaggedTensor.

    Make one with a `from_` method. With `validate`, a run fails unless the partition fits the values.
    """

    __array_priority__ = 100  # so that `array * ragged` comes here
    _reflected_operators = RAGGED_OPERATORS  # and so does `tensor * ragged`

    def __init__(
        self,
        values: RaggedOrDense,
        row_splits: Tensor,
        cached_row_lengths: Tensor | None = None,
        cached_value_rowids: Tensor | None = None,
        cached_nrows: Tensor | None = None,
        internal: bool = False,
    ) -> None:
        if not internal:
            raise ValueError("Make a RaggedTensor with one of its factories, such as RaggedTensor.from_row_lengths.")
        if not (isinstance(values, RaggedTensor | Tensor) and isinstance(row_splits, Tensor)):
            raise TypeError("values must be a Tensor or a RaggedTensor, and row_splits a Tensor.")
        row_splits.shape.assert_has_rank(1)
        row_splits.set_shape([None])
        values.shape.with_rank_at_least(1)
        if isinstance(values, RaggedTensor) and values.row_splits.dtype != row_splits.dtype:
            values, row_splits = values.with_row_splits_dtype(int64), casts.cast(row_splits, int64)
            cached_row_lengths = cached_value_rowids = cached_nrows = None
        self._values = values
        self._row_splits = row_splits
        self._cached = cached_row_lengths, cached_value_rowids, cached_nrows

    @classmethod
    def _checked(cls, values: RaggedOrDense, splits: Tensor, validate: bool, role: str, *cached: Any) -> RaggedTensor:
        if splits.shape.num_elements() == 0:
            raise ValueError("row_splits may not be empty.")
        if validate:
            ends = joining.stack([splits[0], splits[-1]])
            wanted = joining.stack([constant(0, splits.dtype), row_count(values, splits.dtype)])
            covers = assertions.assert_equal(ends, wanted, message=f"{role} must cover the values exactly.")
            splits = core.with_dependencies(
                [covers, assert_ascending(splits, f"The row splits that {role} gives")], splits
            )
            cached = tuple(each if each is None else core.with_dependencies([splits], each) for each in cached)
        return cls(values, splits, *cached, internal=True)  # type: ignore[misc]

    @classmethod
    def from_row_splits(
        cls, values: RaggedOperand, row_splits: Operand, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows from where each one starts, followed by where the last one ends."""
        with name_scope(name, "RaggedFromRowSplits", [values, row_splits]):
            return cls._checked(_as_values(values), as_partition(row_splits, "row_splits"), validate, "row_splits")

    @classmethod
    def from_row_lengths(
        cls, values: RaggedOperand, row_lengths: Operand, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows from the length of each."""
        with name_scope(name, "RaggedFromRowLengths", [values, row_lengths]):
            values = _as_values(values)
            lengths = as_partition(row_lengths, "row_lengths")
            return cls._checked(values, partitions.splits_of_lengths(lengths), validate, "row_lengths", lengths)

    @classmethod
    def from_row_starts(
        cls, values: RaggedOperand, row_starts: Operand, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows from where each one starts."""
        with name_scope(name, "RaggedFromRowStarts", [values, row_starts]):
            values = _as_values(values)
            starts = as_partition(row_starts, "row_starts")
            splits = joining.concat([starts, [row_count(values, starts.dtype)]], 0)
            return cls._checked(values, splits, validate, "row_starts")

    @classmethod
    def from_row_limits(
        cls, values: RaggedOperand, row_limits: Operand, name: str | None = None, validate: bool = True
    ) -> RaggedTensor:
        """Rows from where each one ends."""
        with name_scope(name, "RaggedFromRowLimits", [values, row_limits]):
            values = _as_values(values)
            limits = as_partition(row_limits, "row_limits")
            splits = joining.concat([filling.zeros([1], limits.dtype), limits], 0)
            return cls._checked(values, splits, validate, "row_limits")

    @classmethod
    def from_value_rowids(
        cls,
        values: RaggedOperand,
        value_rowids: Operand,
        nrows: Operand | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedTensor:
        """Rows from the row of each value, in ascending order. `nrows` allows for empty rows at the end."""
        with name_scope(name, "RaggedFromValueRowIds", [values, value_rowids, nrows]):
            values = _as_values(values)
            ids = as_partition(value_rowids, "value_rowids")
            ids.shape.assert_is_compatible_with(values.shape[:1])
            count = partitions.largest(ids + 1) if nrows is None else convert_to_tensor(nrows, ids.dtype, "nrows")
            count.shape.assert_has_rank(0)
            known_ids, known_count = constant_value(ids), constant_value(count)
            if known_count is not None and known_count <= (-1 if known_ids is None else known_ids.max(initial=-1)):
                raise ValueError(f"nrows must be at least 0, and greater than every row id, but is {known_count}.")
            if validate:
                ids = core.with_dependencies([assert_ascending(ids, "value_rowids")], ids)
            lengths = partitions.lengths_of_ids(ids, count)
            splits = partitions.splits_of_lengths(lengths)
            if nrows is not None and known_count is not None:
                splits.set_shape([known_count + 1])
            return cls._checked(values, splits, validate, "value_rowids", lengths, ids, count)

    @classmethod
    def from_nested_row_splits(
        cls, flat_values: Operand, nested_row_splits: Sequence[Operand], name: str | None = None, validate: bool = True
    ) -> RaggedOrDense:
        """`from_row_splits` for each ragged dimension; the outermost is listed first."""
        with name_scope(name, "RaggedFromNestedRowSplits", [flat_values]):
            return _nested(cls.from_row_splits, flat_values, validate, nested_row_splits)

    @classmethod
    def from_nested_row_lengths(
        cls, flat_values: Operand, nested_row_lengths: Sequence[Operand], name: str | None = None, validate: bool = True
    ) -> RaggedOrDense:
        """`from_row_lengths` for each ragged dimension; the outermost is listed first."""
        with name_scope(name, "RaggedFromNestedRowlengths", [flat_values]):
            return _nested(cls.from_row_lengths, flat_values, validate, nested_row_lengths)

    @classmethod
    def from_nested_value_rowids(
        cls,
        flat_values: Operand,
        nested_value_rowids: Sequence[Operand],
        nested_nrows: Sequence[Operand] | None = None,
        name: str | None = None,
        validate: bool = True,
    ) -> RaggedOrDense:
        """`from_value_rowids` for each ragged dimension; the outermost is listed first."""
        counts = [] if nested_nrows is None else [nested_nrows]
        with name_scope(name, "RaggedFromNestedValueRowIds", [flat_values]):
            return _nested(cls.from_value_rowids, flat_values, validate, nested_value_rowids, *counts)

    @classmethod
    def from_tensor(
        cls,
        tensor: Operand,
        lengths: Operand | None = None,
        padding: Operand | None = None,
        ragged_rank: int = 1,
        name: str | None = None,
        row_splits_dtype: DTypeLike = int64,
    ) -> RaggedTensor:
        """A dense tensor's rows, cut to `lengths` or stripped of trailing `padding`.

        Either applies to the innermost ragged dimension, but a list of vectors has the lengths for each.
        """
        with name_scope(name, "RaggedFromTensor", [tensor, lengths, padding]):
            dense = convert_to_tensor(tensor, name="tensor")
            return from_parts(*trimming.of_dense(dense, lengths, padding, ragged_rank, as_dtype(row_splits_dtype)))

    @classmethod
    def from_sparse(
        cls, st_input: SparseLike, name: str | None = None, row_splits_dtype: DTypeLike = int64
    ) -> RaggedTensor:
        """The rows of a sparse matrix in which each row's elements fill its first columns."""
        with name_scope(name, "RaggedFromSparse", [st_input]):
            return from_parts(*trimming.of_sparse(st_input, as_dtype(row_splits_dtype)))

    @property
    def values(self) -> Any:
        """The rows, concatenated."""
        return self._values

    @property
    def row_splits(self) -> Tensor:
        return self._row_splits

    @property
    def flat_values(self) -> Tensor:
        """The innermost values."""
        return self._levels()[-1].values

    @property
    def nested_row_splits(self) -> tuple[Tensor, ...]:
        """The splits of each ragged dimension, from the outermost in."""
        return tuple(level.row_splits for level in self._levels())

    @property
    def ragged_rank(self) -> int:
        return len(self._levels())

    @property
    def dtype(self) -> DType:
        return self._values.dtype

    @property
    def graph(self) -> Graph:
        return self._row_splits.graph

    @property
    def shape(self) -> TensorShape:
        """The static shape, with None for each ragged dimension."""
        return TensorShape([self._row_splits.shape[0] - 1, None]).concatenate(self._values.shape[1:])

    def nrows(self, out_type: DTypeLike | None = None, name: str | None = None) -> Tensor:
        """The number of rows."""
        dtype = out_type or self._row_splits.dtype
        with name_scope(name, "RaggedNRows", [self._row_splits]):
            cached = self._cached[2]
            return partitions.length_of(self._row_splits, dtype) - 1 if cached is None else casts.cast(cached, dtype)

    def row_starts(self, name: str | None = None) -> Tensor:
        """Where each row starts among `values`."""
        with name_scope(name, "RaggedRowStarts", [self._row_splits]):
            return self._row_splits[:-1]

    def row_limits(self, name: str | None = None) -> Tensor:
        """Where each row ends among `values`."""
        with name_scope(name, "RaggedRowLimits", [self._row_splits]):
            return self._row_splits[1:]

    def row_lengths(self, axis: int = 1, name: str | None = None) -> Any:
        """The lengths along `axis`, in the shape of the dimensions before it."""
        axis = positive_axis(axis, self.shape.rank)
        with name_scope(name, "RaggedRowLengths", [self._row_splits]):
            if axis == 0:
                return self.nrows()
            if axis == 1:
                return self._row_splits[1:] - self._row_splits[:-1] if self._cached[0] is None else self._cached[0]
            if isinstance(self._values, RaggedTensor):
                return self.with_values(self._values.row_lengths(axis - 1))
            sizes = shapes.shape(self._values, out_type=self._row_splits.dtype)
            return self.with_values(filling.fill(sizes[: axis - 1], sizes[axis - 1]))

    def value_rowids(self, name: str | None = None) -> Tensor:
        """The row of each of `values`."""
        if self._cached[1] is not None:
            return self._cached[1]
        return partitions.row_splits_to_segment_ids(self._row_splits, name or "RaggedValueRowIds")

    def nested_row_lengths(self, name: str | None = None) -> tuple[Tensor, ...]:
        """`row_lengths` of each ragged dimension, from the outermost in."""
        with name_scope(name, "RaggedNestedRowLengths", [self._row_splits]):
            return tuple(level.row_lengths() for level in self._levels())

    def nested_value_rowids(self, name: str | None = None) -> tuple[Tensor, ...]:
        """`value_rowids` of each ragged dimension, from the outermost in."""
        with name_scope(name, "RaggedNestedValueRowIds", [self._row_splits]):
            return tuple(level.value_rowids() for level in self._levels())

    def bounding_shape(
        self, axis: Operand | None = None, name: str | None = None, out_type: DTypeLike | None = None
    ) -> Tensor:
        """The smallest dense shape that holds this tensor, or its sizes along one or several axes."""
        dtype = out_type or self._row_splits.dtype
        with name_scope(name, "RaggedBoundingBox", [self._row_splits, axis]):
            outer = joining.stack([self.nrows(), *map(partitions.largest, self.nested_row_lengths())])
            sizes = joining.concat([casts.cast(outer, dtype), shapes.shape(self.flat_values, out_type=dtype)[1:]], 0)
            if axis is None:
                return sizes
            return make_tensor("GatherV2", sizes, convert_to_tensor(axis), 0)

    def with_values(self, new_values: RaggedOrDense) -> RaggedTensor:
        """The same rows of other values."""
        new_values = _as_values(new_values)
        self._values.shape[:1].assert_is_compatible_with(new_values.shape.with_rank_at_least(1)[:1])
        return RaggedTensor(new_values, self._row_splits, *self._cached, internal=True)

    def with_flat_values(self, new_values: RaggedOrDense) -> RaggedTensor:
        """The same ragged dimensions around other innermost values."""
        return reduce(lambda values, level: level.with_values(values), reversed(self._levels()), new_values)  # type: ignore[return-value]

    def with_row_splits_dtype(self, dtype: DTypeLike) -> RaggedTensor:
        """The same tensor with its partitions in int32 or int64."""
        if as_dtype(dtype) not in INDICES:
            raise ValueError(f"dtype must be int32 or int64, not {as_dtype(dtype).name}.")
        if self._row_splits.dtype == dtype:
            return self
        return from_parts(self.flat_values, [casts.cast(splits, dtype) for splits in self.nested_row_splits])

    def to_tensor(self, default_value: Operand | None = None, name: str | None = None) -> Tensor:
        """A dense tensor of the bounding shape, padded with `default_value` or else zeros."""
        with name_scope(name, "RaggedToTensor", [self._row_splits, default_value]):
            if default_value is None:
                default_value = filling.zeros([], self.dtype)
            default = convert_to_tensor(default_value, self.dtype, "default_value")
            if default.shape and self.flat_values.shape:
                inner = self.flat_values.shape[1:]
                default.shape.with_rank_at_most(len(inner))
                broadcast_shapes(default.shape, inner)
            splits = self.nested_row_splits
            kinds = ["ROW_SPLITS"] * len(splits)
            dense = make_tensor(
                "RaggedTensorToTensor", -1, self.flat_values, default, splits, row_partition_types=kinds
            )
            dense.set_shape(self.shape)
            return dense

    def to_sparse(self, name: str | None = None) -> SparseTensor:
        """The same elements as a SparseTensor of the bounding shape."""
        with name_scope(name, "RaggedToSparse", [self._row_splits]):
            return SparseTensor(*apply_op("RaggedTensorToSparse", self.nested_row_splits, self.flat_values))

    def to_list(self) -> list[Any]:
        """The value as nested lists, if that is known without a run. A fetched value has this method too."""
        arrays = [constant_value(each) for each in self._components()]
        if any(each is None for each in arrays):
            raise ValueError("This RaggedTensor has no value yet. Use session.run(tensor).to_list().")
        return self._fetched(arrays).to_list()

    def _as_component(self) -> RaggedTensorSpec:
        from gpugraph.ops.ragged.spec import RaggedTensorSpec  # which builds on this module

        return RaggedTensorSpec.from_value(self)

    def _levels(self) -> list[RaggedTensor]:
        return [self, *(self._values._levels() if isinstance(self._values, RaggedTensor) else ())]

    def _components(self) -> list[Tensor]:
        return [self.flat_values, *self.nested_row_splits]

    def _with_components(self, components: Sequence[Tensor]) -> Any:
        return from_parts(components[0], components[1:])

    def _loop_shapes(self, invariant: ShapeLike) -> list[TensorShape]:
        shape = self.shape if invariant is None else as_shape(getattr(invariant, "shape", invariant))
        values = TensorShape([None]).concatenate(shape[self.ragged_rank + 1 :])
        return [values, TensorShape([shape[0] + 1]), *[TensorShape([None])] * (self.ragged_rank - 1)]

    def _fetched(self, arrays: Sequence[np.ndarray]) -> Any:
        return reduce(RaggedTensorValue, reversed(arrays[1:]), arrays[0])  # type: ignore[arg-type]

    def _fed(self, value: object) -> list[np.ndarray]:
        if not isinstance(value, RaggedTensorValue) or value.ragged_rank != self.ragged_rank:
            raise TypeError(f"Feed this RaggedTensor a RaggedTensorValue of ragged rank {self.ragged_rank}.")
        return [value.flat_values, *value.nested_row_splits]

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __div__, __rdiv__ = _both_ways("div")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("lt", "le", "gt", "ge"))
    __neg__, __abs__, __invert__ = map(_operator, ("neg", "abs", "invert"))

    def __getitem__(self, key: Index) -> Any:
        return RAGGED_OPERATORS["getitem"](self, key)

    def __iter__(self) -> NoReturn:
        raise TypeError("A RaggedTensor cannot be iterated over while the graph is built.")

    def __bool__(self) -> NoReturn:
        raise TypeError("A RaggedTensor has no value yet, so it cannot act as a Python `bool`.")

    def __repr__(self) -> str:
        return f"tf.RaggedTensor(values={self._values}, row_splits={self._row_splits})"


def from_parts(values: RaggedOrDense, nested_splits: Sequence[Tensor]) -> Any:
    """`values` cut by splits that are known to fit, the outermost first. With none, the values as they are."""
    for splits in reversed(nested_splits):
        values = RaggedTensor(values, splits, internal=True)
    return values


def is_ragged(value: object) -> bool:
    """Whether `value` is a RaggedTensor or the value of one."""
    return isinstance(value, RaggedTensor | RaggedTensorValue)


def convert_to_tensor_or_ragged_tensor(
    value: RaggedOperand,
    dtype: DTypeLike | None = None,
    preferred_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Any:
    """`value` as a RaggedTensor if it is ragged, and else as a Tensor."""
    if isinstance(value, RaggedTensor):
        if dtype is not None and not as_dtype(dtype).is_compatible_with(value.dtype):
            raise ValueError(
                f"Expected a tensor of {as_dtype(dtype).name}, but the RaggedTensor is of {value.dtype.name}."
            )
        return value
    if not isinstance(value, RaggedTensorValue):
        return convert_to_tensor(value, dtype, name, preferred_dtype)
    with name_scope(name, "ConvertToTensorOrRaggedTensor"):
        values = convert_to_tensor(value.flat_values, dtype, "flat_values", preferred_dtype)
        return from_parts(values, [constant(splits) for splits in value.nested_row_splits])


def row_count(x: RaggedOrDense, dtype: DTypeLike) -> Tensor:
    """The size of the first dimension."""
    return x.nrows(dtype) if isinstance(x, RaggedTensor) else partitions.length_of(x, dtype)


def positive_axis(axis: Operand, rank: int | None) -> int:
    """An axis, which must be known while the graph is built, counted from the front."""
    known = constant_value(axis)
    if known is None:
        raise ValueError("The axis of a ragged tensor must be known while the graph is built.")
    if not np.issubdtype(np.asarray(known).dtype, np.integer) or np.ndim(known):
        raise TypeError(f"axis must be an int, not {axis!r}.")
    if rank is None:
        if known < 0:
            raise ValueError("A negative axis counts from the rank, which is unknown here.")
        return int(known)
    if not -rank <= known < rank:
        raise ValueError(f"axis={known} is out of bounds for {rank} dimensions.")
    return int(known) % rank


def with_checks(x: RaggedTensor, checks: Sequence[Operation]) -> RaggedTensor:
    """`x`, of which no part can be computed unless the checks pass."""
    return x._with_components([core.with_dependencies(checks, each) for each in x._components()])


def _as_values(values: RaggedOperand) -> RaggedOrDense:
    return convert_to_tensor_or_ragged_tensor(values, name="values")


def _nested(
    make: Callable[..., RaggedTensor], flat_values: Operand, validate: bool, *lists: Sequence[Operand]
) -> RaggedOrDense:
    if any(isinstance(each, Tensor) for each in lists):
        raise TypeError("The partitions of nested dimensions must be a list of tensors, not one tensor.")
    if len({len(each) for each in lists}) > 1:
        raise ValueError("nested_nrows needs one entry for each of nested_value_rowids.")
    result: Any = flat_values
    for partition in reversed(list(zip(*lists, strict=True))):
        result = make(result, *partition, validate=validate)
    return result
