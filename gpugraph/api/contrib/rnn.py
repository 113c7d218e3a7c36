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
    from gpugraph.addons.rnn.frequency_cells import (
        BidirectionalGridLSTMCell as BidirectionalGridLSTMCell, GridLSTMCell as GridLSTMCell,
        TimeFreqLSTMCell as TimeFreqLSTMCell,
    )
    from gpugraph.addons.rnn.fused import (
        FusedRNNCell as FusedRNNCell, FusedRNNCellAdaptor as FusedRNNCellAdaptor,
        LSTMBlockFusedCell as LSTMBlockFusedCell, LSTMBlockWrapper as LSTMBlockWrapper,
        TimeReversedFusedRNN as TimeReversedFusedRNN,
    )
    from gpugraph.addons.rnn.gated_cells import (
        GRUBlockCell as GRUBlockCell, GRUBlockCellV2 as GRUBlockCellV2, IntersectionRNNCell as IntersectionRNNCell,
        SRUCell as SRUCell, UGRNNCell as UGRNNCell,
    )
    from gpugraph.addons.rnn.independent_cells import (
        IndRNNCell as IndRNNCell, IndyGRUCell as IndyGRUCell, IndyLSTMCell as IndyLSTMCell,
    )
    from gpugraph.addons.rnn.lstm_cells import (
        Conv1DLSTMCell as Conv1DLSTMCell, Conv2DLSTMCell as Conv2DLSTMCell, Conv3DLSTMCell as Conv3DLSTMCell,
        ConvLSTMCell as ConvLSTMCell, GLSTMCell as GLSTMCell, PhasedLSTMCell as PhasedLSTMCell,
    )
    from gpugraph.addons.rnn.normalized_cells import CoupledInputForgetGateLSTMCell as CoupledInputForgetGateLSTMCell
    from gpugraph.addons.rnn.wrappers import (
        AttentionCellWrapper as AttentionCellWrapper, CompiledWrapper as CompiledWrapper,
        HighwayWrapper as HighwayWrapper,
    )
    from gpugraph.networks.rnn.recurrence import (
        best_effort_input_batch_size as best_effort_input_batch_size,
        static_state_saving_rnn as static_state_saving_rnn,
    )

_namespaces.complete(__name__)
