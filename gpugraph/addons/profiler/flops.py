"""How many floating-point operations a node takes, by TF's conventions, which papers quote."""

from __future__ import annotations

import math
from collections.abc import Callable

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor


def _size(tensor: Tensor) -> int:
    tensor.shape.assert_is_fully_defined()
    return math.prod(tensor.shape.as_list())


def _result(op: Operation) -> int:
    return _size(op.outputs[0])


def _matmul(op: Operation) -> int:
    _size(op.inputs[0])
    is_turned = op.attrs.get("transpose_a") or op.attrs.get("adj_x")
    return 2 * _result(op) * op.inputs[0].shape.as_list()[-2 if is_turned else -1]


def _filtering(axes: slice) -> Callable[[Operation], int]:
    """For an op that multiplies and adds along these axes of its filter."""

    def count(op: Operation) -> int:
        op.inputs[1].shape.assert_is_fully_defined()
        return 2 * _result(op) * math.prod(op.inputs[1].shape.as_list()[axes])

    return count


def _conv_gradient(op: Operation, image: Tensor, kernel: Tensor) -> int:
    return 2 * _size(image) * _size(kernel) // (image.shape.as_list()[-1] * math.prod(op.attrs["strides"]))


def _window(op: Operation) -> int:
    return math.prod(op.attrs["ksize"])


# Like TF's, this lacks AddV2, BatchMatMulV2, the activations and the fused normalizations.
_FOR_EACH_RESULT = {
    1: """Add AssignAdd AssignSub BiasAdd Equal Greater GreaterEqual Less LessEqual Log Maximum Minimum Mul Neg NotEqual
        Pow RealDiv Reciprocal Square Sub""",
    2: "Rsqrt SquaredDifference",
    4: "RsqrtGrad",
    5: "Softmax",
}
_FACTORS = {op_type: factor for factor, op_types in _FOR_EACH_RESULT.items() for op_type in op_types.split()}
_COUNTS: dict[str, Callable[[Operation], int]] = {
    **dict.fromkeys(("MatMul", "BatchMatMul"), _matmul),
    **dict.fromkeys(("Conv2D", "Conv3D"), _filtering(slice(-1))),
    **dict.fromkeys(("DepthwiseConv2dNative", "Dilation2D"), _filtering(slice(2))),
    **dict.fromkeys(("Sum", "ArgMax", "ArgMin", "BiasAddGrad"), lambda op: _size(op.inputs[0]) - _result(op)),
    **dict.fromkeys(("AvgPool", "MaxPool"), lambda op: _window(op) * _result(op)),
    "Mean": lambda op: _size(op.inputs[0]),
    "L2Loss": lambda op: 3 * _size(op.inputs[0]) - 1,
    "AddN": lambda op: _result(op) * (len(op.inputs) - 1),
    "AvgPoolGrad": lambda op: 2 * _window(op) * _size(op.inputs[1]),
    "MaxPoolGrad": lambda op: (_window(op) + 1) * _size(op.inputs[1]),
    "Conv2DBackpropInput": lambda op: _conv_gradient(op, op.outputs[0], op.inputs[1]),
    "Conv2DBackpropFilter": lambda op: _conv_gradient(op, op.inputs[0], op.outputs[0]),
}


def flops(op: Operation) -> int | None:
    """The count; 0 for an op that has no convention, and None if a shape is not fully known."""
    try:
        if op.type in _FACTORS:
            return _FACTORS[op.type] * _result(op)
        return _COUNTS[op.type](op) if op.type in _COUNTS else 0
    except ValueError:
        return None
