"""Collectives on a GPU: through NCCL where it reaches every rank, and otherwise through the host."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import cupy
import numpy as np

from ...collectives.kernels import Collective
from ...collectives.mpi import Mpi
from ...collectives.world import World
from ...kernels.xp import Namespace
from ...support import signals
from .arrays import GpuArrays


def exchange(xp: Namespace, collective: Collective, wait: Callable[..., Any]) -> list[cupy.ndarray]:
    """The Session's lock is released for the handshake, and held for the work on the GPU's stream."""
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
            return collective.transfer(nccl.connect(world, handshake.gpus), arrays, handshake)
        on_host = list(map(np.asarray, xp.transfers.download(arrays)))
        results = collective.transfer(Mpi(world.communicator), on_host, handshake)
        return list(map(xp.asarray, results))
