"""Between a cuDNN network's one vector and the variables of the compatible cells, which its checkpoints also hold.

cuDNN has two biases for each gate. A cell has their sum, and restoring gives each a half.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar

from gpugraph.addons.cudnn_rnn.networks import Network
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.types import ScopeLike
from gpugraph.ops.array import core, joining, shapes
from gpugraph.training.saving.saveable_object import SaveableObject, SaveSpec
from gpugraph.training.saving.saver_nodes import add_assignment

Tensors = list[Tensor]


def _swap_middle(gates: Tensors) -> Tensors:
    """From cuDNN's order of an LSTM's gates to the cells', or back."""
    return [gates[0], gates[2], gates[1], gates[3]]


def _side_by_side(matrices: Tensors, gates: int, count: int) -> Tensors:
    """For the first `count` gates, the matrices for the input and for the state as one."""
    return [joining.concat([matrices[gate], matrices[gates + gate]], 1) for gate in range(count)]


def _take(items: Iterator[Any], count: int) -> list[Any]:
    return list(islice(items, count))


class CudnnParamsFormatConverter:
    """Converts a network's parameters. A subclass converts one layer in one direction."""

    _rnn_mode: ClassVar[str]
    _prefixes: ClassVar[Sequence[str]] = ("",)  # of each kernel and bias in a cell

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_size: int,
        num_proj: int | None = None,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
    ) -> None:
        sizes = num_layers, num_units, input_size
        self._network = Network(self._rnn_mode, *sizes, input_mode, direction, projected=num_proj)

    def opaque_to_tf_canonical(self, opaque_param: Operand) -> tuple[Tensors, ...]:
        """The cells' kernels and their biases, and with `num_proj` their projections."""
        network = self._network
        matrices, vectors = map(iter, network.to_canonical(opaque_param))
        kernels: Tensors = []
        biases: Tensors = []
        projections: Tensors = []
        for _ in network.depths():
            kernels += self._cell_kernels(_take(matrices, 2 * network.gates))
            if network.projected:
                projections.append(shapes.transpose(next(matrices)))
            biases += self._cell_biases(_take(vectors, 2 * network.gates))
        return (kernels, biases, projections) if network.projected else (kernels, biases)

    def tf_canonical_to_opaque(
        self, tf_canonicals: Sequence[Operand], weights_proj: Sequence[Operand] | None = None
    ) -> Tensor:
        """The one vector, from a list of all the cells' kernels and then all their biases."""
        network = self._network
        count = len(self._prefixes) * len(network.depths())
        if len(tf_canonicals) != 2 * count or bool(weights_proj) != bool(network.projected):
            raise ValueError(f"The network has {count} kernels and {count} biases, and projections only with num_proj.")
        kernels, biases = iter(tf_canonicals[:count]), iter(tf_canonicals[count:])
        matrices: Tensors = []
        vectors: Tensors = []
        for index, depth in enumerate(network.depths()):
            matrices += self._gate_matrices([shapes.transpose(x) for x in _take(kernels, len(self._prefixes))], depth)
            if weights_proj:
                matrices.append(shapes.transpose(weights_proj[index]))
            vectors += self._gate_biases(_take(biases, len(self._prefixes)))
        return network.from_canonical([shapes.reshape(each, [-1]) for each in matrices], vectors)

    def _apart(self, matrices: Tensors, depth: int) -> list[Tensors]:
        """The gates' matrices for the input, and those for the state."""
        pairs = [joining.split(each, [depth, self._network.width], 1) for each in matrices]
        return [list(each) for each in zip(*pairs, strict=True)]

    def _cell_kernels(self, matrices: Tensors) -> Tensors:
        return [shapes.transpose(joining.concat(matrices, 1))]

    def _cell_biases(self, vectors: Tensors) -> Tensors:
        return [vectors[0] + vectors[1]]

    def _gate_matrices(self, kernels: Tensors, depth: int) -> Tensors:
        return joining.split(kernels[0], [depth, self._network.width], 1)

    def _gate_biases(self, biases: Tensors) -> Tensors:
        return [biases[0] * 0.5 for _ in range(2)]


class CudnnParamsFormatConverterTanh(CudnnParamsFormatConverter):
    """For `BasicRNNCell`."""

    _rnn_mode = "rnn_tanh"


class CudnnParamsFormatConverterRelu(CudnnParamsFormatConverter):
    """For `BasicRNNCell` with relu."""

    _rnn_mode = "rnn_relu"


