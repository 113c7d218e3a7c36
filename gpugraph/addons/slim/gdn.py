"""Generalized divisive normalization (Ballé, Laparra and Simoncelli, 2016), which learned image codecs use."""

from __future__ import annotations

from typing import Any

from gpugraph.autodiff.rules import register_anonymous
from gpugraph.framework.conversion import constant
from gpugraph.framework.dtypes import DType
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import InputGradients, ShapeLike
from gpugraph.networks.layers.arguments import as_function, channel_order, known_size, op_format
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.types import ScopeLike
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.linalg.diagonals import eye
from gpugraph.ops.math.arithmetic import maximum, square
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import sqrt
from gpugraph.ops.nn.activations import bias_add
from gpugraph.ops.nn.convolution import convolution
from gpugraph.variables.regularizers import Regularizer


def _bound_gradient(op: Operation, grad: Tensor) -> InputGradients:
    x, bound = op.inputs
    return [cast((x >= bound) | (grad < 0), grad.dtype) * grad, None]


def _at_least(x: TensorLike, bound: Tensor) -> Tensor:
    """`maximum`, whose gradient also flows below the bound if it leads back up to it."""
    with bound.graph.gradient_override_map({"Maximum": register_anonymous(bound.graph, _bound_gradient)}):
        return maximum(x, bound, name="GDNLowerBound")


class GDN(Layer):
    """`y[i] = x[i] / sqrt(beta[i] + sum(gamma[j, i] * x[j] ** 2))` over the channels; `inverse` multiplies instead.

    The variables are the square roots of the parameters plus `reparam_offset ** 2`, which keeps those positive.
    """

    def __init__(
        self,
        inverse: bool = False,
        beta_min: float = 1e-06,
        gamma_init: float = 0.1,
        reparam_offset: float = 2**-18,
        data_format: str = "channels_last",
        activity_regularizer: Regularizer | None = None,
        trainable: bool = True,
        name: ScopeLike | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.inverse = inverse
        self._beta_min = beta_min
        self._gamma_init = gamma_init
        self._reparam_offset = reparam_offset
        self.data_format = channel_order(data_format)
        self.input_spec = InputSpec(min_ndim=3, max_ndim=5)

    def build(self, input_shape: ShapeLike) -> None:
        def first_beta(shape: ShapeLike, dtype: DType) -> Tensor:
            least = constant(pedestal, dtype)
            return sqrt(filling.ones([depth], dtype) + least)

        def first_gamma(shape: ShapeLike, dtype: DType) -> Tensor:
            diagonal = eye(depth, dtype=dtype)
            least = constant(pedestal, dtype)
            return sqrt(self._gamma_init * diagonal + least)

        shape = TensorShape(input_shape)
        axis = 1 if self.data_format == "channels_first" else -1
        depth = known_size(shape, axis)
        self.input_spec = InputSpec(ndim=shape.rank, axes={axis: depth})
        pedestal = self._reparam_offset**2
        offset = constant(pedestal, self.dtype)
        beta_bound = constant((self._beta_min + pedestal) ** 0.5, self.dtype)
        gamma_bound = constant(self._reparam_offset, self.dtype)
        beta = self.add_weight("reparam_beta", [depth], initializer=first_beta)
        self.beta = square(_at_least(beta, beta_bound)) - offset
        gamma = self.add_weight("reparam_gamma", [depth, depth], initializer=first_gamma)
        self.gamma = square(_at_least(gamma, gamma_bound)) - offset
        self.built = True

    def call(self, inputs: Tensor) -> Tensor:
        rank = len(inputs.shape) - 2
        layout = op_format(self.data_format, rank)
        kernel = shapes.reshape(self.gamma, [1] * rank + self.gamma.shape.as_list())
        pooled = convolution(square(inputs), kernel, "VALID", data_format=layout)
        norms = sqrt(bias_add(pooled, self.beta, layout))
        outputs = inputs * norms if self.inverse else inputs / norms
        outputs.set_shape(inputs.shape)
        return outputs

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        return TensorShape(input_shape)


gdn = as_function(GDN, "gdn")
