"""Symbolic values made of several tensors, which branches, loops and Sessions handle one component at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeLike


class CompositeTensor(ABC):
    """What can pass through `cond` and `while_loop` besides a tensor. It can be taken apart and put together again."""

    @abstractmethod
    def _components(self) -> list[Tensor]:
        """The tensors that this is made of."""

    @abstractmethod
    def _with_components(self, components: Sequence[Tensor]) -> Self:
        """One like this, made of other tensors."""

    def _loop_shapes(self, invariant: ShapeLike) -> list[TensorShape]:
        """The static shape that each component keeps in a loop variable, given its entry in `shape_invariants`."""
        return [component.shape for component in self._components()]


class CompositeValue(CompositeTensor):
    """A composite whose components hold its whole value, so that it can also be fed, fetched and expanded by `nest`."""

    def consumers(self) -> list[Operation]:
        """The operations that take any of the components as an input."""
        return list(dict.fromkeys(op for component in self._components() for op in component.consumers()))

    @abstractmethod
    def _fetched(self, arrays: Sequence[np.ndarray]) -> Any:
        """What a Session returns for this, given the value of each component."""

    def _fed(self, value: Any) -> Iterable[Any]:
        """The value of each component, given a feed."""
        return value
