"""Loss scaling within every optimizer, which environment variables turn on as they do in NVIDIA's containers.

A graph has one dynamic scale, so that gradients may be computed by one optimizer and applied by another.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpugraph.devices import switch_from_environment
from gpugraph.framework.graph import Graph, GraphLocal
from gpugraph.framework.scopes import init_scope, name_scope
from gpugraph.training.optimizers.loss_scales import DynamicLossScale

_SCALE: GraphLocal[DynamicLossScale | None] = GraphLocal(lambda: None)
_is_suspended = ContextVar("is_suspended", default=False)


@contextmanager
def suspended() -> Iterator[None]:
    """A block in which an optimizer scales the loss by itself."""
    token = _is_suspended.set(True)
    try:
        yield
    finally:
        _is_suspended.reset(token)


def scale_in_use(graph: Graph) -> DynamicLossScale | None:
    """The scale with which some gradients of a graph were computed."""
    return None if _is_suspended.get() else _SCALE.get(graph)


def scale_to_use(graph: Graph) -> DynamicLossScale | None:
    """The scale for the gradients that are about to be computed, if the environment asks for one."""
    both = switch_from_environment("TF_ENABLE_AUTO_MIXED_PRECISION")
    if _is_suspended.get() or not switch_from_environment("TF_ENABLE_AUTO_MIXED_PRECISION_LOSS_SCALING", both):
        return None
    if _SCALE.get(graph) is None:
        with graph.as_default(), init_scope(), name_scope(None):
            _SCALE.set(graph, DynamicLossScale())
    return _SCALE.get(graph)
