"""What the public functions accept in the place of a tensor, a shape or a dtype, and the signatures of an op's rules.

The aliases are strings, since the classes that they name import this module.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    import os

    from gpugraph.devices import DeviceSpec
    from gpugraph.formats import protos
    from gpugraph.framework.composite import CompositeTensor
    from gpugraph.framework.dtypes import DType
    from gpugraph.framework.indexed_slices import IndexedSlices
    from gpugraph.framework.operation import Operation
    from gpugraph.framework.tensor import Tensor, TensorLike
    from gpugraph.framework.tensor_shape import Dimension, TensorShape

# What `convert_to_tensor` takes. To mypy, `complex` covers bool, int and float.
Operand: TypeAlias = """(
    TensorLike | IndexedSlices | np.ndarray | np.generic | complex | str | bytes | Dimension | TensorShape
    | os.PathLike[str] | Sequence[Operand]
)"""
# What passes through branches and loops.
Symbolic: TypeAlias = "Tensor | CompositeTensor"
# An operand that Python's arithmetic is applied to as it stands, which rules out lists.
Numeric: TypeAlias = "TensorLike | np.ndarray | float"
# One number, known while the graph is built or only in a run.
Scalar: TypeAlias = "TensorLike | float"
# What `as_dimension` takes. None is an unknown size.
Size: TypeAlias = "int | np.integer | Dimension | None"
# What `as_shape` takes. None is an unknown rank.
ShapeLike: TypeAlias = "TensorShape | protos.TensorShapeProto | Iterable[Size] | Size"
# A size that is an int if it is known while the graph is built, and a scalar tensor otherwise.
Length: TypeAlias = "int | Tensor"
# A window's size, strides or dilations: one for all axes, or one for each.
Ints: TypeAlias = int | Sequence[int]
# What `as_dtype` takes.
DTypeLike: TypeAlias = "DType | np.dtype | type | str | int"
# What may stand between a tensor's square brackets.
Index: TypeAlias = "Operand | slice | EllipsisType | Sequence[Index] | None"
# What `tf.device` takes. None drops the requests of outer blocks.
DeviceRequest: TypeAlias = "str | DeviceSpec | Callable[[Operation], str | DeviceSpec | None] | None"
# What stands for an operation where one is waited for or colocated with.
OpLike: TypeAlias = "Operation | TensorLike | IndexedSlices | str"
# Usually one of GraphKeys.
CollectionKey: TypeAlias = Hashable
# Keys are tensors, their names, composites or tuples of these; values are whatever NumPy makes an array of.
FeedDict: TypeAlias = Mapping[Any, Any]

# Gives the shape of the one output, or a sequence of shapes if there are several outputs or a list of them.
ShapeRule: TypeAlias = "Callable[[Operation], ShapeLike | Sequence[ShapeLike]]"
# A quantity that a static shape gives, such as its rank. None is unknown.
Measure: TypeAlias = "Callable[[TensorShape], int | Sequence[int | None] | None]"
# The gradient with respect to one tensor.
Gradient: TypeAlias = "Tensor | IndexedSlices"
# For each input of an op: its gradient, or None if none flows.
InputGradients: TypeAlias = "Sequence[Gradient | None]"
# A reverse-mode rule, or vector-Jacobian product. Takes the Operation and a gradient for each output.
VJP: TypeAlias = "Callable[..., InputGradients]"
