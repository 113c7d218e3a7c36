"""Ops that tell how much memory their device uses."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor import Tensor

for _op_type in ("BytesInUse", "BytesLimit", "MaxBytesInUse"):
    define(_op_type, outputs="out: int64", shape=scalar_shape, grad=NOT_DIFFERENTIABLE, stateful=True)


def BytesInUse() -> Tensor:
    """The bytes that arrays take on this op's device, which must be a GPU."""
    return make_tensor("BytesInUse")


def BytesLimit() -> Tensor:
    """The bytes that this op's device may use."""
    return make_tensor("BytesLimit")


def MaxBytesInUse() -> Tensor:
    """The most bytes that have been in use on this op's GPU; on the CPU, the most that the process has had."""
    return make_tensor("MaxBytesInUse")
