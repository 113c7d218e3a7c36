"""Second derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework.conversion import constant, required
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.array import joining, shapes
from gpugraph.ops.control_flow.loops import while_loop
from gpugraph.ops.control_flow.tensor_array import TensorArray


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
