"""State that a checkpoint holds in another form than that of its variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand


class SaveSpec(NamedTuple):
    """A tensor to save under the key `name`. A `slice_spec` that is not empty makes it a part of a larger one."""

    tensor: TensorLike
    slice_spec: str
    name: str


class SaveableObject:
    """Gives a Saver tensors to save, and takes them back. It goes in a `var_list`, or in SAVEABLE_OBJECTS."""

    def __init__(self, op: object, specs: Sequence[SaveSpec], name: str) -> None:
        self.op = op
        self.specs = specs
        self.name = name

    def restore(
        self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Operand] | None
    ) -> Operation | Tensor:
        """An op that sets the state from a value for each spec."""
        raise NotImplementedError(f"{type(self).__name__} must define restore.")
