"""A Program: the immutable form in which a run crosses to the device layer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

# The (predicate, outcome) pairs that must all hold for a step to run, outermost branch first.
Guard = tuple[tuple[int, bool], ...]


class Origin(NamedTuple):
    """The graph node that a step comes from."""

    name: str
    type: str
    device: str = ""  # as requested; may be partial or empty
    colocated_with: tuple[str, ...] = ()  # node names


class Step(NamedTuple):
    """One kernel call, from numbered values to numbered values.

    Variables are changed in place. The step `Read` gives the storage of `attrs["variable"]` itself; a step that changes
    variables names them in `writes`. A step that its guard skips leaves its outputs without a value. A loop is a step
    whose attrs hold Programs.
    """

    op: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attrs: Mapping[str, Any]
    origin: Origin
    guard: Guard = ()
    writes: tuple[str, ...] = ()
    stateful: bool = False
    device: str = ""  # set by placement
    mutates: bool = False  # it changes something that checkpoints hold and that is no variable, such as a table

    @property
    def uses(self) -> tuple[int, ...]:
        """The inputs and the guard's predicates."""
        return self.inputs + tuple(predicate for predicate, _ in self.guard) if self.guard else self.inputs

    def renumbered(self, replacements: Mapping[int, int]) -> Step:
        """This step, using other values in place of some."""
        if replacements.keys().isdisjoint(self.uses):
            return self
        return self._replace(
            inputs=tuple(replacements.get(value, value) for value in self.inputs),
            guard=tuple((replacements.get(value, value), outcome) for value, outcome in self.guard),
        )


@dataclass(frozen=True)
class Program:
    """Steps in the order of their effects. Each value is a feed, a constant or the output of exactly one step."""

    dtypes: tuple[np.dtype, ...]  # by value
    sizes: tuple[int | None, ...]  # by value: its number of elements, where the graph knows it; only ever a hint
    constants: Mapping[int, np.ndarray]
    feeds: tuple[int, ...]
    steps: tuple[Step, ...]
    fetches: tuple[int, ...]
    nodes: Mapping[str, Origin]  # every node that the run needs, also those that come to no step, such as variables
