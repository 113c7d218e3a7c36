"""What Keras's layers and models accept. The aliases are strings, so that importing them costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from gpugraph.framework.tensor import Tensor
    from gpugraph.framework.tensor_shape import TensorShape
    from gpugraph.framework.types import Operand, ShapeLike
    from gpugraph.networks.types import Activation
    from gpugraph.variables.regularizers import Regularizer
    from gpugraph.variables.variable import Constraint

# An object's description: its `class_name`, and its constructor's arguments under `config`.
Config: TypeAlias = Mapping[str, Any]
# What `serialize` gives: a function's name, an object's description, or None for None.
Serialized: TypeAlias = "str | Config | None"

# Each of these is given by its name, by its description, or as the callable itself.
ActivationArgument: TypeAlias = "str | Config | Activation | None"
InitializerArgument: TypeAlias = "str | Config | Callable[..., Operand] | None"
RegularizerArgument: TypeAlias = "str | Config | Regularizer | None"
ConstraintArgument: TypeAlias = "str | Config | Constraint | None"

# The shape of a layer's one input or output, or a shape for each of several.
Shapes: TypeAlias = "ShapeLike | Sequence[Shapes] | Mapping[str, Shapes]"
# The same, with each shape a TensorShape.
StaticShapes: TypeAlias = "TensorShape | Sequence[StaticShapes] | Mapping[str, StaticShapes]"
# Which steps count, for a layer's one input or output or for each of several. None masks nothing.
Mask: TypeAlias = "Tensor | Sequence[Mask] | Mapping[str, Mask] | None"
# The values of a model's one input, or of several by position or by name.
Arrays: TypeAlias = "ArrayLike | Sequence[ArrayLike] | Mapping[str, ArrayLike]"
