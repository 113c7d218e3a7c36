"""Second derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework.conversion import constant, required
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray
from gpugraph.ops.math.arithmetic import multiply


def hessians(
    ys: Operand,
    xs: TensorLike | Sequence[TensorLike],
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """For each of `xs`, the second derivatives of the sum of `ys`, with the shape of that input twice over.

    As in TF, no node takes `name`.
    """
    xs = list(xs) if isinstance(xs, Sequence) else [xs]
    differentiate = partial(
        gradients,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
    )
    return [_jacobian(first, x) for first, x in zip(differentiate(ys, xs), xs, strict=True)]


def hessian_vector_product(ys: Operand, xs: Sequence[TensorLike], v: Sequence[Operand]) -> list[Gradient | None]:
    """The Hessian of the sum of `ys` in `xs` times a vector, which has a part for each of `xs`."""
    if len(xs) != len(v):
        raise ValueError(f"xs and v must have the same length, not {len(xs)} and {len(v)}.")
    pairs = zip(gradients(ys, xs), v, strict=True)
    return gradients([multiply(first, stop_gradient(part)) for first, part in pairs if first is not None], xs)


def _jacobian(first: Gradient | None, x: TensorLike) -> Tensor:
    if first is None:
        raise ValueError(f"ys do not depend on {x!r}, so they have no Hessian for it.")
    elements = shapes.reshape(first, [-1])
    count = shapes.size(x)

    def with_row(index: Tensor, rows: TensorArray) -> tuple[Tensor, TensorArray]:
        following = index + 1
        (second,) = gradients(elements[index], x, unconnected_gradients="zero")
        return following, rows.write(index, required(second, "ys"))

    _, rows = while_loop(lambda index, _: index < count, with_row, [constant(0), TensorArray(x.dtype, count)])
    shape = shapes.shape(x)
    return shapes.reshape(rows.stack(), joining.concat([shape, shape], 0))
