"""Sums, gathers and broadcasts between the ranks of an MPI job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..kernels.registry import Need, backend_kernel, kernel, shape_text
from ..kernels.xp import Array, Namespace
from ..support import denormals, signals
from .mpi import Mpi
from .world import Handshake, World


class Collective(NamedTuple):
    """What one rank asks for."""

    purpose: str  # in words, which must be the same on every rank
    arrays: Sequence[Array]
    # From a link (Mpi or Nccl), the arrays as that link takes them, and the handshake, to the results.
    transfer: Callable[[Any, Sequence[Array | np.ndarray], Handshake], list[Array]]
    rows: int = 0
    adds: bool = False


# Carries a collective out. It is given the kernel's `wait`, since other ranks may be far behind.
Exchange = Callable[[Namespace, Collective, Callable[..., Any]], list[Array]]


def _allreduce(*tensors: Array, node: str, root_rank: int) -> Collective:
    purpose = f"sums {tensors[0].dtype} {' '.join(shape_text(each.shape) for each in tensors)} in '{node}'"
    return Collective(purpose, tensors, lambda link, arrays, _: link.allreduce(arrays), adds=True)


def _allgather(tensor: Array, *, node: str, root_rank: int) -> Collective:
    if not tensor.ndim:
        raise ValueError("allgather joins tensors along their first axis, so it takes no scalar.")
    purpose = f"gathers {tensor.dtype} {shape_text(('?', *tensor.shape[1:]))} in '{node}'"
    return Collective(
        purpose, [tensor], lambda link, arrays, handshake: [link.allgather(*arrays, handshake.rows)], len(tensor)
    )


def _broadcast(tensor: Array, *, node: str, root_rank: int) -> Collective:
    size = World.joined().size
    if not 0 <= root_rank < size:
        raise ValueError(f"root_rank is {root_rank}, but the ranks are 0 to {size - 1}.")
    purpose = f"broadcasts {tensor.dtype} {shape_text(tensor.shape)} from rank {root_rank} in '{node}'"
    return Collective(purpose, [tensor], lambda link, arrays, _: [link.broadcast(*arrays, root_rank)])


_COLLECTIVES: dict[str, Callable[..., Collective]] = {
    "HorovodAllreduce": _allreduce,
    "HorovodGroupedAllreduce": _allreduce,
    "HorovodAllgather": _allgather,
    "HorovodBroadcast": _broadcast,
}


def _run(
    describe: Callable[..., Collective],
    exchange: Exchange,
    xp: Namespace,
    *tensors: Array,
    node: str,
    wait: Callable[..., Any],
    root_rank: int = 0,
) -> list[Array]:
    return exchange(xp, describe(*tensors, node=node, root_rank=root_rank), wait)


def _through_mpi(xp: Namespace, collective: Collective, wait: Callable[..., Any]) -> list[Array]:
    world = World.joined()
    arrays = list(map(np.asarray, collective.arrays))

    def exchange() -> list[Array]:
        with world.handshake(collective.purpose, collective.rows) as handshake:
            return collective.transfer(Mpi(world.communicator), arrays, handshake)

    return list(map(xp.asarray, wait(signals.held, denormals.flushed, exchange)))


def register_exchange(kind: str, exchange: Exchange) -> None:
    """Give one kind of backend its own way to carry out collectives."""
    for op, describe in _COLLECTIVES.items():
        backend_kernel(kind, op)(partial(_run, describe, exchange))


for _op, _describe in _COLLECTIVES.items():
    kernel(_op, needs=(Need.NODE, Need.WAIT), opaque=True, keeps=True)(partial(_run, _describe, _through_mpi))
