"""The calls of layers that lead from a Model's inputs to its outputs, as a graph that can be applied again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gpugraph.addons.keras.backend.tensors import int_shape
from gpugraph.addons.keras.layers import serialization
from gpugraph.addons.keras.models.inputs import InputLayer
from gpugraph.addons.keras.models.op_layer import TensorFlowOpLayer
from gpugraph.framework import nest
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Symbolic
from gpugraph.networks.layers import nesting
from gpugraph.networks.layers.calls import History, Node, computed_from, history_of
from gpugraph.networks.layers.engine import BaseLayer

if TYPE_CHECKING:
    from gpugraph.networks.types import Nested

_CONTROL_FLOW = frozenset({"Switch", "Merge", "Enter", "Exit"})


@dataclass(eq=False)
class Call:
    """One call of a layer. Among its inputs and arguments, a Result stands for what another call gives."""

    layer: BaseLayer
    inputs: Any = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    output_shapes: Any = None

    def sources(self) -> list[Result]:
        """The results that it takes."""
        return [each for each in nesting.leaves([self.inputs, self.arguments]) if isinstance(each, Result)]


@dataclass(frozen=True)
class Result:
    """One output of a call."""

    call: Call
    index: int


class _Tracer:
    """Finds the calls behind some tensors. A plain op that depends on the inputs becomes a layer."""

    def __init__(self, inputs: list[Symbolic]) -> None:
        self._dependent = computed_from(nest.flatten(inputs, expand_composites=True))
        self._calls: dict[Node | Operation, Call] = {}
        self._unfilled: list[tuple[Call, Node | Operation]] = []

    def trace(self, tensors: Nested) -> Any:
        """The Result for each tensor, with all the calls before it filled in."""
        results = nest.map_structure(self._result, tensors)
        while self._unfilled:
            call, origin = self._unfilled.pop()
            outputs = origin.outputs if isinstance(origin, Operation) else origin.output_tensors
            call.output_shapes = nest.map_structure(int_shape, outputs)
            if isinstance(origin, Operation):
                call.inputs = [self._result(x) for x in origin.inputs if x in self._dependent]
            elif not isinstance(call.layer, InputLayer):
                # A layer that gives back its input has since put itself in that tensor's history.
                sources = map(self._result, nest.flatten(origin.input_tensors), origin._sources)
                call.inputs = nest.pack_sequence_as(origin.input_tensors, sources)
                call.arguments = nest.map_structure(self._result, origin.arguments)
        return results

    def _result(self, x: Any, history: History | None = None) -> Any:
        """What depends neither on a layer nor on the inputs stays as it is."""
        layer, node_index, index = history or history_of(x)
        is_dependent = isinstance(x, Tensor) and x in self._dependent
        if layer is not None and (is_dependent or layer._is_keras):
            node = layer._inbound_nodes[node_index]
            return Result(self._call(node, lambda: layer), index)
        return Result(self._call(x.op, lambda: self._layer_for(x.op)), x.value_index) if is_dependent else x

    def _call(self, origin: Node | Operation, layer: Callable[[], BaseLayer]) -> Call:
        if origin not in self._calls:
            self._calls[origin] = Call(layer())
            self._unfilled.append((self._calls[origin], origin))
        return self._calls[origin]

    def _layer_for(self, op: Operation) -> BaseLayer:
        if op.type in _CONTROL_FLOW:
            raise ValueError(f"A Model cannot hold the branch or loop of {op.name} bare. Put it in a Lambda layer.")
        constants = {index: x for index, x in enumerate(op.inputs) if x not in self._dependent}
        return TensorFlowOpLayer(op.node_def, op.name, constants)


class Network:
    """`calls` has each call after those that it depends on. `layers` has the deepest first, as Keras lists them."""

    def __init__(self, inputs: Nested, outputs: Nested) -> None:
        given = nest.flatten(inputs)
        for x in given:
            if not isinstance(history_of(x).layer, InputLayer):
                raise ValueError(f"A Model's inputs must come from tf.keras.Input, unlike {x!r}.")
        if len(nesting.distinct([given])) != len(given):
            raise ValueError(f"A Model cannot take one tensor twice: {given}.")
        tracer = _Tracer(given)
        self.inputs = tracer.trace(inputs)
        self.outputs = tracer.trace(outputs)
        for output in nest.flatten(self.outputs):
            if not isinstance(output, Result):
                raise ValueError(f"The output {output!r} is not computed from the Model's inputs.")
        self._order()
        starts = {each.call for each in nest.flatten(self.inputs)}
        for call in self.calls:
            if isinstance(call.layer, InputLayer) and call not in starts:
                raise ValueError(f"The outputs need {call.layer.name}, which is not among the Model's inputs.")
        for name, count in Counter(layer.name for layer in self.layers).items():
            if count > 1:
                raise ValueError(f"The layers of a Model need names of their own, but {count} are called {name!r}.")

    def _order(self) -> None:
        """A call's depth is its longest way to an output. Ties go by a depth-first search from the outputs."""
        found: dict[Call, None] = {}
        finished = []
        stack: list[tuple[Call | None, Iterator[Result]]] = [(None, iter(nest.flatten([self.outputs, self.inputs])))]
        while stack:
            source = next((each.call for each in stack[-1][1] if each.call not in found), None)
            if source is None:
                finished.append(stack.pop()[0])
            else:
                found[source] = None
                stack.append((source, iter(source.sources())))
        depths: dict[Call, int] = {}
        layer_depths: dict[BaseLayer, int] = {}
        for call in filter(None, reversed(finished)):
            depths[call] = layer_depths[call.layer] = max(depths.get(call, 0), layer_depths.get(call.layer, 0))
            for each in call.sources():
                depths[each.call] = max(depths.get(each.call, 0), depths[call] + 1)
        self.calls = sorted(depths, key=lambda call: -depths[call])
        self.layers = sorted(nesting.distinct([[call.layer for call in found]]), key=lambda x: -layer_depths[x])

    def apply(self, inputs: Any, step: Callable[..., Any]) -> Any:
        """The outputs for other inputs. `step(layer, inputs, **arguments)` makes each call."""
        starts = nest.flatten(self.inputs)
        given = self._in_order(inputs)
        if len(given) != len(starts):
            raise ValueError(f"The Model takes {len(starts)} inputs, but was given {len(given)}.")
        values = {start.call: [x] for start, x in zip(starts, given, strict=True)}

        def filled(structure: Any) -> Any:
            return nest.map_structure(lambda x: values[x.call][x.index] if isinstance(x, Result) else x, structure)

        for call in self.calls:
            if call not in values:
                values[call] = nest.flatten(step(call.layer, filled(call.inputs), **filled(call.arguments)))
        return filled(self.outputs)

    def _in_order(self, inputs: Any) -> list[Any]:
        """A dict may have the inputs under the names of their layers."""
        names = [each.call.layer.name for each in nest.flatten(self.inputs)]
        if isinstance(inputs, Mapping) and not isinstance(self.inputs, Mapping) and inputs.keys() >= set(names):
            return [inputs[name] for name in names]
        return nest.flatten(inputs)

    def calls_by_layer(self) -> dict[BaseLayer, list[Call]]:
        """Each layer's calls, in an order in which they can be made."""
        grouped: dict[BaseLayer, list[Call]] = {layer: [] for layer in self.layers}
        for call in self.calls:
            grouped[call.layer].append(call)
        return grouped

    def get_config(self) -> dict[str, Any]:
        """Keras's description, in which a tensor is [layer's name, number of its call, number of the output]."""
        grouped = self.calls_by_layer()

        def place(x: Any) -> Any:
            if not isinstance(x, Result):
                return x
            layer = x.call.layer
            return [layer.name, _first_call_number(layer) + grouped[layer].index(x.call), x.index]

        def described(call: Call) -> Any:
            if not all(isinstance(x, Result) for x in nest.flatten(call.inputs)):
                raise ValueError(f"The Model has no config, since an input of {call.layer.name} comes from no layer.")
            arguments = nest.map_structure(place, call.arguments)
            return _listed(nest.map_structure(lambda x: [*place(x), arguments], call.inputs), call.inputs)

        layers = [
            {"name": layer.name, **serialization.serialize(layer)}
            | {"inbound_nodes": [] if isinstance(layer, InputLayer) else [described(call) for call in calls]}
            for layer, calls in grouped.items()
        ]
        inputs, outputs = (_listed(nest.map_structure(place, each), each) for each in (self.inputs, self.outputs))
        return {"layers": layers, "input_layers": inputs, "output_layers": outputs}


