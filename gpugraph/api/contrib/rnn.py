"""`tf.contrib.rnn`."""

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
    LSTMStateTuple as LSTMStateTuple, LayerRNNCell as LayerRNNCell, MultiRNNCell as MultiRNNCell, RNNCell as RNNCell,
)
from gpugraph.networks.rnn.lstm_variants import (
    LSTMBlockCell as LSTMBlockCell, LayerNormBasicLSTMCell as LayerNormBasicLSTMCell, NASCell as NASCell,
)
from gpugraph.networks.rnn.recurrence import static_rnn as static_rnn

transpose_batch_time = _rnn.swap_batch_and_time

_namespaces.complete(__name__)
