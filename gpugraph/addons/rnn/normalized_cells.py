"""LSTMs with peepholes and a projection that can also normalize their gates or their weights."""

from __future__ import annotations

from gpugraph.addons.rnn.base import SizedCell, sharded_matrix
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.networks.rnn.cells import LSTMStateTuple, clipped, columns, depth_of
from gpugraph.networks.rnn.linear import linear
from gpugraph.networks.rnn.lstm_variants import layer_normalized
from gpugraph.networks.types import Activation
from gpugraph.ops.array import joining
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.elementary import sigmoid, tanh
from gpugraph.ops.nn.activations import bias_add, l2_normalize
from gpugraph.variables.initializers import Constant, InitializerLike, Zeros
from gpugraph.variables.scope import Reuse, get_variable_scope, variable_scope
from gpugraph.variables.sharing import get_variable

_WEIGHT_NORM_SCOPE = "wn_lstm_cell"


class _ProjectedLSTM(SizedCell):
    _layer_norm = False
    _norm_gain = 1.0
    _norm_shift = 0.0

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool,
        initializer: InitializerLike | None,
        num_proj: int | None,
        proj_clip: float | None,
        forget_bias: float,
        activation: Activation | None,
        reuse: Reuse,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units = num_units
        self._use_peepholes = use_peepholes
        self._initializer = initializer
        self._num_proj = num_proj
        self._proj_clip = proj_clip
        self._forget_bias = forget_bias
        self._activation = activation or tanh
        self._output_size = num_proj or num_units
        self._state_size = LSTMStateTuple(num_units, self._output_size)

    def _normalized(self, x: Tensor, name: str) -> Tensor:
        return layer_normalized(self._norm_gain, self._norm_shift, x, name) if self._layer_norm else x

    def _peepholes(self, names: str, like: Tensor) -> list[TensorLike | None]:
        return [
            get_variable(name, [self._num_units], like.dtype) if self._use_peepholes else None for name in names.split()
        ]


def _gate(logits: Tensor, peephole: TensorLike | None, c: Tensor) -> Tensor:
    return sigmoid(logits if peephole is None else logits + peephole * c)


class CoupledInputForgetGateLSTMCell(_ProjectedLSTM):
    """An LSTM whose input gate is one minus its forget gate (Greff et al., 2015).

    As in TensorFlow, `initializer` has no effect: the weights take the variable scope's.
    """

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        num_unit_shards: int = 1,
        num_proj_shards: int = 1,
        forget_bias: float = 1.0,
        state_is_tuple: bool = True,
        activation: Activation = tanh,
        reuse: Reuse = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
    ) -> None:
        super().__init__(num_units, use_peepholes, initializer, num_proj, proj_clip, forget_bias, activation, reuse)
        self._num_unit_shards = num_unit_shards
        self._num_proj_shards = num_proj_shards
        self._state_is_tuple = state_is_tuple
        self._layer_norm = layer_norm
        self._norm_gain = norm_gain
        self._norm_shift = norm_shift
        if not state_is_tuple:
            self._state_size = sum(self._state_size)

    def call(self, inputs: Tensor, state: LSTMStateTuple | Tensor) -> tuple[Tensor, LSTMStateTuple | Tensor]:
        units = self._num_units
        dtype = inputs.dtype
        c, h = state if self._state_is_tuple else columns(state, [units, self.output_size])
        rows = depth_of(inputs.shape) + self.output_size
        kernel = sharded_matrix("W", [rows, 3 * units], dtype, self._num_unit_shards)
        bias = get_variable("B", [3 * units], dtype, Zeros())
        logits = matmul(joining.concat([inputs, h], 1), kernel)
        parts = joining.split(logits if self._layer_norm else bias_add(logits, bias), 3, 1)
        candidate, forget, emit = map(self._normalized, parts, ("transform", "forget", "output"))
        forget_peephole, emit_peephole = self._peepholes("W_F_diag W_O_diag", inputs)
        forget = _gate(forget + self._forget_bias, forget_peephole, c)
        c = self._normalized(forget * c + (1 - forget) * self._activation(candidate), "state")
        h = _gate(emit, emit_peephole, c) * self._activation(c)
        if self._num_proj is not None:
            projection = sharded_matrix("W_P", [units, self._num_proj], dtype, self._num_proj_shards)
            h = clipped(matmul(h, projection), self._proj_clip)
        return h, LSTMStateTuple(c, h) if self._state_is_tuple else joining.concat([c, h], 1)


