"""The table of a Model's layers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gpugraph.addons.keras.models.network import Network
from gpugraph.addons.keras.types import Shapes
from gpugraph.networks.layers import nesting
from gpugraph.networks.layers.engine import BaseLayer
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    from gpugraph.addons.keras.models.model import Model

_HEADINGS = ("Layer (type)", "Output Shape", "Param #", "Connected to")


def _count(weights: Sequence[Variable]) -> int:
    return sum(math.prod(weight.shape.as_list()) for weight in nesting.distinct([weights]))


def _output_shape(layer: BaseLayer, network: Network | None) -> Shapes | str:
    """Without a Network, the calls that a layer has seen say nothing about the Model."""
    shapes = [call.output_shapes for call in network.calls if call.layer is layer] if network else []
    return shapes[0] if shapes and all(each == shapes[0] for each in shapes) else "multiple"


def _connections(network: Network) -> dict[BaseLayer, list[str]]:
    grouped = network.calls_by_layer()
    return {
        layer: [
            f"{each.call.layer.name}[{grouped[each.call.layer].index(each.call)}][{each.index}]"
            for call in calls
            for each in call.sources()
        ]
        for layer, calls in grouped.items()
    }


def _is_chain(network: Network) -> bool:
    pairs = zip(network.calls, network.calls[1:], strict=False)
    is_linked = all([each.call for each in call.sources()] == [before] for before, call in pairs)
    return is_linked and len(network.calls) == len(network.layers)


def summary_lines(model: Model, line_length: int | None, positions: Sequence[float] | None) -> Iterator[str]:
    """The lines of the table. A Model that is no plain chain has a column for where each layer's inputs come from."""
    network = model._network
    connections = _connections(network) if network and not _is_chain(network) else {}
    width = line_length or (98 if connections else 65)
    positions = positions or ((0.33, 0.55, 0.67, 1.0) if connections else (0.45, 0.85, 1.0))
    ends = [int(width * each if positions[-1] <= 1 else each) for each in positions]

    def row(*cells: object) -> str:
        line = ""
        for cell, end in zip(cells[: 4 if connections else 3], ends, strict=False):
            line = f"{line and line[:-1] + ' '}{cell}"[:end].ljust(end)
        return line

    yield from (f'Model: "{model.name}"', "_" * width, row(*_HEADINGS), "=" * width)
    for index, layer in enumerate(model.layers, 1):
        first, *others = connections.get(layer) or [""]
        yield row(f"{layer.name} ({type(layer).__name__})", _output_shape(layer, network), _count(layer.weights), first)
        yield from (row("", "", "", each) for each in others)
        yield ("=" if index == len(model.layers) else "_") * width
    trainable = _count(model.trainable_weights)
    frozen = _count(model.non_trainable_weights)
    yield f"Total params: {trainable + frozen:,}"
    yield f"Trainable params: {trainable:,}"
    yield f"Non-trainable params: {frozen:,}"
    yield "_" * width
