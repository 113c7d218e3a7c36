"""Descriptions of symbolic values: their kind, dtype and static shape."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import DType, as_dtype, float32, int64, variant
from gpugraph.framework.indexed_slices import IndexedSlices
from gpugraph.framework.sparse_tensor import SparseLike, SparseTensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import DTypeLike, ShapeLike


class TypeSpec(ABC):
    """Describes values of `value_type`. Two specs are compared field by field."""

    value_type: ClassVar[type]

    @abstractmethod
    def _serialize(self) -> tuple[Any, ...]:
        """The constructor's arguments."""

    @classmethod
    def _of(cls, value: Any) -> TypeSpec | None:
        """The spec of a value, if it is of this class's kind."""
        return None

    def is_compatible_with(self, spec_or_value: object) -> bool:
        """Whether some value could be described by both."""
        other = spec_or_value if isinstance(spec_or_value, TypeSpec) else self._of(spec_or_value)
        return other is not None and type(other) is type(self) and _compatible(self._serialize(), other._serialize())

    def most_specific_compatible_type(self, other: TypeSpec) -> Self:
        """The narrowest spec that describes the values of both. Only their shapes may differ."""
        if type(other) is not type(self):
            raise ValueError(f"No spec describes both {self} and {other}.")
        return type(self)(*_widened(self._serialize(), other._serialize()))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self._serialize()!r}"


def _compatible(a: Any, b: Any) -> bool:
    if isinstance(a, TensorShape | TypeSpec):
        return a.is_compatible_with(b)
    if isinstance(a, dict):
        return isinstance(b, dict) and a.keys() == b.keys() and all(_compatible(a[key], b[key]) for key in a)
    if isinstance(a, tuple):
        return isinstance(b, tuple) and len(a) == len(b) and all(map(_compatible, a, b))
    return a == b


def _widened(a: Any, b: Any) -> Any:
    if isinstance(a, TensorShape):
        return a.most_specific_compatible_shape(b)
    if isinstance(a, TypeSpec):
        return a.most_specific_compatible_type(b)
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return {key: _widened(a[key], b[key]) for key in a}
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return tuple(map(_widened, a, b))
    if a != b:
        raise ValueError(f"No spec describes both {a} and {b}.")
    return a


class TensorSpec(TypeSpec):
    """The static shape and the dtype of a tensor."""

    value_type: ClassVar[type] = Tensor

    def __init__(self, shape: ShapeLike, dtype: DTypeLike = float32, name: str | None = None) -> None:
        self.shape = as_shape(shape)
        self.dtype: DType = as_dtype(dtype).base_dtype
        self.name = name

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> Self:
        """A copy of `spec`, under another name if one is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    @classmethod
    def from_tensor(cls, tensor: TensorLike, name: str | None = None) -> Self:
        """The spec of `tensor`, named after its op unless `name` is given."""
        if not isinstance(tensor, TensorLike):
            raise ValueError(f"Expected a tensor, not {tensor!r}.")
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether some tensor could be described by both."""
        other = spec_or_tensor
        return self.dtype.is_compatible_with(other.dtype) and self.shape.is_compatible_with(other.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype!r}, name={self.name!r})"

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name

    def _with_shape(self, shape: ShapeLike) -> TensorSpec:
        return type(self)(shape, self.dtype)

    def _to_tensor(self, value: Any) -> Tensor:
        """The one tensor that a value travels as, in a dataset."""
        return value

    def _from_tensor(self, tensor: Tensor) -> Any:
        return tensor


class SparseTensorSpec(TensorSpec):
    """The static shape and the dtype of a SparseTensor."""

    value_type = SparseTensor

    def __init__(self, shape: ShapeLike | None = None, dtype: DTypeLike = float32) -> None:
        super().__init__(shape, dtype)

    @classmethod
    def from_value(cls, value: SparseLike) -> Self:
        """The spec of a SparseTensor or a SparseTensorValue."""
        if isinstance(value, SparseTensor):
            return cls(value.shape, value.dtype)
        return cls(value.dense_shape, value.values.dtype)

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype

    def _to_tensor(self, value: Any) -> Tensor:
        return apply_op("SerializeSparse", *value._components(), out_type=variant)

    def _from_tensor(self, tensor: Tensor) -> Any:
        indices, values, dense_shape = apply_op("DeserializeSparse", tensor, dtype=self.dtype)
        indices.set_shape([None, self.shape.rank])
        dense_shape.set_shape([self.shape.rank])
        return SparseTensor(indices, values, dense_shape)


class IndexedSlicesSpec(TypeSpec):
    """The static shapes and the dtypes of an IndexedSlices."""

    value_type = IndexedSlices

    def __init__(
        self,
        shape: ShapeLike = None,
        dtype: DTypeLike = float32,
        indices_dtype: DTypeLike = int64,
        dense_shape_dtype: DTypeLike | None = None,
        indices_shape: ShapeLike = None,
    ) -> None:
        self._fields = (
            as_shape(shape),
            as_dtype(dtype),
            as_dtype(indices_dtype),
            None if dense_shape_dtype is None else as_dtype(dense_shape_dtype),
            as_shape(indices_shape).with_rank(1),
        )

    @classmethod
    def _of(cls, value: Any) -> TypeSpec | None:
        if not isinstance(value, IndexedSlices):
            return None
        shape = TensorShape([None]).concatenate(value.values.shape[1:]).merge_with(value.shape)
        dense_shape_dtype = None if value.dense_shape is None else value.dense_shape.dtype
        return cls(shape, value.dtype, value.indices.dtype, dense_shape_dtype, value.indices.shape)

    def _serialize(self) -> tuple[Any, ...]:
        return self._fields
