"""Horovod's interface for standalone Keras. Under the `gpugraph` command it is `horovod.keras`."""

from gpugraph.distribute._allreduce import Average, Sum
from gpugraph.distribute._compression import Compression
from gpugraph.distribute._job import init, local_rank, local_size, mpi_threads_supported, rank, shutdown, size
from gpugraph.distribute.keras import callbacks
from gpugraph.distribute.keras._optimizers import DistributedOptimizer, load_model
from gpugraph.distribute.keras._values import allgather, allreduce, broadcast, broadcast_global_variables

__all__ = [
    "Average",
    "Compression",
    "DistributedOptimizer",
    "Sum",
    "allgather",
    "allreduce",
    "broadcast",
    "broadcast_global_variables",
    "callbacks",
    "init",
    "load_model",
    "local_rank",
    "local_size",
    "mpi_threads_supported",
    "rank",
    "shutdown",
    "size",
]
