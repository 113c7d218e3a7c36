"""What the public functions accept in the place of a tensor, a shape or a dtype."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from gpugraph.framework.dtypes import DType
    from gpugraph.framework.tensor import TensorLike
    from gpugraph.framework.tensor_shape import Dimension, TensorShape

# What `convert_to_tensor` takes. To mypy, `complex` covers bool, int and float.
Operand: TypeAlias = (
    "TensorLike | np.ndarray | np.generic | complex | str | bytes | Dimension | TensorShape | Sequence[Operand]"
)
# What `as_shape` takes. None is an unknown rank, or an unknown size.
ShapeLike: TypeAlias = "TensorShape | Iterable[int | Dimension | None] | int | Dimension | None"
# What `as_dtype` takes.
DTypeLike: TypeAlias = "DType | np.dtype | type | str | int"
