"""`tf.contrib.rnn`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.networks.rnn import recurrence as _rnn
from gpugraph.networks.rnn.bidirectional import (
    stack_bidirectional_dynamic_rnn as stack_bidirectional_dynamic_rnn,
    stack_bidirectional_rnn as stack_bidirectional_rnn, static_bidirectional_rnn as static_bidirectional_rnn,
)
from gpugraph.networks.rnn.cell_wrappers import (
    DeviceWrapper as DeviceWrapper, DropoutWrapper as DropoutWrapper, EmbeddingWrapper as EmbeddingWrapper,
    InputProjectionWrapper as InputProjectionWrapper, OutputProjectionWrapper as OutputProjectionWrapper,
    ResidualWrapper as ResidualWrapper,
)
from gpugraph.networks.rnn.cells import (
    BasicLSTMCell as BasicLSTMCell, BasicRNNCell as BasicRNNCell, GRUCell as GRUCell, LSTMCell as LSTMCell,
    LSTMStateTuple as LSTMStateTuple, LayerRNNCell as LayerRNNCell, RNNCell as RNNCell,
)
from gpugraph.networks.rnn.lstm_variants import (
    LSTMBlockCell as LSTMBlockCell, LayerNormBasicLSTMCell as LayerNormBasicLSTMCell, NASCell as NASCell,
)
from gpugraph.networks.rnn.recurrence import static_rnn as static_rnn
from gpugraph.networks.rnn.stacks import MultiRNNCell as MultiRNNCell

transpose_batch_time = _rnn.swap_batch_and_time

if _typing.TYPE_CHECKING:
    from gpugraph.networks.rnn.recurrence import static_state_saving_rnn as static_state_saving_rnn
    from gpugraph.networks.rnn.recurrence import best_effort_input_batch_size as best_effort_input_batch_size
    from gpugraph.addons.rnn.fused import LSTMBlockFusedCell as LSTMBlockFusedCell
    from gpugraph.addons.rnn.fused import LSTMBlockWrapper as LSTMBlockWrapper
    from gpugraph.addons.rnn.fused import TimeReversedFusedRNN as TimeReversedFusedRNN
    from gpugraph.addons.rnn.fused import FusedRNNCellAdaptor as FusedRNNCellAdaptor
    from gpugraph.addons.rnn.fused import FusedRNNCell as FusedRNNCell
    from gpugraph.addons.rnn.wrappers import AttentionCellWrapper as AttentionCellWrapper
    from gpugraph.addons.rnn.wrappers import CompiledWrapper as CompiledWrapper
    from gpugraph.addons.rnn.wrappers import HighwayWrapper as HighwayWrapper
    from gpugraph.addons.rnn.frequency_cells import BidirectionalGridLSTMCell as BidirectionalGridLSTMCell
    from gpugraph.addons.rnn.frequency_cells import GridLSTMCell as GridLSTMCell
    from gpugraph.addons.rnn.frequency_cells import TimeFreqLSTMCell as TimeFreqLSTMCell
    from gpugraph.addons.rnn.lstm_cells import Conv3DLSTMCell as Conv3DLSTMCell
    from gpugraph.addons.rnn.lstm_cells import Conv2DLSTMCell as Conv2DLSTMCell
    from gpugraph.addons.rnn.lstm_cells import Conv1DLSTMCell as Conv1DLSTMCell
    from gpugraph.addons.rnn.lstm_cells import ConvLSTMCell as ConvLSTMCell
    from gpugraph.addons.rnn.lstm_cells import PhasedLSTMCell as PhasedLSTMCell
    from gpugraph.addons.rnn.lstm_cells import GLSTMCell as GLSTMCell
    from gpugraph.addons.rnn.normalized_cells import CoupledInputForgetGateLSTMCell as CoupledInputForgetGateLSTMCell
    from gpugraph.addons.rnn.independent_cells import IndyLSTMCell as IndyLSTMCell
    from gpugraph.addons.rnn.independent_cells import IndyGRUCell as IndyGRUCell
    from gpugraph.addons.rnn.independent_cells import IndRNNCell as IndRNNCell
    from gpugraph.addons.rnn.gated_cells import SRUCell as SRUCell
    from gpugraph.addons.rnn.gated_cells import IntersectionRNNCell as IntersectionRNNCell
    from gpugraph.addons.rnn.gated_cells import UGRNNCell as UGRNNCell
    from gpugraph.addons.rnn.gated_cells import GRUBlockCellV2 as GRUBlockCellV2
    from gpugraph.addons.rnn.gated_cells import GRUBlockCell as GRUBlockCell

_namespaces.complete(__name__)