class _FourGateLSTM(_ProjectedLSTM):
    _cell_clip: float | None

    def _advance(self, logits: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        names = "input", "transform", "forget", "output"
        admit, candidate, forget, emit = map(self._normalized, joining.split(logits, 4, 1), names)
        forget_peephole, admit_peephole, emit_peephole = self._peepholes("w_f_diag w_i_diag w_o_diag", c)
        kept = _gate(forget + self._forget_bias, forget_peephole, c) * c
        c = self._normalized(kept + _gate(admit, admit_peephole, c) * self._activation(candidate), "state")
        c = clipped(c, self._cell_clip)
        return c, _gate(emit, emit_peephole, c) * self._activation(c)


class LayerNormLSTMCell(_FourGateLSTM):
    """An `LSTMCell` that can normalize its gates and its memory (Ba et al., 2016)."""

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        forget_bias: float = 1.0,
        activation: Activation | None = None,
        layer_norm: bool = False,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(num_units, use_peepholes, initializer, num_proj, proj_clip, forget_bias, activation, reuse)
        self._cell_clip = cell_clip
        self._layer_norm = layer_norm
        self._norm_gain = norm_gain
        self._norm_shift = norm_shift

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        c, h = state
        width = 4 * self._num_units
        with variable_scope(get_variable_scope(), initializer=self._initializer):
            logits = linear([inputs, h], width, False)
            # Checkpoints hold the bias even where the normalization's shifts take its place.
            bias = get_variable("bias", [width], inputs.dtype, Constant(0.0, inputs.dtype))
            c, h = self._advance(logits if self._layer_norm else bias_add(logits, bias), c)
            if self._num_proj is not None:
                with variable_scope("projection"):
                    h = linear(h, self._num_proj, False)
                h = clipped(h, self._proj_clip)
        return h, LSTMStateTuple(c, h)


class WeightNormLSTMCell(_FourGateLSTM):
    """An `LSTMCell` that learns the length of each column of its weights apart (Salimans and Kingma, 2016)."""

    def __init__(
        self,
        num_units: int,
        norm: bool = True,
        use_peepholes: bool = False,
        cell_clip: float | None = None,
        initializer: InitializerLike | None = None,
        num_proj: int | None = None,
        proj_clip: float | None = None,
        forget_bias: float = 1,
        activation: Activation | None = None,
        reuse: Reuse = None,
    ) -> None:
        super().__init__(num_units, use_peepholes, initializer, num_proj, proj_clip, forget_bias, activation, reuse)
        self._scope = _WEIGHT_NORM_SCOPE  # type: ignore[assignment]  # a name, so each call opens it where it is made
        self._norm = norm
        self._cell_clip = cell_clip

    def call(self, inputs: Tensor, state: LSTMStateTuple) -> tuple[Tensor, LSTMStateTuple]:
        c, h = state
        with variable_scope(_WEIGHT_NORM_SCOPE, initializer=self._initializer):
            c, h = self._advance(self._product([inputs, h], 4 * self._num_units, True), c)
            if self._num_proj is not None:
                with variable_scope("projection"):
                    h = self._product([h], self._num_proj, False)
                h = clipped(h, self._proj_clip)
        return h, LSTMStateTuple(c, h)

    def _product(self, parts: list[Tensor], width: int, has_bias: bool) -> Tensor:
        """The parts times a kernel, in which each part's rows are normalized by themselves."""
        depths = [depth_of(part.shape) for part in parts]
        with variable_scope(get_variable_scope()):
            kernel = get_variable("kernel", [sum(depths), width], parts[0].dtype)
            if self._norm:
                blocks = []
                for index, depth in enumerate(depths):
                    start = sum(depths[:index])
                    block = kernel[start : start + depth, :]
                    blocks.append(self._unit_columns(block, f"norm_{index}"))
                kernel = joining.concat(blocks, 0)
            result = matmul(parts[0] if len(parts) == 1 else joining.concat(parts, 1), kernel)
            if not has_bias:
                return result
            return bias_add(result, get_variable("bias", [width], result.dtype, Constant(0.0, result.dtype)))

    def _unit_columns(self, block: Tensor, name: str) -> Tensor:
        lengths = get_variable(name, [depth_of(block.shape)], block.dtype)
        return l2_normalize(block, 0) * lengths
