"""`tf.distribute`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.server import Server as Server
    from gpugraph.training.strategies import (
        CrossDeviceOps as CrossDeviceOps, HierarchicalCopyAllReduce as HierarchicalCopyAllReduce,
        InputContext as InputContext, MirroredStrategy as MirroredStrategy, NcclAllReduce as NcclAllReduce,
        OneDeviceStrategy as OneDeviceStrategy, ReductionToOneDevice as ReductionToOneDevice,
    )

_namespaces.complete(__name__)
