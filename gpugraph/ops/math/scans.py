"""Running sums and products, and running sums in logarithms."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import FLOATS, NUMBERS, DType
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import unchanged_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array.shapes import INDEX_TYPE
from gpugraph.ops.math.factories import Builder, documented


def _scan(
    op_type: str, doc: str, rule: Callable[[Operation, Tensor], Tensor], allowed: frozenset[DType] = NUMBERS
) -> Builder:
    def builder(
        x: Operand, axis: Operand = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> Tensor:
        return apply_op(op_type, x, axis, exclusive=exclusive, reverse=reverse, name=name)

    define(
        op_type,
        "x: T, axis: Tidx",
        "out: T",
        {"exclusive": False, "reverse": False, "T": allowed, "Tidx": INDEX_TYPE},
        shape=unchanged_shape,
        grad=lambda op, grad: [rule(op, grad), None],
    )
    return documented(builder, op_type, f"{doc} With `exclusive`, each leaves out its own element.")


def _summed_backwards(op: Operation, grad: Tensor) -> Tensor:
    return cumsum(grad, op.inputs[1], op.attrs["exclusive"], not op.attrs["reverse"])


def _product_gradient(op: Operation, grad: Tensor) -> Tensor:
    products = cumprod(*op.inputs, op.attrs["exclusive"], op.attrs["reverse"])
    return _summed_backwards(op, products * grad) / op.inputs[0]


def _logsumexp_gradient(op: Operation, grad: Tensor) -> Tensor:
    """The positive and the negative parts of the gradient are each summed backwards, in logarithms."""

    def summed(logarithm: Tensor) -> Tensor:
        total = cumulative_logsumexp(logarithm - op.outputs[0], axis, op.attrs["exclusive"], not op.attrs["reverse"])
        return make_tensor("Exp", total + x)

    x, axis = op.inputs
    positive = make_tensor("SelectV2", grad > 0, make_tensor("Log", grad), grad.dtype.min)
    negative = make_tensor("SelectV2", grad < 0, make_tensor("Log", -grad), grad.dtype.min)
    return summed(positive) - summed(negative)


cumsum = _scan("Cumsum", "The running sums along an axis.", _summed_backwards)
cumprod: Builder = _scan("Cumprod", "The running products along an axis.", _product_gradient)
cumulative_logsumexp: Builder = _scan(
    "CumulativeLogsumexp", "`log(cumsum(exp(x)))` along an axis, without overflow.", _logsumexp_gradient, FLOATS
)
