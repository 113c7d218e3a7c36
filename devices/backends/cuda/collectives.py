"""Collectives on a GPU: through NCCL where it reaches every rank, and otherwise through the host."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial

import numpy as np

from ...collectives.kernels import Collective, Finish, Wait, on_host
from ...collectives.world import World
from ...kernels.xp import Array, Namespace
from ...support import signals
from .arrays import GpuArrays


def exchange(xp: Namespace, collective: Collective, wait: Wait, overlaps: bool) -> Finish:
    """The Session's lock is released while other ranks are waited for, and held for the work on the GPU's stream."""
    from . import nccl

    assert isinstance(xp, GpuArrays)
    world = World.joined()
    arrays = collective.arrays
    xp.transfers.confirm_checks()  # what follows a failed check must not reach the other ranks' variables
    can_use_nccl = not collective.adds or nccl.can_add(arrays[0].dtype)
    gpu = nccl.gpu_number(xp.transfers.gpu.info) if can_use_nccl else 0
    with ExitStack() as stack:
        handshake = wait(signals.held, stack.enter_context, world.handshake(collective.purpose, collective.rows, gpu))
        if nccl.links(handshake.gpus):
            link = nccl.connect(world, handshake.gpus)
            in_flight = link.start(partial(collective.transfer, link, arrays, handshake))
            return lambda _: in_flight.results()
        copies = list(map(np.asarray, xp.transfers.download(arrays)))
        open_handshake = stack.pop_all()

    def transfer() -> list[Array]:
        with open_handshake:
            return collective.transfer(world.link, copies, handshake)

    return on_host(xp, transfer, wait, overlaps)
