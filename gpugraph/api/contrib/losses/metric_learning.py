"""`tf.contrib.losses.metric_learning`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.slim.metric_learning import (
        contrastive_loss as contrastive_loss, lifted_struct_loss as lifted_struct_loss, npairs_loss as npairs_loss,
        npairs_loss_multilabel as npairs_loss_multilabel, triplet_semihard_loss as triplet_semihard_loss,
    )

_namespaces.complete(__name__)
