"""Small functions that programs import to write cells and loops of their own."""

from __future__ import annotations

from gpugraph.framework.tensor import Tensor
from gpugraph.networks.rnn.cells import batched_shape, known_shape, require_cell
from gpugraph.networks.types import Cell, ExampleSize


def is_cell(cell: Cell) -> bool:
    """Whether `cell` has what an RNNCell has."""
    try:
        require_cell("cell", cell)
    except TypeError:
        return False
    return True


def joined_shape(prefix: ExampleSize, suffix: ExampleSize, static: bool = False) -> Tensor | list[int | None] | None:
    """The shape of a batch of examples: as a tensor, or with `static` as a list of what is known."""
    if not static:
        return batched_shape(prefix, suffix)
    shape = known_shape(prefix).concatenate(known_shape(suffix))
    return None if shape.rank is None else shape.as_list()
