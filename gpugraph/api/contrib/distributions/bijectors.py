"""`tf.contrib.distributions.bijectors`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.distributions.bijectors.affine import (
        Affine as Affine, AffineLinearOperator as AffineLinearOperator, AffineScalar as AffineScalar,
    )
    from gpugraph.addons.distributions.bijectors.base import (
        Bijector as Bijector, ConditionalBijector as ConditionalBijector,
    )
    from gpugraph.addons.distributions.bijectors.composite import Chain as Chain, Inline as Inline, Invert as Invert
    from gpugraph.addons.distributions.bijectors.elementwise import (
        AbsoluteValue as AbsoluteValue, Exp as Exp, Gumbel as Gumbel, Identity as Identity, Kumaraswamy as Kumaraswamy,
        PowerTransform as PowerTransform, Sigmoid as Sigmoid, SinhArcsinh as SinhArcsinh, Softplus as Softplus,
        Softsign as Softsign, Square as Square,
    )
    from gpugraph.addons.distributions.bijectors.flows import (
        BatchNormalization as BatchNormalization, MaskedAutoregressiveFlow as MaskedAutoregressiveFlow,
        RealNVP as RealNVP, masked_autoregressive_default_template as masked_autoregressive_default_template,
        masked_dense as masked_dense, real_nvp_default_template as real_nvp_default_template,
    )
    from gpugraph.addons.distributions.bijectors.triangular import (
        CholeskyOuterProduct as CholeskyOuterProduct, FillTriangular as FillTriangular,
        MatrixInverseTriL as MatrixInverseTriL, ScaleTriL as ScaleTriL, TransformDiagonal as TransformDiagonal,
    )
    from gpugraph.addons.distributions.bijectors.vectors import (
        Ordered as Ordered, Permute as Permute, Reshape as Reshape, SoftmaxCentered as SoftmaxCentered,
    )

_namespaces.complete(__name__)
