"""The structure of a dataset's elements: tuples and dicts of tensors, sparse tensors and datasets.

Unlike elsewhere, a list is a tensor. Every leaf travels as one tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import reduce
from typing import Any, TypeAlias

from gpugraph.framework import nest
from gpugraph.framework.composite import CompositeTensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, variant
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor, SparseTensorValue
from gpugraph.framework.specs import SparseTensorSpec as SparseTensorSpec
from gpugraph.framework.specs import TensorSpec as TensorSpec
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import UNKNOWN, Dimension, TensorShape
from gpugraph.framework.types import DTypeLike, ShapeLike
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.sparse.structure import as_sparse

# What describes an element: a spec for each of its leaves.
Spec: TypeAlias = "TensorSpec | tuple[Spec, ...] | Mapping[str, Spec]"


def packed_type(spec: TensorSpec) -> tuple[DType, TensorShape]:
    """The dtype and shape of the one tensor that a leaf travels as. A composite is serialized into a variant."""
    is_serialized = issubclass(spec.value_type, CompositeTensor) and spec.value_type is not TensorArray
    return (variant, UNKNOWN) if is_serialized else (spec.dtype, spec.shape)


def is_container(value: object) -> bool:
    """Whether `value` has parts, rather than being a leaf."""
    return isinstance(value, tuple | Mapping) and not isinstance(value, SparseTensorValue)


def flatten(structure: Any) -> list[Any]:
    """The leaves; a dict's in the order of its keys."""
    return flatten_like(structure, structure)


def flatten_like(template: Any, structure: Any) -> list[Any]:
    """What `structure` has at the places of the leaves of `template`."""
    if not is_container(template):
        return [structure]
    if isinstance(template, Mapping):
        keys: Iterable[Any] = sorted(template)
        matches = isinstance(structure, Mapping) and structure.keys() == template.keys()
    else:
        keys = range(len(template))
        matches = isinstance(structure, tuple | list) and len(structure) == len(template)
    if not matches:
        raise TypeError(f"Expected a structure like {template!r}, but got {structure!r:.300}.")
    return [leaf for key in keys for leaf in flatten_like(template[key], structure[key])]


def pack(template: Any, leaves: Iterable[Any]) -> Any:
    """`template` with other leaves."""
    return _packed(template, iter(leaves))


def _packed(template: Any, leaves: Iterator[Any]) -> Any:
    if not is_container(template):
        return next(leaves)
    if isinstance(template, Mapping):
        by_key = {key: _packed(template[key], leaves) for key in sorted(template)}
        return nest.same_container(template, [by_key[key] for key in template])
    return nest.same_container(template, [_packed(child, leaves) for child in template])


def map_leaves(function: Callable[[Any], Any], structure: Any) -> Any:
    """`structure` with `function` applied to each leaf."""
    return pack(structure, map(function, flatten(structure)))


class _StackedArraySpec(TensorSpec):
    """Describes a TensorArray, which travels as the stack of its elements and arrives as one that can grow."""

    value_type = TensorArray

    def _to_tensor(self, value: TensorArray) -> Tensor:
        return value.stack()

    def _from_tensor(self, tensor: Tensor) -> TensorArray:
        empty = TensorArray(self.dtype, 0, dynamic_size=True, clear_after_read=False, element_shape=self.shape[1:])
        return empty.unstack(tensor)


def _ragged_tensor(value: Any) -> Any:
    from gpugraph.ops.ragged.tensor import convert_to_tensor_or_ragged_tensor

    return convert_to_tensor_or_ragged_tensor(value)


def normalized(value: Any) -> tuple[Any, Spec]:
    """`value` with every leaf made symbolic, and its spec."""
    leaves = []
    specs = []
    with name_scope("normalize_element"):
        for index, leaf in enumerate(flatten(value)):
            if isinstance(leaf, list) and leaf and all(hasattr(each, "_stacked") for each in leaf):
                leaf = leaf[0]._stacked(leaf)
            elif hasattr(leaf, "nested_row_splits") and not isinstance(leaf, CompositeTensor):
                leaf = _ragged_tensor(leaf)
            if hasattr(leaf, "_as_component"):
                spec = leaf._as_component()
            elif isinstance(leaf, TensorArray):
                spec = _StackedArraySpec(TensorShape([None]).concatenate(leaf.element_shape), leaf.dtype)
            elif isinstance(leaf, SparseTensor | SparseTensorValue):
                leaf = as_sparse(leaf)
                spec = SparseTensorSpec(leaf.shape, leaf.dtype)
            else:
                leaf = convert_to_tensor(leaf, name=f"component_{index}")
                spec = TensorSpec(leaf.shape, leaf.dtype)
            leaves.append(leaf)
            specs.append(spec)
    if not leaves:
        raise ValueError(f"A dataset's element needs at least one tensor, but {value!r} has none.")
    return pack(value, leaves), pack(value, specs)