class CudnnParamsFormatConverterLSTM(CudnnParamsFormatConverter):
    """For `CudnnCompatibleLSTMCell`."""

    _rnn_mode = "lstm"

    def _cell_kernels(self, matrices: Tensors) -> Tensors:
        return [shapes.transpose(joining.concat(_swap_middle(_side_by_side(matrices, 4, 4)), 0))]

    def _cell_biases(self, vectors: Tensors) -> Tensors:
        return [joining.concat(_swap_middle([vectors[gate] + vectors[4 + gate] for gate in range(4)]), 0)]

    def _gate_matrices(self, kernels: Tensors, depth: int) -> Tensors:
        for_input, for_state = self._apart(joining.split(kernels[0], 4, 0), depth)
        return _swap_middle(for_input) + _swap_middle(for_state)

    def _gate_biases(self, biases: Tensors) -> Tensors:
        return [each * 0.5 for each in _swap_middle(joining.split(biases[0], 4, 0))] * 2


class CudnnParamsFormatConverterGRU(CudnnParamsFormatConverter):
    """For `CudnnCompatibleGRUCell`."""

    _rnn_mode = "gru"
    _prefixes = "gates/", "candidate/input_projection/", "candidate/hidden_projection/"

    def _cell_kernels(self, matrices: Tensors) -> Tensors:
        gates = joining.concat(_side_by_side(matrices, 3, 2), 0)
        return [shapes.transpose(each) for each in (gates, matrices[2], matrices[5])]

    def _cell_biases(self, vectors: Tensors) -> Tensors:
        return [joining.concat(vectors[:2], 0) + joining.concat(vectors[3:5], 0), vectors[2], vectors[5]]

    def _gate_matrices(self, kernels: Tensors, depth: int) -> Tensors:
        for_input, for_state = self._apart(joining.split(kernels[0], 2, 0), depth)
        return [*for_input, kernels[1], *for_state, kernels[2]]

    def _gate_biases(self, biases: Tensors) -> Tensors:
        for_input, for_state = (joining.split(half, 2, 0) for half in super()._gate_biases(biases))
        return [*for_input, biases[1], *for_state, biases[2]]


class CudnnOpaqueParamsSaveable(SaveableObject):
    """Has a Saver keep a network's vector as the variables of a stack of compatible cells under `scope`."""

    _converter_class: ClassVar[type[CudnnParamsFormatConverter]]
    _cell_name: ClassVar[str] = "basic_rnn_cell"

    def __init__(
        self,
        opaque_params: TensorLike,
        num_layers: int,
        num_units: int,
        input_size: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        scope: ScopeLike | None = None,
        name: str = "cudnn_rnn_saveable",
    ) -> None:
        self._variables = opaque_params
        self.format_converter = self._converter_class(num_layers, num_units, input_size, None, input_mode, direction)
        kernels, biases = self.format_converter.opaque_to_tf_canonical(opaque_params)
        if direction == "bidirectional":
            stack = [f"stack_bidirectional_rnn/cell_{{}}/bidirectional_rnn/{way}" for way in ("fw", "bw")]
        else:
            stack = ["rnn/multi_rnn_cell/cell_{}"]
        outer = f"{getattr(scope, 'name', scope)}/" if scope else ""
        keys = [
            f"{outer}{path.format(layer)}/{self._cell_name}/{prefix}{kind}"
            for kind in ("kernel", "bias")
            for layer in range(num_layers)
            for path in stack
            for prefix in self._converter_class._prefixes
        ]
        specs = [SaveSpec(tensor, "", key) for tensor, key in zip(kernels + biases, keys, strict=True)]
        super().__init__(core.identity(opaque_params), specs, name)

    def restore(self, restored_tensors: Sequence[Tensor], restored_shapes: Sequence[Operand] | None) -> Operation:
        params = self.format_converter.tf_canonical_to_opaque(restored_tensors)
        return add_assignment(self._variables, params, validate_shape=False)


class CudnnLSTMSaveable(CudnnOpaqueParamsSaveable):
    """For `CudnnCompatibleLSTMCell`."""

    _converter_class = CudnnParamsFormatConverterLSTM
    _cell_name = "cudnn_compatible_lstm_cell"


class CudnnGRUSaveable(CudnnOpaqueParamsSaveable):
    """For `CudnnCompatibleGRUCell`."""

    _converter_class = CudnnParamsFormatConverterGRU
    _cell_name = "cudnn_compatible_gru_cell"


class CudnnRNNTanhSaveable(CudnnOpaqueParamsSaveable):
    """For `BasicRNNCell`."""

    _converter_class = CudnnParamsFormatConverterTanh


class CudnnRNNReluSaveable(CudnnOpaqueParamsSaveable):
    """For `BasicRNNCell` with relu."""

    _converter_class = CudnnParamsFormatConverterRelu
