"""What layers, cells, losses and metrics accept. The aliases are strings, so that importing them costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, SupportsIndex, TypeAlias

if TYPE_CHECKING:
    import numpy as np

    from gpugraph.framework.tensor import Tensor, TensorLike
    from gpugraph.framework.tensor_shape import Dimension, TensorShape
    from gpugraph.framework.types import DTypeLike, Operand
    from gpugraph.ops.control_flow.tensor_array import TensorArray
    from gpugraph.variables.partitioned import PartitionedVariable
    from gpugraph.variables.scope import VariableScope

Activation: TypeAlias = "Callable[[Tensor], Tensor]"
ScopeLike: TypeAlias = "str | VariableScope"
# A window's size, stride or dilation: one for all the spatial axes, or one for each.
WindowSizes: TypeAlias = "SupportsIndex | Iterable[SupportsIndex]"
# Known while the graph is built, or a scalar tensor that decides in each run.
Condition: TypeAlias = "bool | TensorLike"
# The name of a collection, or several.
Collections: TypeAlias = "str | Iterable[str]"
# A cell's input, output or state: a tensor, a TensorArray, or any nesting of them.
Nested: TypeAlias = "Operand | TensorArray | Sequence[Nested] | Mapping[str, Nested]"
# A batch size, or the size of one example's state or output.
ExampleSize: TypeAlias = "int | np.integer | Dimension | TensorShape | TensorLike"
# An embedding table, whole or in parts.
EmbeddingTable: TypeAlias = "Operand | PartitionedVariable"


class Cell(Protocol):
    """A recurrent cell. It need not derive from RNNCell. Its sizes, inputs and states may be nested in any way."""

    @property
    def state_size(self) -> Any: ...
    @property
    def output_size(self) -> Any: ...
    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Any: ...
    def __call__(self, inputs: Any, state: Any, scope: ScopeLike | None = None) -> tuple[Any, Any]: ...
