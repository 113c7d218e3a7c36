"""`tf.queue`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.inputs.queues.queues import (
    FIFOQueue as FIFOQueue, PaddingFIFOQueue as PaddingFIFOQueue, QueueBase as QueueBase,
    RandomShuffleQueue as RandomShuffleQueue,
)

if _typing.TYPE_CHECKING:
    from gpugraph.inputs.queues.queues import PriorityQueue as PriorityQueue

_namespaces.complete(__name__)
