"""The LSTM cells of tf.contrib: one built as a single op, one with layer normalization, and one found by search."""

from __future__ import annotations

from typing import Any

from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import float32
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Scalar, ShapeLike
from gpugraph.networks.layers.base import InputSpec
from gpugraph.networks.rnn.cells import LayerRNNCell, LSTMStateTuple, RNNCell, depth_of
from gpugraph.networks.types import Activation
from gpugraph.ops.array import filling, joining
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.elementary import sigmoid, tanh
from gpugraph.ops.nn import activations, normalization
from gpugraph.ops.nn.activations import relu
from gpugraph.variables.initializers import Constant, Zeros
from gpugraph.variables.scope import Reuse, variable_scope
from gpugraph.variables.sharing import get_variable

_VARIANCE_EPSILON = 1e-12


def layer_normalized(gain: float, shift: float, x: Tensor, scope: str) -> Tensor:
    """Each row of `x` with a mean of 0 and a variance of 1, then scaled and shifted by variables that start so."""
    shape = [depth_of(x.shape)]
    with variable_scope(scope):
        gamma = get_variable("gamma", shape, x.dtype, Constant(gain))
        beta = get_variable("beta", shape, x.dtype, Constant(shift))
    with variable_scope(scope):
        mean, variance = normalization.moments(x, [1], keep_dims=True)
        return normalization.batch_normalization(x, mean, variance, beta, gamma, _VARIANCE_EPSILON)


class _SizedAsLSTM(RNNCell):
    _num_units: int

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units


class LSTMBlockCell(_SizedAsLSTM, LayerRNNCell):
    """An LSTM with the variables of `LSTMCell`. As in TensorFlow, gradients pass through `cell_clip` unchanged."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: DTypeLike | None = None,
        reuse: Reuse = None,
        name: str = "lstm_cell",
    ) -> None:
        super().__init__(_reuse=reuse, dtype=dtype, name=name)
        self.input_spec = InputSpec(ndim=2)
        self._num_units = num_units
        self._forget_bias = forget_bias
        self._cell_clip = -1.0 if cell_clip is None else cell_clip
        self._use_peephole = use_peephole

    def build(self, inputs_shape: ShapeLike) -> None:
        units = self._num_units
        self._kernel = self.add_variable("kernel", [depth_of(inputs_shape) + units, 4 * units])
        self._bias = self.add_variable("bias", [4 * units], initializer=Constant(0.0))
        self._peepholes: list[TensorLike] = [
            self.add_variable(f"w_{gate}_diag", [units]) for gate in "ifo" if self._use_peephole
        ]
        self.built = True

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        c, h = state
        peepholes = self._peepholes or [filling.zeros([self._num_units], self.dtype or float32)] * 3
        _, c, *_, h = apply_op(
            "LSTMBlockCell",
            inputs,
            c,
            h,
            self._kernel,
            *peepholes,
            self._bias,
            forget_bias=self._forget_bias,
            cell_clip=self._cell_clip,
            use_peephole=self._use_peephole,
        )
        return h, LSTMStateTuple(c, h)


class LayerNormBasicLSTMCell(_SizedAsLSTM):
    """An LSTM that normalizes its gates and memory (Ba et al., 2016), with dropout on the candidate values.

    `input_size` has no effect.
    """

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: int | None = None,
        activation: Activation = tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Scalar = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._forget_bias = forget_bias
        self._activation = activation
        self._layer_norm = layer_norm
        self._norm_gain = norm_gain
        self._norm_shift = norm_shift
        self._keep_prob = dropout_keep_prob
        self._seed = dropout_prob_seed

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        c, h = state
        joined = joining.concat([inputs, h], 1)
        width = 4 * self._num_units
        gates = matmul(joined, get_variable("kernel", [depth_of(joined.shape), width], joined.dtype))
        if not self._layer_norm:
            gates = activations.bias_add(gates, get_variable("bias", [width], joined.dtype))
        names = "input", "transform", "forget", "output"
        input_gate, candidate, forget_gate, output_gate = map(self._normalized, joining.split(gates, 4, 1), names)
        candidate = self._activation(candidate)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            candidate = activations.dropout(candidate, self._keep_prob, seed=self._seed)
        c = self._normalized(c * sigmoid(forget_gate + self._forget_bias) + sigmoid(input_gate) * candidate, "state")
        h = self._activation(c) * sigmoid(output_gate)
        return h, LSTMStateTuple(c, h)

    def _normalized(self, x: Tensor, name: str) -> Tensor:
        return layer_normalized(self._norm_gain, self._norm_shift, x, name) if self._layer_norm else x


class NASCell(LayerRNNCell):
    """The cell that Zoph and Le (2017) found by architecture search, with its output projected to `num_proj`."""

    def __init__(
        self, num_units: int, num_proj: int | None = None, use_bias: bool = False, reuse: Reuse = None, **kwargs: Any
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._num_units = num_units
        self._num_proj = num_proj
        self._use_bias = use_bias

    @property
    def state_size(self) -> LSTMStateTuple:
        return LSTMStateTuple(self._num_units, self.output_size)

    @property
    def output_size(self) -> int:
        return self._num_units if self._num_proj is None else self._num_proj

    def build(self, inputs_shape: ShapeLike) -> None:
        width = 8 * self._num_units
        self._recurrent_kernel = self.add_variable("recurrent_kernel", [self.output_size, width])
        self._kernel = self.add_variable("kernel", [depth_of(inputs_shape), width])
        if self._use_bias:
            self._bias = self.add_variable("bias", [width], initializer=Zeros(self.dtype or float32))
        if self._num_proj is not None:
            self._projection = self.add_variable("projection_weights", [self._num_units, self._num_proj])
        self.built = True

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        c, h = state
        from_state = matmul(h, self._recurrent_kernel)
        from_inputs = matmul(inputs, self._kernel)
        if self._use_bias:
            from_state = activations.bias_add(from_state, self._bias)
        pairs = zip(joining.split(from_state, 8, 1), joining.split(from_inputs, 8, 1), strict=True)
        squashes = sigmoid, relu, sigmoid, relu, tanh, sigmoid, tanh, sigmoid
        leaf = [squashes[at](x * last if at == 3 else x + last) for at, (last, x) in enumerate(pairs)]
        admitted = tanh(leaf[0] * leaf[1])
        gate = tanh(leaf[2] + leaf[3])
        left = tanh(leaf[4] * leaf[5])
        right = sigmoid(leaf[6] + leaf[7])
        c = tanh(admitted + c) * gate
        h = tanh(c * tanh(left + right))
        if self._num_proj is not None:
            h = matmul(h, self._projection)
        return h, LSTMStateTuple(c, h)
