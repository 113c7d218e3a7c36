"""Training across processes and hosts through MPI, with Horovod's interface."""

from gpugraph.distribute._allreduce import allreduce
from gpugraph.distribute._compression import Compression
from gpugraph.distribute._job import init, local_rank, local_size, rank, shutdown, size
from gpugraph.distribute._training import (
    BroadcastGlobalVariablesHook,
    DistributedOptimizer,
    broadcast_global_variables,
    broadcast_variables,
)
from gpugraph.ops.io.collectives import allgather, broadcast

# After `import gpugraph as tf`, this package is also `tf.distribute`.
from gpugraph.training.strategies import (
    HierarchicalCopyAllReduce,
    MirroredStrategy,
    NcclAllReduce,
    OneDeviceStrategy,
    ReductionToOneDevice,
)

__all__ = [
    "BroadcastGlobalVariablesHook",
    "Compression",
    "DistributedOptimizer",
    "HierarchicalCopyAllReduce",
    "MirroredStrategy",
    "NcclAllReduce",
    "OneDeviceStrategy",
    "ReductionToOneDevice",
    "allgather",
    "allreduce",
    "broadcast",
    "broadcast_global_variables",
    "broadcast_variables",
    "init",
    "local_rank",
    "local_size",
    "rank",
    "shutdown",
    "size",
]
