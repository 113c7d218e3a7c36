"""From a Graph to a Program: prune, order, lower, fold and merge."""

from gpugraph.compiler.lowering import lower
from gpugraph.compiler.origins import origin_of
from gpugraph.compiler.passes import optimize
from gpugraph.compiler.pruning import Subgraph, prune
from gpugraph.compiler.queue_order import deferred_enqueues

__all__ = ["Subgraph", "deferred_enqueues", "lower", "optimize", "origin_of", "prune"]
