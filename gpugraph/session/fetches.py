"""Takes nested fetches apart, and puts their values together in the same form."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.graph import Graph
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.session.conversions import conversion_for


def leaves(fetches: Any) -> Iterator[Hashable]:
    """The single things that `fetches` asks for."""
    if nest.is_sequence(fetches):
        for child in _children(fetches):
            yield from leaves(child)
    elif isinstance(fetches, CompositeValue):
        yield from fetches._components()
    elif conversion := conversion_for(fetches):
        yield from leaves(list(conversion.fetch(fetches)[0]))
    else:
        yield fetches


def rebuild(fetches: Any, values: Iterator[Any]) -> Any:
    """`fetches` with a value in place of each leaf."""
    if nest.is_sequence(fetches):
        return nest.same_container(fetches, [rebuild(child, values) for child in _children(fetches)])
    if isinstance(fetches, CompositeValue):
        return fetches._fetched([next(values) for _ in fetches._components()])
    if conversion := conversion_for(fetches):
        parts, assemble = conversion.fetch(fetches)
        return assemble(rebuild(list(parts), values))
    return next(values)


def resolve(graph: Graph, fetch: Hashable) -> Tensor | Operation:
    """The Tensor or Operation that a leaf stands for."""
    try:
        element = graph.as_graph_element(fetch)
    except TypeError as error:
        raise TypeError(
            f"Cannot fetch {fetch!r}, of the invalid type {type(fetch)}. Fetch tensors, ops or their names. ({error})"
        ) from None
    except (ValueError, KeyError) as error:
        raise ValueError(f"Cannot fetch {fetch!r} from this session's graph. ({error.args[0]})") from None
    if not graph.is_fetchable(element):
        raise ValueError(
            f"'{element.name}' is not fetchable. If it is inside a cond or a loop, fetch the result of that instead."
        )
    return element


def _children(container: Any) -> Any:
    return container.values() if isinstance(container, Mapping) else container
