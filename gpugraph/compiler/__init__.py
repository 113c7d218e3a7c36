"""From a Graph to a Program: prune, order, lower, fold and merge."""

from gpugraph.compiler.lowering import lower
from gpugraph.compiler.origins import origin_of
from gpugraph.compiler.passes import optimize
from gpugraph.compiler.pruning import Subgraph, prune

__all__ = ["Subgraph", "lower", "optimize", "origin_of", "prune"]
