"""Sums, gathers and broadcasts between the ranks of an MPI job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..kernels.registry import Need, backend_kernel, kernel, shape_text
from ..kernels.xp import Array, Namespace
from ..passes.overlap import FINISH, START
from ..support import denormals, signals
from .world import Handshake, World


class Collective(NamedTuple):
    """What one rank asks for."""

    purpose: str  # in words, which must be the same on every rank
    arrays: Sequence[Array]
    # From a link (Mpi or Nccl), the arrays as that link takes them, and the handshake, to the results.
    transfer: Callable[[Any, Sequence[Array | np.ndarray], Handshake], list[Array]]
    rows: int = 0
    adds: bool = False


Wait = Callable[..., Any]  # a kernel's `wait`, which is needed since other ranks may be far behind
Finish = Callable[[Wait], list[Array]]  # gives the results of a collective that has been started
# Starts a collective. The last argument says whether there is other work to do before it is finished.
Exchange = Callable[[Namespace, Collective, Wait, bool], Finish]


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
    exchange: Exchange, op: str, xp: Namespace, *tensors: Array, node: str, wait: Wait, root_rank: int = 0
) -> list[Array]:
    return exchange(xp, _COLLECTIVES[op](*tensors, node=node, root_rank=root_rank), wait, False)(wait)


def _start(
    exchange: Exchange, xp: Namespace, *tensors: Array, op: str, node: str, wait: Wait, root_rank: int = 0
) -> np.ndarray:
    handle = np.empty((), object)
    handle[()] = exchange(xp, _COLLECTIVES[op](*tensors, node=node, root_rank=root_rank), wait, True)
    return handle


@kernel(FINISH, host_inputs=("handle",), needs=(Need.WAIT,), opaque=True, is_collective=True)
def finish(xp: Namespace, handle: np.ndarray, *, wait: Wait) -> list[Array]:
    return handle.item()(wait)


def on_host(xp: Namespace, transfer: Callable[[], list[Array]], wait: Wait, overlaps: bool) -> Finish:
    """Make a transfer between host arrays, now or in the background."""
    outcome = partial(denormals.flushed, transfer)
    if not overlaps:  # it must not wait to be finished, since later collectives would pass it
        results = wait(signals.held, outcome)
        return lambda wait: list(map(xp.asarray, results))
    outcome = wait(signals.held, World.joined().start, outcome)
    return lambda wait: list(map(xp.asarray, wait(signals.held, outcome)))


def _through_mpi(xp: Namespace, collective: Collective, wait: Wait, overlaps: bool) -> Finish:
    world = World.joined()
    arrays = list(map(np.asarray, collective.arrays))

    def transfer() -> list[Array]:
        with world.handshake(collective.purpose, collective.rows) as handshake:
            return collective.transfer(world.link, arrays, handshake)

    # Within one host a transfer is all work for the CPU, which the run is using.
    return on_host(xp, transfer, wait, overlaps and world.spans_hosts)


def register_exchange(kind: str, exchange: Exchange) -> None:
    """Give one kind of backend its own way to carry out collectives."""
    backend_kernel(kind, START)(partial(_start, exchange))
    for op in _COLLECTIVES:
        backend_kernel(kind, op)(partial(_run, exchange, op))


_TRAITS: dict[str, Any] = {"needs": (Need.NODE, Need.WAIT), "opaque": True, "keeps": True, "is_collective": True}
kernel(START, host_outputs=True, is_internal=True, **_TRAITS)(partial(_start, _through_mpi))
for _op in _COLLECTIVES:
    kernel(_op, **_TRAITS)(partial(_run, _through_mpi, _op))
