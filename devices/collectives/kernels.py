"""Sums, gathers and broadcasts between the ranks of an MPI job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from ..kernels.registry import Array, Namespace, kernel, shape_text
from ..support import denormals, signals
from .mpi import Mpi
from .world import Roll, World

# From a link (Mpi or Nccl), the arrays as that link takes them, and the roll, to the results.
Transfer = Callable[[Any, Sequence[Array], Roll], list[Array]]


def _exchange(
    xp: Namespace,
    wait: Callable[..., Any],
    purpose: str,
    arrays: Sequence[Array],
    transfer: Transfer,
    rows: int = 0,
    adds: bool = False,
) -> list[Array]:
    """Other ranks may be far behind, so the Session's lock is held only for work on the GPU."""
    world = World.joined()

    def through_host() -> list[Array]:
        with world.turn(purpose, rows) as roll:
            return transfer(Mpi(world.communicator), arrays, roll)

    if isinstance(arrays[0], np.ndarray):
        return wait(signals.held, denormals.flushed, through_host)

    from ..backends.cuda import nccl

    xp.traffic.confirm_checks()  # what follows a failed check must not reach the other ranks' variables
    card = nccl.card_number(xp.traffic.gpu.card) if not adds or nccl.can_add(arrays[0].dtype) else 0
    with ExitStack() as turn:
        roll = wait(signals.held, turn.enter_context, world.turn(purpose, rows, card))
        if nccl.links(roll.cards):
            return transfer(nccl.connect(world, roll.cards), arrays, roll)
        return list(map(xp.asarray, transfer(Mpi(world.communicator), xp.traffic.download(arrays), roll)))


@kernel("HorovodAllreduce", "HorovodGroupedAllreduce", opaque=True, keeps=True)
def allreduce(xp: Namespace, *tensors: Array, node: str, wait: Callable[..., Any]) -> list[Array]:
    purpose = f"sums {tensors[0].dtype} {' '.join(shape_text(each.shape) for each in tensors)} in '{node}'"
    return _exchange(xp, wait, purpose, tensors, lambda link, arrays, _: link.allreduce(arrays), adds=True)


@kernel("HorovodAllgather", opaque=True, keeps=True)
def allgather(xp: Namespace, tensor: Array, *, node: str, wait: Callable[..., Any]) -> list[Array]:
    if not tensor.ndim:
        raise ValueError("allgather joins tensors along their first axis, so it takes no scalar.")
    purpose = f"gathers {tensor.dtype} {shape_text(('?', *tensor.shape[1:]))} in '{node}'"
    return _exchange(
        xp, wait, purpose, [tensor], lambda link, arrays, roll: [link.allgather(*arrays, roll.rows)], len(tensor)
    )


@kernel("HorovodBroadcast", opaque=True, keeps=True)
def broadcast(xp: Namespace, tensor: Array, *, root_rank: int, node: str, wait: Callable[..., Any]) -> list[Array]:
    if not 0 <= root_rank < (size := World.joined().size):
        raise ValueError(f"root_rank is {root_rank}, but the ranks are 0 to {size - 1}.")
    purpose = f"broadcasts {tensor.dtype} {shape_text(tensor.shape)} from rank {root_rank} in '{node}'"
    return _exchange(xp, wait, purpose, [tensor], lambda link, arrays, _: [link.broadcast(*arrays, root_rank)])
