"""`tf.queue`."""

from gpugraph.api import _namespaces
from gpugraph.inputs.queues.queues import (
    FIFOQueue as FIFOQueue, PaddingFIFOQueue as PaddingFIFOQueue, QueueBase as QueueBase,
    RandomShuffleQueue as RandomShuffleQueue,
)

_namespaces.complete(__name__)
