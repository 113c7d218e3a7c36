"""Cells in layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.types import DTypeLike
from gpugraph.networks.layers.base import Layer
from gpugraph.networks.rnn.cells import RNNCell, columns
from gpugraph.networks.types import Cell, ExampleSize, Nested
from gpugraph.ops.array import joining
from gpugraph.variables.scope import variable_scope
from gpugraph.variables.variable import Variable


class MultiRNNCell(RNNCell):
    """Cells in a stack, each fed the output of the one before. The state is the tuple of theirs."""

    def __init__(self, cells: Sequence[Cell], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not nest.is_sequence(cells):
            raise TypeError(f"MultiRNNCell takes a list of cells, not {cells}.")
        if not cells:
            raise ValueError("`cells` is empty, and a stack needs at least one cell.")
        if not state_is_tuple and any(nest.is_sequence(cell.state_size) for cell in cells):
            raise ValueError(
                "With state_is_tuple=False the states are concatenated, which a cell with a tuple state does not allow."
            )
        self._cells = cells
        self._state_is_tuple = state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    @property
    def trainable_weights(self) -> list[Variable]:
        return self._weights_of_cells("trainable_weights") if self.trainable else []

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return self._weights_of_cells("non_trainable_weights" if self.trainable else "weights")

    def _weights_of_cells(self, kind: str) -> list[Variable]:
        """Those that the cells made during this one's calls, and those that they had before."""
        own = self._trainable_weights * (kind != "non_trainable_weights")
        own += self._non_trainable_weights * (kind != "trainable_weights")
        layers = [cell for cell in self._cells if isinstance(cell, Layer) and "_trainable_weights" in vars(cell)]
        theirs = [weight for cell in layers for weight in getattr(cell, kind)]
        return list({id(weight): weight for weight in theirs + own}.values())

    def zero_state(self, batch_size: ExampleSize, dtype: DTypeLike) -> Any:
        with name_scope(f"{type(self).__name__}ZeroState", values=[batch_size]):
            if self._state_is_tuple:
                return tuple(cell.zero_state(batch_size, dtype) for cell in self._cells)
            return super().zero_state(batch_size, dtype)

    def call(self, inputs: Nested, state: Any) -> tuple[Nested, Nested]:
        if self._state_is_tuple and not (nest.is_sequence(state) and len(state) >= len(self._cells)):
            raise ValueError(
                f"The stack's state is a tuple of length {len(self._cells)}, one for each cell, but it got {state}"
            )
        parts = iter(state) if self._state_is_tuple else columns(state, [cell.state_size for cell in self._cells])
        states = []
        for index, cell in enumerate(self._cells):
            with variable_scope(f"cell_{index}"):
                inputs, next_state = cell(inputs, next(parts))
            states.append(next_state)
        return inputs, tuple(states) if self._state_is_tuple else joining.concat(states, 1)
