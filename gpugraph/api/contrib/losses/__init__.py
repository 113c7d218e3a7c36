"""`tf.contrib.losses`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.slim.losses import (
    absolute_difference as absolute_difference, add_loss as add_loss, compute_weighted_loss as compute_weighted_loss,
    cosine_distance as cosine_distance, hinge_loss as hinge_loss, log_loss as log_loss,
    mean_squared_error as mean_squared_error, sigmoid_cross_entropy as sigmoid_cross_entropy,
    softmax_cross_entropy as softmax_cross_entropy, sparse_softmax_cross_entropy as sparse_softmax_cross_entropy,
)
from gpugraph.networks.losses.weighted import (
    get_losses as get_losses, get_regularization_losses as get_regularization_losses, get_total_loss as get_total_loss,
)

if _typing.TYPE_CHECKING:
    from gpugraph.addons.slim.losses import mean_pairwise_squared_error as mean_pairwise_squared_error

_namespaces.complete(__name__)
