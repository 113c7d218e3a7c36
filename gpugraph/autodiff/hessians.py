"""Second derivatives."""

from __future__ import annotations

from collections.abc import Sequence

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Gradient, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.control_flow.functional import map_fn


def hessians(
    ys: Operand,
    xs: TensorLike | Sequence[TensorLike],
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """For each of `xs`, the second derivatives of the sum of `ys`, with the shape of that input twice over."""
    xs = list(xs) if isinstance(xs, Sequence) else [xs]
    firsts = gradients(ys, xs, None, "gradients", colocate_gradients_with_ops, gate_gradients, aggregation_method)
    with name_scope(name, "hessians", xs):
        return [_jacobian(first, x) for first, x in zip(firsts, xs, strict=True)]


def _jacobian(first: Gradient | None, x: TensorLike) -> Tensor:
    if first is None:
        raise ValueError(f"ys do not depend on {x!r}, so they have no Hessian for it.")
    elements = shapes.reshape(first, [-1])

    def row(index: Tensor) -> Tensor:
        (second,) = gradients(elements[index], x, unconnected_gradients="zero")
        assert second is not None
        return convert_to_tensor(second)

    rows = map_fn(row, filling.range_(shapes.size(x)), elements.dtype)
    return shapes.reshape(rows, joining.concat([shapes.shape(x)] * 2, 0))
