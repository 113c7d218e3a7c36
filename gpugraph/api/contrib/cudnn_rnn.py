"""`tf.contrib.cudnn_rnn`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnParamsFormatConverterTanh as CudnnParamsFormatConverterTanh
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnParamsFormatConverterRelu as CudnnParamsFormatConverterRelu
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnParamsFormatConverterLSTM as CudnnParamsFormatConverterLSTM
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnParamsFormatConverterGRU as CudnnParamsFormatConverterGRU
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnRNNTanhSaveable as CudnnRNNTanhSaveable
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnRNNReluSaveable as CudnnRNNReluSaveable
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnLSTMSaveable as CudnnLSTMSaveable
    from gpugraph.addons.cudnn_rnn.checkpoints import CudnnGRUSaveable as CudnnGRUSaveable
    from gpugraph.addons.cudnn_rnn.layers import CudnnRNNTanh as CudnnRNNTanh
    from gpugraph.addons.cudnn_rnn.layers import CudnnRNNRelu as CudnnRNNRelu
    from gpugraph.addons.cudnn_rnn.layers import CudnnLSTM as CudnnLSTM
    from gpugraph.addons.cudnn_rnn.layers import CudnnGRU as CudnnGRU
    from gpugraph.addons.cudnn_rnn.cells import CudnnCompatibleLSTMCell as CudnnCompatibleLSTMCell
    from gpugraph.addons.cudnn_rnn.cells import CudnnCompatibleGRUCell as CudnnCompatibleGRUCell

_namespaces.complete(__name__)
