"""Layers of recurrent cells over whole sequences, whose only variable is the vector "opaque_kernel"."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

from gpugraph.addons.cudnn_rnn import checkpoints
from gpugraph.addons.cudnn_rnn.networks import Network
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import as_dtype, float16, float32, float64
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, get_collection
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Length, Operand, ShapeLike
from gpugraph.networks.layers.base import InputSpec, Layer
from gpugraph.networks.rnn.cells import depth_of
from gpugraph.ops.array import filling, shapes
from gpugraph.variables.initializers import Constant, GlorotUniform, Initializer
from gpugraph.variables.scope import get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable


class CudnnRNN(Layer):
    """The base of the cuDNN layers. `dropout` acts between layers, in training.

    A Saver also keeps the parameters under the names of the compatible cells' variables, so those can load them.
    """

    _rnn_mode: ClassVar[str]
    _saveable_class: ClassVar[type[checkpoints.CudnnOpaqueParamsSaveable]]

    def __init__(
        self,
        num_layers: int,
        num_units: int,
        input_mode: str = "linear_input",
        direction: str = "unidirectional",
        dropout: float = 0.0,
        seed: int | None = None,
        dtype: DTypeLike = float32,
        kernel_initializer: Initializer | None = None,
        bias_initializer: Initializer | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(dtype=dtype, name=name)
        self._plain_dtype = as_dtype(dtype)
        if self._plain_dtype not in (float16, float32, float64):
            raise ValueError(f"dtype must be float16, float32 or float64, not {self._plain_dtype.name}.")
        self._network = Network(self._rnn_mode, num_layers, num_units, None, input_mode, direction, dropout, seed)
        self._kernel_initializer = kernel_initializer
        self._bias_initializer = bias_initializer
        self._saveable: checkpoints.CudnnOpaqueParamsSaveable | None = None

    @property
    def num_layers(self) -> int:
        return self._network.layers

    @property
    def num_units(self) -> int:
        return self._network.units

    @property
    def input_mode(self) -> str:
        return self._network.input_mode

    @property
    def rnn_mode(self) -> str:
        return self._rnn_mode

    @property
    def direction(self) -> str:
        return self._network.direction

    @property
    def num_dirs(self) -> int:
        return self._network.directions

    @property
    def input_size(self) -> int:
        if self._network.depth is None:
            raise ValueError(f"The input size of {self.name} is unknown until it is built.")
        return self._network.depth

    @property
    def saveable(self) -> checkpoints.CudnnOpaqueParamsSaveable | None:
        """What saves the parameters under the cells' names. A layer that reuses another's has none."""
        return self._saveable

    @property
    def canonical_weight_shapes(self) -> list[tuple[int, int]]:
        """For each layer and direction: each gate's matrix for the input, then each gate's for the state."""
        network = replace(self._network, depth=self.input_size)
        units = network.units
        return [(units, size) for depth in network.depths() for size in (depth, units) for _ in range(network.gates)]

    @property
    def canonical_bias_shapes(self) -> list[list[int]]:
        """One for each matrix."""
        return [[self.num_units] for _ in range(self._network.bias_count)]

    def state_shape(self, batch_size: Length) -> tuple[list[Length], ...]:
        """The shape of `h`, and for an LSTM also that of `c`, in a time-major call."""
        count = 2 if self._rnn_mode == "lstm" else 1
        return tuple([self.num_layers * self.num_dirs, batch_size, self.num_units] for _ in range(count))

    def build(self, input_shape: ShapeLike) -> None:
        if self.built:
            return
        self._network = replace(self._network, depth=depth_of(as_shape(input_shape).with_rank(3)))
        self.input_spec = InputSpec(ndim=3, axes={-1: self.input_size})
        dtype = self._plain_dtype
        kernel = self._kernel_initializer or GlorotUniform(self._network.seed, dtype)
        bias = self._bias_initializer or Constant(0.0, dtype)
        self._set_scope()
        with variable_scope(self._scope) as scope:
            weights = [kernel(shape, dtype=dtype) for shape in self.canonical_weight_shapes]
            biases = [bias(shape, dtype=dtype) for shape in self.canonical_bias_shapes]
            first = self._network.from_canonical(weights, biases)
            scope.set_partitioner(None)
            self.kernel: Any = get_variable("opaque_kernel", None, dtype, first, validate_shape=False)
        (self._trainable_weights if self.kernel.trainable else self._non_trainable_weights).append(self.kernel)
        if not any(
            getattr(each, "_variables", None) is self.kernel for each in get_collection(GraphKeys.SAVEABLE_OBJECTS)
        ):
            self._saveable = self._saveable_class(
                self.kernel,
                self.num_layers,
                self.num_units,
                self.input_size,
                self.input_mode,
                self.direction,
                get_variable_scope(),
                f"{self.kernel.op.name}_saveable",
            )
            self.kernel[0]  # unused, but seeds follow from TensorFlow's node count
            add_to_collection(GraphKeys.SAVEABLE_OBJECTS, self._saveable)
        self.built = True

    def call(
        self,
        inputs: Operand,
        initial_state: tuple[Operand, ...] | None = None,
        sequence_lengths: Operand | None = None,
        time_major: bool = True,
        training: bool = True,
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The top layer's outputs, which are zero past each sequence's length, and the last `(h, c)` or `(h,)`.

        Without `time_major`, the states too have the batch as their first axis. Gradients need `training`.
        """
        if not isinstance(initial_state, tuple | None):
            raise TypeError(f"initial_state must be a tuple, not a {type(initial_state).__name__}.")
        inputs = convert_to_tensor(inputs, self._plain_dtype)
        batch_size = shapes.shape(inputs)[1 if time_major else 0]
        state_shapes = self.state_shape(batch_size)
        if initial_state is None:
            initial_state = tuple(
                filling.zeros([layers, batch, units] if time_major else [batch, layers, units], self._plain_dtype)
                for layers, batch, units in state_shapes
            )
        if len(initial_state) != len(state_shapes):
            raise ValueError(f"initial_state must have {len(state_shapes)} parts, not {len(initial_state)}.")
        h, *memory = (convert_to_tensor(each, self._plain_dtype) for each in initial_state)
        c = memory[0] if memory else None
        outputs, *state = self._network.run(inputs, h, c, self.kernel, training, sequence_lengths, time_major)
        return outputs, tuple(state[: len(state_shapes)])


class CudnnLSTM(CudnnRNN):
    """Layers of `CudnnCompatibleLSTMCell`."""

    _rnn_mode = "lstm"
    _saveable_class = checkpoints.CudnnLSTMSaveable


class CudnnGRU(CudnnRNN):
    """Layers of `CudnnCompatibleGRUCell`."""

    _rnn_mode = "gru"
    _saveable_class = checkpoints.CudnnGRUSaveable


class CudnnRNNTanh(CudnnRNN):
    """Layers of `BasicRNNCell`."""

    _rnn_mode = "rnn_tanh"
    _saveable_class = checkpoints.CudnnRNNTanhSaveable


class CudnnRNNRelu(CudnnRNN):
    """Layers of `BasicRNNCell` with relu."""

    _rnn_mode = "rnn_relu"
    _saveable_class = checkpoints.CudnnRNNReluSaveable
