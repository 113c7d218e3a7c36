"""Checks of tensors, and small builders, under the names that `contrib.framework` has for them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.framework import nest, nest_paths
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.specs import TensorSpec
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike
from gpugraph.networks import weighting
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.control_flow.cases import case
from gpugraph.ops.control_flow.cond import Branch, smart_constant_value
from gpugraph.ops.io import callbacks
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_sum


class BoundedTensorSpec(TensorSpec):
    """A TensorSpec with the least and the greatest value of each element. The bounds broadcast to the shape."""

    def __init__(
        self, shape: ShapeLike, dtype: DTypeLike, minimum: ArrayLike, maximum: ArrayLike, name: str | None = None
    ) -> None:
        super().__init__(shape, dtype, name)
        if minimum is None or maximum is None:
            raise ValueError("A BoundedTensorSpec needs both a minimum and a maximum.")
        self.minimum = self._bound(minimum, "minimum")
        self.maximum = self._bound(maximum, "maximum")

    def _bound(self, value: ArrayLike, role: str) -> np.ndarray:
        bound = np.array(value, self.dtype.as_numpy_dtype)
        try:
            shapes.broadcast_static_shape(self.shape, as_shape(bound.shape))
        except ValueError as error:
            raise ValueError(f"{role} is not compatible with shape: {error}") from None
        bound.setflags(write=False)
        return bound

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> Self:
        """A copy of `spec`. If that has no bounds, they are its dtype's."""
        bounds = getattr(spec, "minimum", spec.dtype.min), getattr(spec, "maximum", spec.dtype.max)
        return cls(spec.shape, spec.dtype, *bounds, name or spec.name)

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, minimum={self.minimum.tolist()}, maximum={self.maximum.tolist()})"

    def _serialize(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.minimum.tolist(), self.maximum.tolist(), self.name


def assert_scalar_int(tensor: Operand, name: str | None = None) -> Tensor:
    """`tensor`, once its static shape and its dtype are seen to be those of one integer."""
    with name_scope(name, "assert_scalar_int", [tensor]) as scope:
        tensor = convert_to_tensor(tensor)
        if not tensor.dtype.is_integer:
            raise ValueError(f"{tensor.name} has dtype {tensor.dtype.name}, where an integer is needed.")
        return assertions.assert_scalar(tensor, name=scope)


def reduce_sum_n(tensors: Sequence[TensorLike], name: str | None = None) -> Tensor:
    """The sum of all the elements of some tensors."""
    if not tensors:
        raise ValueError("No tensors provided.")
    with name_scope(name, "reduce_sum_n", tensors) as scope:
        sums = [reduce_sum(each, name=f"{each.op.name}/sum") for each in tensors]
        return sums[0] if len(sums) == 1 else add_n(sums, name=scope)


def remove_squeezable_dimensions(
    predictions: Operand, labels: Operand, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Drop a last axis of size 1 from whichever has one axis more."""
    labels, predictions = weighting.remove_squeezable_dimensions(labels, predictions, name=name)
    return predictions, labels


def with_shape(expected_shape: Tensor | Sequence[int | None], tensor: Tensor) -> Tensor:
    """`tensor`, checked to have a shape: while the graph is built if that can be told, and otherwise in each run."""
    if isinstance(tensor, SparseTensor):
        raise ValueError("SparseTensor not supported.")
    with name_scope(f"{tensor.op.name}/", values=[tensor]):
        if not isinstance(expected_shape, TensorLike):
            tensor.shape.assert_is_compatible_with(expected_shape)
            return tensor if tensor.shape.is_fully_defined() else shapes.ensure_shape(tensor, expected_shape)
        if not expected_shape.dtype.is_integer:
            raise ValueError(f"A shape consists of integers, unlike {expected_shape}.")
        message = f"Wrong shape for {tensor.name}."
        actual = shapes.shape(tensor)
        same_rank = assertions.assert_equal(shapes.size(expected_shape), shapes.rank(tensor), message=message)
        with control_dependencies([same_rank]):
            same_sizes = assertions.assert_equal(cast(identity(expected_shape), actual.dtype), actual, message=message)
        with control_dependencies([same_sizes]):
            return identity(tensor)


def with_same_shape(expected_tensor: Tensor, tensor: Tensor) -> Tensor:
    """`tensor`, checked to have the shape of another."""
    known = expected_tensor.shape
    return with_shape(known.as_list() if known.is_fully_defined() else shapes.shape(expected_tensor), tensor)


def smart_case(
    pred_fn_pairs: Mapping[Tensor, Branch] | Sequence[tuple[Operand, Branch]],
    default: Branch | None = None,
    exclusive: bool = False,
    name: str = "smart_case",
) -> Any:
    """As `case`, but no branch is built that predicates known without a run rule out."""
    given = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, Mapping) else pred_fn_pairs)
    pairs = [(pred, branch) for pred, branch in given if smart_constant_value(pred) is not False]
    if not exclusive or len(pairs) == 1:
        undecided = list(itertools.takewhile(lambda pair: smart_constant_value(pair[0]) is None, pairs))
        if len(undecided) < len(pairs):
            default = pairs[len(undecided)][1]
        pairs = undecided
    if default is not None and not pairs:
        return default()
    return case([(convert_to_tensor(pred), branch) for pred, branch in pairs or given], default, exclusive, name=name)


def py_func(
    func: Callable[..., Any],
    args: Iterable[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    output_types: Any = None,
    output_shapes: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """`tf.py_func` for nested arguments and results. The types and shapes may be functions of the arguments."""
    arguments = list(args), dict(kwargs or {})
    types, sizes = (
        each(*arguments[0], **arguments[1]) if callable(each) else each for each in (output_types, output_shapes)
    )

    def flattened(*values: np.ndarray) -> list[Any]:
        positional, keywords = nest.pack_sequence_as(arguments, values)
        results = func(*positional, **keywords)
        return [] if types is None else nest_paths.flatten_up_to(types, results, check_types=False)

    outputs: Any = callbacks.py_func(
        flattened, nest.flatten(arguments), [] if types is None else nest.flatten(types), stateful, name
    )
    if types is None:
        return outputs
    if sizes is not None:
        for output, shape in zip(outputs, nest_paths.flatten_up_to(types, sizes, check_types=False), strict=True):
            output.set_shape(shape)
    return nest.pack_sequence_as(types, outputs)
