"""`tf.distribute`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.per_replica import ReduceOp as ReduceOp
    from gpugraph.training.strategies import in_cross_replica_context as in_cross_replica_context
    from gpugraph.training.strategies import get_replica_context as get_replica_context
    from gpugraph.training.strategies import has_strategy as has_strategy
    from gpugraph.training.strategies import get_strategy as get_strategy
    from gpugraph.training.strategies import InputReplicationMode as InputReplicationMode
    from gpugraph.training.strategies import ReplicaContext as ReplicaContext
    from gpugraph.training.strategies import Strategy as Strategy
    from gpugraph.training.server import Server as Server
    from gpugraph.training.strategies import (
        CrossDeviceOps as CrossDeviceOps, HierarchicalCopyAllReduce as HierarchicalCopyAllReduce,
        InputContext as InputContext, MirroredStrategy as MirroredStrategy, NcclAllReduce as NcclAllReduce,
        OneDeviceStrategy as OneDeviceStrategy, ReductionToOneDevice as ReductionToOneDevice,
    )

_namespaces.complete(__name__)
