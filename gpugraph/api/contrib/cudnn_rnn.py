"""`tf.contrib.cudnn_rnn`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.cudnn_rnn.cells import (
        CudnnCompatibleGRUCell as CudnnCompatibleGRUCell, CudnnCompatibleLSTMCell as CudnnCompatibleLSTMCell,
    )
    from gpugraph.addons.cudnn_rnn.checkpoints import (
        CudnnGRUSaveable as CudnnGRUSaveable, CudnnLSTMSaveable as CudnnLSTMSaveable,
        CudnnParamsFormatConverterGRU as CudnnParamsFormatConverterGRU,
        CudnnParamsFormatConverterLSTM as CudnnParamsFormatConverterLSTM,
        CudnnParamsFormatConverterRelu as CudnnParamsFormatConverterRelu,
        CudnnParamsFormatConverterTanh as CudnnParamsFormatConverterTanh, CudnnRNNReluSaveable as CudnnRNNReluSaveable,
        CudnnRNNTanhSaveable as CudnnRNNTanhSaveable,
    )
    from gpugraph.addons.cudnn_rnn.layers import (
        CudnnGRU as CudnnGRU, CudnnLSTM as CudnnLSTM, CudnnRNNRelu as CudnnRNNRelu, CudnnRNNTanh as CudnnRNNTanh,
    )

_namespaces.complete(__name__)
