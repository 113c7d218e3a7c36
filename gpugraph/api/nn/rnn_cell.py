"""`tf.nn.rnn_cell`."""

from gpugraph.api import _namespaces
from gpugraph.networks.rnn.cell_wrappers import (
    DeviceWrapper as DeviceWrapper, DropoutWrapper as DropoutWrapper, ResidualWrapper as ResidualWrapper,
)
from gpugraph.networks.rnn.cells import (
    BasicLSTMCell as BasicLSTMCell, BasicRNNCell as BasicRNNCell, GRUCell as GRUCell, LSTMCell as LSTMCell,
    LSTMStateTuple as LSTMStateTuple, MultiRNNCell as MultiRNNCell, RNNCell as RNNCell,
)

_namespaces.complete(__name__)
