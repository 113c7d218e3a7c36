"""Builds a model once for each of several devices. The towers share the variables of the first."""

from __future__ import annotations

import collections
import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import control_dependencies, device, get_collection, init_scope, name_scope
from gpugraph.ops.array.core import group
from gpugraph.ops.math.arithmetic import add_n
from gpugraph.training.optimizers.replicas import Replicas, next_replica
from gpugraph.training.types import Update
from gpugraph.variables.registry import registry, variable_creator_scope
from gpugraph.variables.variable import Variable, VariableAggregation

T = TypeVar("T")

# Each tower sees only its own members of these.
_PRIVATE_COLLECTIONS = GraphKeys.LOSSES, GraphKeys.REGULARIZATION_LOSSES, GraphKeys.SAVERS


class SharedVariables:
    """A variable creator. Where a later tower asks for a new variable, it gives the first tower's.

    Names are compared without the numbers that make them unique, and in order. With `copies_averages`, a tower has its
    own copy of each moving average, such as a batch norm's.
    """

    def __init__(self, copies_averages: bool) -> None:
        self._copies_averages = copies_averages
        self._made: dict[str, list[Variable]] = collections.defaultdict(list)
        self._copies: dict[Variable, list[Variable]] = collections.defaultdict(list)

    def creator(self) -> Callable[..., Variable]:
        """The creator for the next tower."""
        waiting = {name: collections.deque(variables) for name, variables in self._made.items()}

        def create(next_creator: Callable[..., Variable], **options: Any) -> Variable:
            name = re.sub(r"_\d+(?=/|$)", "", options["name"] or "")
            if not waiting.get(name):
                self._made[name].append(next_creator(**options))
                return self._made[name][-1]
            first = waiting[name].popleft()
            if not self._copies_averages or first.trainable or first.aggregation != VariableAggregation.MEAN:
                return first
            with init_scope():
                local = {"initial_value": first.initialized_value(), "collections": [GraphKeys.LOCAL_VARIABLES]}
                self._copies[first].append(next_creator(**options | local))
            return self._copies[first][-1]

        return create

    def averaged_after(self, step: Update) -> Update:
        """An op that takes the step, and then sets all copies of each moving average to their mean."""
        updates = []
        with control_dependencies([step]):
            for first, copies in self._copies.items():
                mean = add_n([each.read_value() for each in (first, *copies)]) / (1 + len(copies))
                updates += [each.assign(mean) for each in (first, *copies)]
        return group(updates) if updates else step


def build_towers(
    build: Callable[[int], T], devices: Sequence[str], replicas: Replicas, variables: SharedVariables, label: str
) -> list[T]:
    """What `build(index)` gives on each device. The later towers' name scopes are the label and the index."""
    rewind = _rewinder()
    results = []
    for index, where in enumerate(devices):
        rewind()
        scope = _later_tower(f"{label}_{index}") if index else nullcontext()
        with device(where), scope, variable_creator_scope(variables.creator()), next_replica(replicas):
            results.append(build(index))
    return results


def _rewinder() -> Callable[[], None]:
    """A function that makes `get_variable` and the private collections forget all that is built from now on."""
    graph = get_default_graph()
    known = registry()
    shared, partitioned = dict(known.shared), dict(known.partitioned)
    scopes = copy.deepcopy((known.scopes.opened, known.scopes.inside))
    members = {key: graph.get_collection(key) for key in _PRIVATE_COLLECTIONS}

    def rewind() -> None:
        known.shared, known.partitioned = dict(shared), dict(partitioned)
        known.scopes.opened, known.scopes.inside = copy.deepcopy(scopes)
        for key, before in members.items():
            graph.clear_collection(key)
            for member in before:
                graph.add_to_collection(key, member)

    return rewind


@contextmanager
def _later_tower(name: str) -> Iterator[None]:
    """The scope of a tower that adds no summaries, and must add no trainable variables."""
    summaries = get_default_graph().get_collection_ref(GraphKeys.SUMMARIES)
    summary_count = len(summaries)
    variable_count = len(get_collection(GraphKeys.TRAINABLE_VARIABLES))
    with name_scope(name):
        yield
    del summaries[summary_count:]
    if added := get_collection(GraphKeys.TRAINABLE_VARIABLES)[variable_count:]:
        raise ValueError(f"Each replica must make the same variables, but {added[0].name} is new in {name}.")
