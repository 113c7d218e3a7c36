"""`tf.contrib.nn`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.nn import (
        alpha_dropout as alpha_dropout,
        deprecated_flipped_sigmoid_cross_entropy_with_logits as deprecated_flipped_sigmoid_cross_entropy_with_logits,
        deprecated_flipped_softmax_cross_entropy_with_logits as deprecated_flipped_softmax_cross_entropy_with_logits,
        deprecated_flipped_sparse_softmax_cross_entropy_with_logits as deprecated_flipped_sparse_softmax_cross_entropy_with_logits,  # noqa: E501
        rank_sampled_softmax_loss as rank_sampled_softmax_loss,
        sampled_sparse_softmax_loss as sampled_sparse_softmax_loss, scaled_softplus as scaled_softplus,
    )
    from gpugraph.ops.nn.order_statistics import nth_element as nth_element
    from gpugraph.ops.nn.transposed_convolution import conv1d_transpose as conv1d_transpose

_namespaces.complete(__name__)
