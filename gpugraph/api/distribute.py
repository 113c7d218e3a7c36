"""`tf.distribute`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.server import Server as Server
    from gpugraph.training.strategies import OneDeviceStrategy as OneDeviceStrategy
    from gpugraph.training.strategies import MirroredStrategy as MirroredStrategy
    from gpugraph.training.strategies import InputContext as InputContext
    from gpugraph.training.strategies import ReductionToOneDevice as ReductionToOneDevice
    from gpugraph.training.strategies import NcclAllReduce as NcclAllReduce
    from gpugraph.training.strategies import HierarchicalCopyAllReduce as HierarchicalCopyAllReduce
    from gpugraph.training.strategies import CrossDeviceOps as CrossDeviceOps

_namespaces.complete(__name__)
