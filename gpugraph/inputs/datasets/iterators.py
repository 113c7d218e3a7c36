"""Iterators, as a program builds them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import resource, string
from gpugraph.framework.library import Function
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets import structure
from gpugraph.inputs.datasets.functions import Traced, make_op_with_functions
from gpugraph.inputs.datasets.options import with_options_applied

if TYPE_CHECKING:
    from gpugraph.inputs.datasets.dataset import DatasetV2


class Iterator(structure.Structured):
    """A position in a dataset, which each Session keeps for itself."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Operation | None,
        output_types: Any,
        output_shapes: Any,
        output_classes: Any,
    ) -> None:
        self._iterator_resource = iterator_resource
        self._initializer = initializer
        self.element_spec = structure.spec_from(output_types, output_shapes, output_classes)
        self._string_handle = apply_op("IteratorToStringHandle", iterator_resource)

    @staticmethod
    def from_structure(
        output_types: Any, output_shapes: Any = None, shared_name: str | None = None, output_classes: Any = None
    ) -> Iterator:
        """An iterator that `make_initializer` can point at any dataset with such elements."""
        attrs = structure.element_attrs(structure.spec_from(output_types, output_shapes, output_classes))
        handle = apply_op("IteratorV2", shared_name=shared_name, **attrs)
        return Iterator(handle, None, output_types, output_shapes, output_classes)

    @staticmethod
    def from_string_handle(
        string_handle: Operand, output_types: Any, output_shapes: Any = None, output_classes: Any = None
    ) -> Iterator:
        """Stands, in each run, for the iterator whose `string_handle()` is the value of `string_handle`."""
        attrs = structure.element_attrs(structure.spec_from(output_types, output_shapes, output_classes))
        handle = apply_op("IteratorFromStringHandleV2", convert_to_tensor(string_handle, string), **attrs)
        return Iterator(handle, None, output_types, output_shapes, output_classes)

    @property
    def initializer(self) -> Operation:
        """The op that starts, or starts again, an iterator from `make_initializable_iterator`."""
        if self._initializer is None:
            raise ValueError(
                "This iterator is not tied to one dataset, so it has no initializer. Use make_initializer(dataset)."
            )
        return self._initializer

    def make_initializer(self, dataset: DatasetV2, name: str | None = None) -> Operation:
        """An op that puts this iterator at the start of `dataset`."""
        pairs = structure.paired(self.element_spec, dataset.element_spec, "Expected output types {} but got {}.")
        if not all(mine.shape.is_compatible_with(other.shape) for mine, other in pairs):
            raise TypeError(
                f"The iterator's output shapes are {self.output_shapes}, which the dataset's, {dataset.output_shapes}, "
                "do not fit."
            )
        with name_scope(name, "make_initializer", [self._iterator_resource]) as scope:
            return apply_op("MakeIterator", dataset._variant_tensor, self._iterator_resource, name=scope)

    def get_next(self, name: str | None = None) -> Any:
        """The next element: each run that needs any part of it moves on by one. At the end, OutOfRangeError."""
        attrs = structure.element_attrs(self.element_spec)
        tensors = apply_op("IteratorGetNext", self._iterator_resource, name=name, **attrs)
        return structure.from_tensors(self.element_spec, tensors)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string that names this iterator in a Session, to be fed to `from_string_handle`."""
        if name is None:
            return self._string_handle
        return apply_op("IteratorToStringHandle", self._iterator_resource, name=name)


def make_initializable_iterator(dataset: DatasetV2, shared_name: str | None = None) -> Iterator:
    """An iterator that starts when its `initializer` is run, which is when the dataset's placeholders are fed."""
    attrs = structure.element_attrs(dataset.element_spec)
    tuned = with_options_applied(dataset)._variant_tensor
    handle = apply_op("IteratorV2", shared_name=shared_name, **attrs)
    initializer = apply_op("MakeIterator", tuned, handle)
    return Iterator(handle, initializer, dataset.output_types, dataset.output_shapes, dataset.output_classes)


def make_one_shot_iterator(dataset: DatasetV2) -> Iterator:
    """An iterator that makes one pass and needs no initializer. The dataset may use no placeholder or variable."""
    if dataset.options()._changes_results():
        dataset = with_options_applied(dataset)
    _check_self_contained(dataset._variant_tensor.op)
    factory = Traced(Function("make_dataset", dataset._variant_tensor.graph, (), [dataset._variant_tensor]))
    op = make_op_with_functions(
        "OneShotIterator", dataset_factory=factory, **structure.element_attrs(dataset.element_spec)
    )
    return Iterator(op.outputs[0], None, dataset.output_types, dataset.output_shapes, dataset.output_classes)


def _check_self_contained(last: Operation) -> None:
    seen = {last}
    pending = [last]
    while pending:
        op = pending.pop()
        if op.type == "Placeholder" or op._definition.is_variable or any(t.dtype is resource for t in op.outputs):
            raise ValueError(
                f"The dataset needs '{op.name}' ({op.type}), which a one-shot iterator cannot capture. "
                "For a dataset that uses a placeholder, a variable or a table, use `make_initializable_iterator()`."
            )
        earlier = {*(tensor.op for tensor in op.inputs), *op.control_inputs} - seen
        seen |= earlier
        pending += earlier