def _listed(described: Any, structure: Any) -> Any:
    return described if nest.is_sequence(structure) else [described]


def _first_call_number(layer: BaseLayer) -> int:
    """A Model with inputs of its own counts its construction as a call."""
    return int(getattr(layer, "_network", None) is not None)


def rebuilt(config: Mapping[str, Any], layers: Mapping[str, BaseLayer]) -> tuple[Any, Any]:
    """The inputs and outputs that come of making the calls of a config with these layers."""

    def is_place(value: Any) -> bool:
        is_short_list = isinstance(value, list | tuple) and len(value) in (3, 4)
        return is_short_list and isinstance(value[0], str) and isinstance(value[1], int) and value[0] in layers

    def places_in(value: Any) -> list[Any]:
        if is_place(value):
            return [value, *places_in(value[3:])]
        return [x for child in nest.children_of(value) for x in places_in(child)] if nest.is_sequence(value) else []

    def filled(value: Any) -> Any:
        if is_place(value):
            return results[value[0], value[1]][value[2]]
        if not nest.is_sequence(value):
            return value
        return nest.with_children(value, [filled(child) for child in nest.children_of(value)])

    def single(value: Any) -> Any:
        return value[0] if isinstance(value, list) and len(value) == 1 else value

    results = {(name, 0): [layer.output] for name, layer in layers.items() if isinstance(layer, InputLayer)}
    waiting = [
        (each["name"], number, node)
        for each in config["layers"]
        for number, node in enumerate(each["inbound_nodes"], _first_call_number(layers[each["name"]]))
    ]
    while waiting:
        blocked = []
        for name, number, node in waiting:
            places = places_in(node)
            if not all((place[0], place[1]) in results for place in places):
                blocked.append((name, number, node))
                continue
            inputs = filled(node) if isinstance(layers[name], TensorFlowOpLayer) else single(filled(node))
            arguments = filled(places[0][3]) if len(places[0]) > 3 else {}
            results[name, number] = nest.flatten(layers[name](inputs, **arguments))
        if len(blocked) == len(waiting):
            raise ValueError(f"In the config, layer {blocked[0][0]} takes a tensor that no call gives.")
        waiting = blocked
    return single(filled(config["input_layers"])), single(filled(config["output_layers"]))
