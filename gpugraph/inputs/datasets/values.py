"""Datasets and their elements as values in the graph: optionals, single elements, sizes and variants."""

from __future__ import annotations

from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import variant
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.specs import TypeSpec
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.dataset import Dataset, DatasetV2, VariantDataset
from gpugraph.inputs.datasets.iterators import Iterator
from gpugraph.inputs.datasets.structure import SparseTensorSpec, Spec, TensorSpec
from gpugraph.ops.control_flow.tensor_array import TensorArraySpec
from gpugraph.ops.ragged.spec import RaggedTensorSpec


class Optional:
    """An element, or none. Which of the two is known only as the graph runs."""

    _variant_tensor: Tensor
    _spec: Spec

    def __init__(self) -> None:
        raise TypeError("Make an Optional with Optional.from_value or Optional.none_from_structure.")

    @staticmethod
    def from_value(value: Any) -> Optional:
        """The Optional that has `value`."""
        with name_scope("optional") as scope, name_scope("value"):
            # TF converts a Python value once for its spec and once more for the op.
            _, spec = structure.normalized(structure.map_leaves(_symbolic, value))
            tensors = structure.to_tensors(spec, structure.map_leaves(_symbolic, value))
        return _Optional(apply_op("OptionalFromValue", tensors, name=scope), spec)

    @staticmethod
    def none_from_structure(value_structure: Spec) -> Optional:
        """An Optional without a value."""
        return _Optional(apply_op("OptionalNone"), value_structure)

    @property
    def value_structure(self) -> Spec:
        """The spec of the value."""
        return self._spec

    def has_value(self, name: str | None = None) -> Tensor:
        """Whether there is a value."""
        return apply_op("OptionalHasValue", self._variant_tensor, name=name)

    def get_value(self, name: str | None = None) -> Any:
        """The value. If there is none, running this is an InvalidArgumentError."""
        attrs = structure.element_attrs(self._spec)
        return structure.from_tensors(
            self._spec, apply_op("OptionalGetValue", self._variant_tensor, name=name, **attrs)
        )

    def _as_component(self) -> OptionalSpec:
        return OptionalSpec(self._spec)


class _Optional(Optional):
    def __init__(self, variant_tensor: Tensor, spec: Spec) -> None:
        self._variant_tensor = variant_tensor
        self._spec = spec


def _symbolic(leaf: Any) -> Any:
    return leaf if hasattr(leaf, "_as_component") or hasattr(leaf, "dense_shape") else convert_to_tensor(leaf)


class OptionalSpec(TensorSpec):
    """Describes an Optional."""

    value_type = Optional

    def __init__(self, value_structure: Spec) -> None:
        super().__init__((), variant)
        self._value_structure = value_structure

    @staticmethod
    def from_value(value: Optional) -> OptionalSpec:
        """The spec of an Optional."""
        return value._as_component()

    def is_compatible_with(self, spec_or_value: Any) -> bool:
        """Whether some Optional could be described by both."""
        other = spec_or_value._as_component() if isinstance(spec_or_value, Optional) else spec_or_value
        return isinstance(other, OptionalSpec) and TypeSpec.is_compatible_with(self, other)

    def __repr__(self) -> str:
        return f"OptionalSpec({self._value_structure})"

    def _serialize(self) -> tuple[Spec]:
        return (self._value_structure,)

    def _with_shape(self, shape: ShapeLike) -> TensorSpec:
        if as_shape(shape).rank:
            raise TypeError("Optionals cannot be batched.")
        return self

    def _to_tensor(self, value: Optional) -> Tensor:
        return value._variant_tensor

    def _from_tensor(self, tensor: Tensor) -> Optional:
        return _Optional(tensor, self._value_structure)


def get_next_as_optional(iterator: Iterator) -> Optional:
    """The iterator's next element, or at its end an Optional without a value."""
    attrs = structure.element_attrs(iterator.element_spec)
    return _Optional(apply_op("IteratorGetNextAsOptional", iterator._iterator_resource, **attrs), iterator.element_spec)


def get_single_element(dataset: Dataset) -> Any:
    """The element of a dataset that has exactly one. It needs no iterator, and is made anew in each run."""
    tensors = apply_op("DatasetToSingleElement", to_variant(dataset), **dataset._flat_structure)
    return structure.from_tensors(dataset.element_spec, tensors)


def cardinality(dataset: Dataset) -> Tensor:
    """The number of elements, or INFINITE_CARDINALITY, or UNKNOWN_CARDINALITY."""
    return apply_op("DatasetCardinality", to_variant(dataset))


def to_variant(dataset: Dataset) -> Tensor:
    """The scalar tensor that holds a dataset."""
    if not isinstance(dataset, DatasetV2):
        raise TypeError(f"Expected a Dataset, not {dataset!r}.")
    return dataset._variant_tensor


def from_variant(variant: Tensor, structure: Spec) -> Dataset:
    """The dataset that a tensor holds, whose elements have the spec `structure`."""
    return VariantDataset(variant, structure)


def TensorStructure(dtype: DTypeLike, shape: ShapeLike) -> TensorSpec:
    """A TensorSpec, by its older name and order of arguments."""
    return TensorSpec(shape, dtype)


def SparseTensorStructure(dtype: DTypeLike, shape: ShapeLike) -> SparseTensorSpec:
    """A SparseTensorSpec, by its older name and order of arguments."""
    return SparseTensorSpec(shape, dtype)


def RaggedTensorStructure(dtype: DTypeLike, shape: ShapeLike, ragged_rank: int) -> RaggedTensorSpec:
    """A RaggedTensorSpec, by its older name and order of arguments."""
    return RaggedTensorSpec(shape, dtype, ragged_rank)


def TensorArrayStructure(
    dtype: DTypeLike, element_shape: ShapeLike, dynamic_size: bool, infer_shape: bool
) -> TensorArraySpec:
    """A TensorArraySpec, by its older name and order of arguments."""
    return TensorArraySpec(element_shape, dtype, dynamic_size, infer_shape)
