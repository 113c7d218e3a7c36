"""Training across processes and hosts through MPI, with Horovod's interface."""

from gpugraph.distribute._allreduce import Average, Sum, allreduce
from gpugraph.distribute._compression import Compression
from gpugraph.distribute._job import init, local_rank, local_size, mpi_threads_supported, rank, shutdown, size
from gpugraph.distribute._training import (
    BroadcastGlobalVariablesHook,
    DistributedOptimizer,
    broadcast_global_variables,
    broadcast_variables,
)
from gpugraph.ops.io.collectives import allgather, broadcast

# After `import gpugraph as tf`, this package is also `tf.distribute`.
from gpugraph.training.per_replica import ReduceOp
from gpugraph.training.strategies import (
    HierarchicalCopyAllReduce,
    InputContext,
    MirroredStrategy,
    NcclAllReduce,
    OneDeviceStrategy,
    ReductionToOneDevice,
    Strategy,
    get_replica_context,
    get_strategy,
    has_strategy,
    in_cross_replica_context,
)

__all__ = [
    "Average",
    "BroadcastGlobalVariablesHook",
    "Compression",
    "DistributedOptimizer",
    "HierarchicalCopyAllReduce",
    "InputContext",
    "MirroredStrategy",
    "NcclAllReduce",
    "OneDeviceStrategy",
    "ReduceOp",
    "ReductionToOneDevice",
    "Strategy",
    "Sum",
    "allgather",
    "allreduce",
    "broadcast",
    "broadcast_global_variables",
    "broadcast_variables",
    "get_replica_context",
    "get_strategy",
    "has_strategy",
    "in_cross_replica_context",
    "init",
    "local_rank",
    "local_size",
    "mpi_threads_supported",
    "rank",
    "shutdown",
    "size",
]
