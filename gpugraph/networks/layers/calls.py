"""The record of a layer's calls, through which its inputs, outputs and masks are found again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from gpugraph.framework import nest
from gpugraph.framework.graph import graph_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.networks.types import Nested


class History(NamedTuple):
    """Where a tensor comes from: which output of which call of a layer."""

    layer: Any
    node_index: Any
    tensor_index: Any


_NO_HISTORY = History(None, None, None)


class Node:
    """One call of a layer. For an input that no layer made, the inbound layer and the indices are None."""

    def __init__(self, layer: CallRecord, inputs: Nested, outputs: Nested, arguments: Mapping[str, Any]) -> None:
        self.outbound_layer = layer
        # The caller may go on to change its lists.
        self.input_tensors = nest.map_structure(lambda x: x, inputs)
        self.output_tensors = nest.map_structure(lambda x: x, outputs)
        self.arguments = dict(arguments)
        self._sources = [history_of(x) for x in nest.flatten(inputs)]
        self._is_symbolic = is_symbolic(inputs)

    @property
    def inbound_layers(self) -> Any:
        return nest.pack_sequence_as(self.input_tensors, [source.layer for source in self._sources])

    @property
    def node_indices(self) -> Any:
        return nest.pack_sequence_as(self.input_tensors, [source.node_index for source in self._sources])

    @property
    def tensor_indices(self) -> Any:
        return nest.pack_sequence_as(self.input_tensors, [source.tensor_index for source in self._sources])

    @property
    def output_masks(self) -> list[Tensor | None]:
        return nest.flatten(masks_of(self.output_tensors))

    @property
    def input_shapes(self) -> Any:
        return nest.map_structure(_shape_tuple, self.input_tensors)

    @property
    def output_shapes(self) -> Any:
        return nest.map_structure(_shape_tuple, self.output_tensors)


def history_of(x: object) -> History:
    """Where a tensor comes from; all None if no layer gave it. Standalone Keras puts its own tuples in this place."""
    history = getattr(x, "_keras_history", None)
    return history if isinstance(history, History) else _NO_HISTORY


def is_symbolic(tensors: Nested) -> bool:
    """Whether layers have computed all these tensors from the results of `tf.keras.Input`."""
    sources = [history_of(x) for x in nest.flatten(tensors)]
    return bool(sources) and all(
        each.layer is not None and each.layer._inbound_nodes[each.node_index]._is_symbolic for each in sources
    )


def _shape_tuple(x: object) -> tuple[int | None, ...] | None:
    shape = getattr(x, "shape", None)
    return tuple(shape.as_list()) if isinstance(shape, TensorShape) and shape.rank is not None else None


def masks_of(tensors: Nested) -> Any:
    """Each tensor's mask, or None, in the same structure."""
    return nest.map_structure(lambda x: getattr(x, "_keras_mask", None), tensors)


def set_masks(tensors: Nested, masks: Nested | None) -> None:
    """Give each tensor its mask, unless that is None."""
    for tensor, mask in zip(nest.flatten(tensors), nest.flatten(masks), strict=False):
        if mask is not None:
            vars(tensor)["_keras_mask"] = mask


def computed_from(
    inputs: Nested, waiters: Mapping[Operation, list[Operation]] | None = None
) -> set[Tensor | Operation]:
    """The tensors among `inputs`, and the operations and tensors that come of them, or that are their `waiters`."""
    tensors = [x._as_graph_element() for x in nest.flatten(inputs) if isinstance(x, TensorLike)]
    reached: set[Tensor | Operation] = set(tensors)
    pending = [op for tensor in tensors for op in tensor.consumers()]
    while pending:
        op = pending.pop()
        if op not in reached:
            reached.update([op, *op.outputs])
            pending += [consumer for tensor in op.outputs for consumer in tensor.consumers()]
            pending += waiters.get(op, ()) if waiters else ()
    return reached


def get_reachable_from_inputs(inputs: Nested, targets: Nested | None = None) -> set[Tensor | Operation]:
    """All that depends on `inputs`, through control dependencies too, whichever `targets` the caller looks for."""
    waiters = defaultdict(list)
    for op in graph_of(nest.flatten(inputs)).get_operations():
        for awaited in op.control_inputs:
            waiters[awaited].append(op)
    return computed_from(inputs, waiters)


class CallRecord:
    """The members of a layer that look its calls up. Those without an index are of the first call."""

    _name: str

    def __init__(self) -> None:
        self._inbound_nodes: list[Node] = []
        self._outbound_nodes: list[Node] = []

    @property
    def inbound_nodes(self) -> list[Node]:
        """The layer's own calls."""
        return self._inbound_nodes

    @property
    def outbound_nodes(self) -> list[Node]:
        """The calls of layers on this one's outputs."""
        return self._outbound_nodes

    @property
    def input(self) -> Any:
        return self._calls("input")[0].input_tensors

    @property
    def output(self) -> Any:
        return self._calls("output")[0].output_tensors

    @property
    def input_mask(self) -> Any:
        return masks_of(self.input)

    @property
    def output_mask(self) -> Any:
        return masks_of(self.output)

    @property
    def input_shape(self) -> Any:
        """The shape that the inputs have in all calls, as a tuple."""
        return self._common("input", (node.input_shapes for node in self._calls("input shape")))

    @property
    def output_shape(self) -> Any:
        """The shape that the outputs have in all calls, as a tuple."""
        return self._common("output", (node.output_shapes for node in self._calls("output shape")))

    def get_input_at(self, node_index: int) -> Any:
        """The inputs of one call."""
        return self._call_at(node_index).input_tensors

    def get_output_at(self, node_index: int) -> Any:
        """The outputs of one call."""
        return self._call_at(node_index).output_tensors

    def get_input_mask_at(self, node_index: int) -> Any:
        """The masks of one call's inputs."""
        return masks_of(self.get_input_at(node_index))

    def get_output_mask_at(self, node_index: int) -> Any:
        """The masks of one call's outputs."""
        return masks_of(self.get_output_at(node_index))

    def get_input_shape_at(self, node_index: int) -> Any:
        """The shapes of one call's inputs, as tuples."""
        return self._call_at(node_index).input_shapes

    def get_output_shape_at(self, node_index: int) -> Any:
        """The shapes of one call's outputs, as tuples."""
        return self._call_at(node_index).output_shapes

    def _record_call(self, inputs: Nested, outputs: Nested, arguments: Mapping[str, Any]) -> None:
        node = Node(self, inputs, outputs, arguments)
        for source in node._sources:
            if source.layer is not None:
                source.layer._outbound_nodes.append(node)
        for index, output in enumerate(nest.flatten(outputs)):
            if isinstance(output, Tensor):
                vars(output)["_keras_history"] = History(self, len(self._inbound_nodes), index)
        self._inbound_nodes.append(node)

    def _calls(self, wanted: str) -> list[Node]:
        if not self._inbound_nodes:
            raise AttributeError(f"Layer {self._name} has never been called, so it has no {wanted}.")
        return self._inbound_nodes

    def _call_at(self, index: int) -> Node:
        count = len(self._inbound_nodes)
        if not count:
            raise RuntimeError(f"Layer {self._name} has never been called, so it has no inputs or outputs.")
        if index >= count:
            raise ValueError(f"Layer {self._name} has {count} inbound nodes, so there is none at index {index}.")
        return self._inbound_nodes[index]

    def _common(self, side: str, shapes: Iterable[Any]) -> Any:
        first, *others = shapes
        if any(other != first for other in others):
            raise AttributeError(f"The calls of layer {self._name} differ in {side} shape: use get_{side}_shape_at.")
        return first
