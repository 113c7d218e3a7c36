"""The one vector that holds a cuDNN network's parameters, laid out as cuDNN 7 does it.

First come the matrices of each layer and direction: those for the input, gate by gate; those for the last output;
and any projection. Then come the biases in the same order. A matrix has a row for each unit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..registry import Need, kernel
from ..xp import Array, Namespace, Shape

GATE_COUNTS = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def text_of(attr: str | bytes) -> str:
    return attr.decode() if isinstance(attr, bytes) else attr


class Weights(NamedTuple):
    """Views of one layer's parameters in one direction, with the gates' rows together."""

    kernel: Array
    recurrent: Array
    projection: Array | None
    bias: Array
    recurrent_bias: Array


def cut(flat: Array, shapes: Sequence[Shape]) -> Iterator[Array]:
    """Consecutive views of a vector."""
    start = 0
    for shape in shapes:
        yield flat[start : start + math.prod(shape)].reshape(shape)
        start += math.prod(shape)


@dataclass(frozen=True)
class Layout:
    """The sizes of a network. `depth` is that of its input, and `projected` that of an LSTM's output, or 0."""

    mode: str
    layers: int
    units: int
    depth: int
    directions: int
    projected: int = 0

    @classmethod
    def of(
        cls, layers: int, units: int, depth: int, rnn_mode: str, input_mode: str, direction: str, num_proj: int = 0
    ) -> Layout:
        """From the attrs that the ops share."""
        mode = text_of(rnn_mode)
        if min(layers, units, depth) < 1 or num_proj < 0:
            raise ValueError(f"The layers, units and input size must be positive, not {layers}, {units} and {depth}")
        if text_of(input_mode) == "skip_input" or (text_of(input_mode) == "auto_select" and depth == units):
            raise NotImplementedError("A first layer without input weights is not supported: use linear_input")
        if num_proj and mode != "lstm":
            raise ValueError("Only an LSTM can project its output")
        return cls(mode, layers, units, depth, 2 if text_of(direction) == "bidirectional" else 1, num_proj)

    @property
    def gates(self) -> int:
        return GATE_COUNTS[self.mode]

    @property
    def width(self) -> int:
        """Of one direction's output."""
        return self.projected or self.units

    @property
    def size(self) -> int:
        rows = self.gates * self.units
        inputs = self.depth + (self.layers - 1) * self.directions * self.width
        others = self.layers * (rows * (self.width + 2) + self.projected * self.units)
        return self.directions * (rows * inputs + others)

    def _matrix_shapes(self, pieces: int) -> list[Shape]:
        rows = self.gates * self.units // pieces
        depths = [self.depth] + [self.directions * self.width] * (self.layers - 1)
        projection = [(self.projected, self.units)] if self.projected else []
        return [
            shape
            for depth in depths
            for shape in ([(rows, depth)] * pieces + [(rows, self.width)] * pieces + projection) * self.directions
        ]

    def canonical_shapes(self) -> tuple[list[Shape], list[Shape]]:
        """Of each gate's matrices, and of its biases."""
        return self._matrix_shapes(self.gates), [(self.units,)] * (2 * self.gates * self.layers * self.directions)

    def check(self, params: Array) -> None:
        if params.shape != (self.size,):
            raise ValueError(f"The parameters must be a vector of {self.size} elements, not of shape {params.shape}")

    def weights(self, params: Array) -> list[Weights]:
        """For each layer and direction."""
        self.check(params)
        count = self.layers * self.directions
        views = cut(params, self._matrix_shapes(1) + [(self.gates * self.units,)] * 2 * count)
        matrices = [(next(views), next(views), next(views) if self.projected else None) for _ in range(count)]
        return [Weights(*each, next(views), next(views)) for each in matrices]


def _layout(sizes: Sequence[np.ndarray], rnn_mode: str, input_mode: str, direction: str, num_proj: int) -> Layout:
    if any(size.ndim for size in sizes):
        raise ValueError("num_layers, num_units and input_size must be scalars")
    layers, units, depth = (size.item() for size in sizes)
    return Layout.of(layers, units, depth, rnn_mode, input_mode, direction, num_proj)


@kernel("CudnnRNNParamsSize", host_inputs=(0, 1, 2), host_outputs=True)
def params_size(
    xp: Namespace, *sizes: np.ndarray, S: np.dtype, rnn_mode: str, input_mode: str, direction: str, num_proj: int
) -> np.ndarray:
    return np.array([_layout(sizes, rnn_mode, input_mode, direction, num_proj).size], S)


@kernel(
    "CudnnRNNParamsToCanonical",
    "CudnnRNNParamsToCanonicalV2",
    host_inputs=(0, 1, 2),
    view=True,
    needs=(Need.OUTPUT_COUNT,),
)
def params_to_canonical(
    xp: Namespace,
    layers: np.ndarray,
    units: np.ndarray,
    depth: np.ndarray,
    params: Array,
    *,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    output_count: int,
    num_proj: int = 0,
) -> list[Array]:
    layout = _layout((layers, units, depth), rnn_mode, input_mode, direction, num_proj)
    layout.check(params)
    matrices, biases = layout.canonical_shapes()
    if output_count != len(matrices + biases):
        raise ValueError(
            f"The network has {len(matrices)} matrices and {len(biases)} biases, not {output_count} in all"
        )
    return list(cut(params, matrices + biases))


@kernel("CudnnRNNCanonicalToParams", "CudnnRNNCanonicalToParamsV2", host_inputs=(0, 1, 2))
def canonical_to_params(
    xp: Namespace,
    layers: np.ndarray,
    units: np.ndarray,
    depth: np.ndarray,
    *parts: Array,
    rnn_mode: str,
    input_mode: str,
    direction: str,
    num_proj: int = 0,
) -> Array:
    layout = _layout((layers, units, depth), rnn_mode, input_mode, direction, num_proj)
    found = [part.size for part in parts]
    if sum(found) != layout.size or found != [math.prod(each) for kind in layout.canonical_shapes() for each in kind]:
        raise ValueError(f"Matrices and biases of the sizes {found} do not fit a network of {layout.size} parameters")
    return xp.concatenate([part.reshape(-1) for part in parts])
