"""`tf.contrib.distributions.bijectors`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.distributions.bijectors.affine import Affine as Affine
    from gpugraph.addons.distributions.bijectors.affine import AffineLinearOperator as AffineLinearOperator
    from gpugraph.addons.distributions.bijectors.affine import AffineScalar as AffineScalar
    from gpugraph.addons.distributions.bijectors.base import Bijector as Bijector
    from gpugraph.addons.distributions.bijectors.base import ConditionalBijector as ConditionalBijector
    from gpugraph.addons.distributions.bijectors.composite import Chain as Chain
    from gpugraph.addons.distributions.bijectors.composite import Inline as Inline
    from gpugraph.addons.distributions.bijectors.composite import Invert as Invert
    from gpugraph.addons.distributions.bijectors.elementwise import AbsoluteValue as AbsoluteValue
    from gpugraph.addons.distributions.bijectors.elementwise import Exp as Exp
    from gpugraph.addons.distributions.bijectors.elementwise import Gumbel as Gumbel
    from gpugraph.addons.distributions.bijectors.elementwise import Identity as Identity
    from gpugraph.addons.distributions.bijectors.elementwise import Kumaraswamy as Kumaraswamy
    from gpugraph.addons.distributions.bijectors.elementwise import PowerTransform as PowerTransform
    from gpugraph.addons.distributions.bijectors.elementwise import Sigmoid as Sigmoid
    from gpugraph.addons.distributions.bijectors.elementwise import SinhArcsinh as SinhArcsinh
    from gpugraph.addons.distributions.bijectors.elementwise import Softplus as Softplus
    from gpugraph.addons.distributions.bijectors.elementwise import Softsign as Softsign
    from gpugraph.addons.distributions.bijectors.elementwise import Square as Square
    from gpugraph.addons.distributions.bijectors.flows import BatchNormalization as BatchNormalization
    from gpugraph.addons.distributions.bijectors.flows import MaskedAutoregressiveFlow as MaskedAutoregressiveFlow
    from gpugraph.addons.distributions.bijectors.flows import RealNVP as RealNVP
    from gpugraph.addons.distributions.bijectors.flows import (
        masked_autoregressive_default_template as masked_autoregressive_default_template,
    )
    from gpugraph.addons.distributions.bijectors.flows import masked_dense as masked_dense
    from gpugraph.addons.distributions.bijectors.flows import real_nvp_default_template as real_nvp_default_template
    from gpugraph.addons.distributions.bijectors.triangular import CholeskyOuterProduct as CholeskyOuterProduct
    from gpugraph.addons.distributions.bijectors.triangular import FillTriangular as FillTriangular
    from gpugraph.addons.distributions.bijectors.triangular import MatrixInverseTriL as MatrixInverseTriL
    from gpugraph.addons.distributions.bijectors.triangular import ScaleTriL as ScaleTriL
    from gpugraph.addons.distributions.bijectors.triangular import TransformDiagonal as TransformDiagonal
    from gpugraph.addons.distributions.bijectors.vectors import Ordered as Ordered
    from gpugraph.addons.distributions.bijectors.vectors import Permute as Permute
    from gpugraph.addons.distributions.bijectors.vectors import Reshape as Reshape
    from gpugraph.addons.distributions.bijectors.vectors import SoftmaxCentered as SoftmaxCentered

_namespaces.complete(__name__)
