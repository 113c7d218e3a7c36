"""Activations that bring a gradient of their own."""

from __future__ import annotations

from gpugraph.autodiff.rules import register_anonymous
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import InputGradients, Operand
from gpugraph.ops.array import core
from gpugraph.ops.math import elementary


def _swish_grad(op: Operation, grad: Tensor, _: Tensor) -> InputGradients:
    features = op.inputs[1]
    with control_dependencies([grad]):  # computed again, so that the forward pass need not keep it
        gate = elementary.sigmoid(features)
    return [None, grad * (gate * (1.0 + features * (1.0 - gate)))]


def swish(features: Operand) -> Tensor:
    """`features * sigmoid(features)`."""
    features = convert_to_tensor(features)
    graph = features.graph
    result = features * elementary.sigmoid(features)
    core.identity(result)  # unused, as in TF, where it counts towards later seeds and names
    with graph.gradient_override_map({"IdentityN": register_anonymous(graph, _swish_grad)}):
        return core.identity_n([result, features])[0]