def to_tensors(spec: Spec, value: Any) -> list[Tensor]:
    """The tensors that a symbolic value travels as."""
    return [leaf._to_tensor(part) for leaf, part in zip(flatten(spec), flatten_like(spec, value), strict=True)]


def from_tensors(spec: Spec, tensors: Iterable[Tensor]) -> Any:
    """The reverse of `to_tensors`."""
    return pack(spec, [leaf._from_tensor(tensor) for leaf, tensor in zip(flatten(spec), tensors, strict=True)])


def element_attrs(spec: Spec) -> dict[str, Any]:
    """The attrs that describe the elements to an op."""
    dtypes, shapes = zip(*(packed_type(leaf) for leaf in flatten(spec)), strict=True)
    return {"output_types": list(dtypes), "output_shapes": list(shapes)}


def spec_from(output_types: Any, output_shapes: Any = None, output_classes: Any = None) -> Spec:
    """The spec that structures of dtypes, shapes and classes describe."""
    dtypes = flatten(output_types)
    shapes, classes = (
        [None] * len(dtypes) if given is None else flatten_like(output_types, given)
        for given in (output_shapes, output_classes)
    )
    return pack(output_types, map(_leaf_spec, dtypes, shapes, classes))


def _leaf_spec(dtype: DTypeLike, shape: ShapeLike, kind: type | TensorSpec | None) -> TensorSpec:
    if isinstance(kind, TensorSpec):
        return kind
    return (SparseTensorSpec if kind is SparseTensor else TensorSpec)(shape, dtype)


def paired(first: Spec, second: Spec, problem: str) -> list[tuple[TensorSpec, TensorSpec]]:
    """The leaves of two specs, side by side. If more than their shapes differ, raises `problem` with their dtypes."""
    try:
        pairs = list(zip(flatten(first), flatten_like(first, second), strict=True))
        if all(type(one) is type(other) and one.dtype is other.dtype for one, other in pairs):
            return pairs
    except TypeError:
        pass
    raise TypeError(problem.format(*(map_leaves(lambda leaf: leaf.dtype, spec) for spec in (first, second))))


def widened(first: Spec, second: Spec, problem: str) -> Spec:
    """The narrowest spec that holds for the elements of both."""
    pairs = paired(first, second, problem)
    return pack(first, [a._with_shape(a.shape.most_specific_compatible_shape(b.shape)) for a, b in pairs])


def batched(spec: Spec, size: int | None) -> Spec:
    """The spec of batches."""
    return map_leaves(lambda leaf: leaf._with_shape(TensorShape([size]).concatenate(leaf.shape)), spec)


def unbatched(spec: Spec) -> Spec:
    """The spec of the slices along the first axis."""
    if any(leaf.shape.rank == 0 for leaf in flatten(spec)):
        raise ValueError(f"Only tensors of rank 1 or more can be sliced into elements, not {spec}.")
    reduce(Dimension.merge_with, (leaf.shape[0] for leaf in flatten(spec)))  # all have as many slices
    return map_leaves(lambda leaf: leaf._with_shape(leaf.shape[1:]), spec)


class Structured:
    """What datasets and iterators tell about their elements."""

    element_spec: Spec

    @property
    def output_types(self) -> Any:
        """The dtype of each component."""
        return map_leaves(lambda leaf: leaf.dtype, self.element_spec)

    @property
    def output_shapes(self) -> Any:
        """The static shape of each component."""
        return map_leaves(lambda leaf: leaf.shape, self.element_spec)

    @property
    def output_classes(self) -> Any:
        """Tensor or SparseTensor, for each component. One of any other kind has its spec, which says more."""
        plain = (Tensor, SparseTensor)
        return map_leaves(lambda leaf: leaf.value_type if leaf.value_type in plain else leaf, self.element_spec)


def get_structure(dataset_or_iterator: Structured) -> Spec:
    """The spec of each component of the elements."""
    if not hasattr(dataset_or_iterator, "element_spec"):
        raise TypeError(f"Expected a Dataset or an Iterator, not {dataset_or_iterator!r}.")
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Structured) -> Any:
    """The dtype of each component of the elements."""
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Structured) -> Any:
    """The static shape of each component of the elements."""
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Structured) -> Any:
    """Tensor or SparseTensor, for each component of the elements."""
    return dataset_or_iterator.output_classes


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """`func` of the leaves that several structures have at each place."""
    return map_structure_up_to(structure[0], func, *structure)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any) -> Any:
    """`func` of what the inputs have at the place of each leaf of `shallow_tree`."""
    return pack(shallow_tree, map(func, *(flatten_like(shallow_tree, each) for each in inputs)))


def assert_same_structure(nest1: Any, nest2: Any) -> None:
    """Raise a ValueError unless the two have their leaves at the same places."""
    try:
        flatten_like(nest1, nest2)
        flatten_like(nest2, nest1)
    except TypeError as error:
        raise ValueError(str(error)) from None
