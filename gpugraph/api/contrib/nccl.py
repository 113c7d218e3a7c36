"""`tf.contrib.nccl`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.nccl import (
        all_max as all_max, all_min as all_min, all_prod as all_prod, all_sum as all_sum, broadcast as broadcast,
        reduce_sum as reduce_sum,
    )

_namespaces.complete(__name__)
