"""`tf.contrib.nccl`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.nccl import broadcast as broadcast
    from gpugraph.addons.nccl import reduce_sum as reduce_sum
    from gpugraph.addons.nccl import all_max as all_max
    from gpugraph.addons.nccl import all_min as all_min
    from gpugraph.addons.nccl import all_prod as all_prod
    from gpugraph.addons.nccl import all_sum as all_sum

_namespaces.complete(__name__)
