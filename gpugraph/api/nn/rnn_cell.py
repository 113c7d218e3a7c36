"""`tf.nn.rnn_cell`."""

from gpugraph.api import _namespaces
from gpugraph.networks.rnn.cell_wrappers import (
    DeviceWrapper as DeviceWrapper, DropoutWrapper as DropoutWrapper, ResidualWrapper as ResidualWrapper,
)
from gpugraph.networks.rnn.cells import (
    BasicLSTMCell as BasicLSTMCell, BasicRNNCell as BasicRNNCell, GRUCell as GRUCell, LSTMCell as LSTMCell,
    LSTMStateTuple as LSTMStateTuple, RNNCell as RNNCell,
)
from gpugraph.networks.rnn.stacks import MultiRNNCell as MultiRNNCell

_namespaces.complete(__name__)
