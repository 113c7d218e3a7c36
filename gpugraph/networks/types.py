"""What layers, cells, losses and metrics accept. The aliases are strings, so that importing them costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, SupportsIndex, TypeAlias

if TYPE_CHECKING:
    from gpugraph.framework.tensor import Tensor, TensorLike
    from gpugraph.framework.types import Operand
    from gpugraph.variables.initializers import Initializer
    from gpugraph.variables.scope import VariableScope, _ReuseMode
    from gpugraph.variables.variable import Variable

Activation: TypeAlias = "Callable[[Tensor], Tensor]"
# A function of a shape and a dtype, a class of such functions, or the initial value itself.
InitializerLike: TypeAlias = "Callable[..., Operand] | type[Initializer] | Operand"
Constraint: TypeAlias = "Callable[[Variable], Tensor]"
ScopeLike: TypeAlias = "str | VariableScope"
Reuse: TypeAlias = "bool | _ReuseMode | None"
# A window's size, stride or dilation: one for all the spatial axes, or one for each.
WindowSizes: TypeAlias = "SupportsIndex | Iterable[SupportsIndex]"
# Known while the graph is built, or a scalar tensor that decides in each run.
Condition: TypeAlias = "bool | TensorLike"
# The name of a collection, or several.
Collections: TypeAlias = "str | Iterable[str]"
