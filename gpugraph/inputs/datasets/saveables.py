"""Lets a Saver hold an iterator's position."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.framework.apply import apply_op
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.inputs.datasets.iterators import Iterator
from gpugraph.training.saving.saveable_object import SaveableObject, SaveSpec


class IteratorSaveable(SaveableObject):
    """An iterator's state, under the key `name`-state."""

    def __init__(self, iterator_resource: Tensor, name: str | None = None) -> None:
        name = name or iterator_resource.name
        state = apply_op("SerializeIterator", iterator_resource)
        super().__init__(iterator_resource, [SaveSpec(state, "", f"{name}-state")], name)
        self._resource = iterator_resource

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Operand] | None) -> Operation:
        """An op that puts the iterator where the saved one stood, whether or not it has been initialized."""
        with colocate_with(self._resource):
            return apply_op("DeserializeIterator", self._resource, restored_tensors[0])


def make_saveable_from_iterator(iterator: Iterator) -> SaveableObject:
    """What to give a Saver, or to add to SAVEABLE_OBJECTS, so that a restored run goes on with the same elements.

    Saving fails for a pipeline with a generator, a stateful `py_func`, a random op or a write in a function.
    """
    return IteratorSaveable(iterator._iterator_resource)
