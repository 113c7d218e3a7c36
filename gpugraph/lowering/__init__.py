"""From a Graph to a Program: prune, schedule and lower."""

from gpugraph.lowering.calls import is_reference
from gpugraph.lowering.lowering import lower
from gpugraph.lowering.origins import origin_of
from gpugraph.lowering.pruning import Subgraph, prune
from gpugraph.lowering.queue_order import deferred_enqueues

__all__ = ["Subgraph", "deferred_enqueues", "is_reference", "lower", "origin_of", "prune"]
