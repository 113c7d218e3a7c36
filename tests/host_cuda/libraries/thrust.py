"""Stands in for Thrust's sorts, which are stable, work along the last axis, and do not wait for the stream."""

from collections.abc import Callable

import numpy as np

from ..machine import Machine
from ..memory import view
from ..streams import Work


def install(machine: Machine) -> None:
    import cupy

    def submit(function: Callable[[], object], *addresses: int) -> None:
        stream = machine.scheduler.local_stream(cupy.cuda.get_current_stream().ptr, "a sort")
        for address in filter(None, addresses):
            machine.memory.require_reachable(address, stream.card, "a sort")
        machine.scheduler.submit(
            stream, Work("a sort", machine.unless_counting(function), addresses, {"library_calls": 1})
        )

    def sort(dtype, data, scratch, shape):
        submit(lambda: view(data, dtype, shape).sort(kind="stable"), data, scratch)

    def argsort(dtype, indices, data, scratch, shape):
        order = view(indices, np.intp, shape)
        submit(lambda: np.copyto(order, view(data, dtype, shape).argsort(kind="stable")), indices, data, scratch)

    def lexsort(dtype, indices, keys, key_count, size):
        order = view(indices, np.intp, (size,))
        submit(lambda: np.copyto(order, np.lexsort(view(keys, dtype, (key_count, size)))), indices, keys)

    vars(cupy.cuda.thrust).update(sort=sort, argsort=argsort, lexsort=lexsort)
