"""`tf.quantization`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.quantization.integers import (
        dequantize as dequantize, quantize as quantize, quantized_concat as quantized_concat,
    )
    from gpugraph.ops.quantization.simulated import (
        fake_quant_with_min_max_args as fake_quant_with_min_max_args,
        fake_quant_with_min_max_args_gradient as fake_quant_with_min_max_args_gradient,
        fake_quant_with_min_max_vars as fake_quant_with_min_max_vars,
        fake_quant_with_min_max_vars_gradient as fake_quant_with_min_max_vars_gradient,
        fake_quant_with_min_max_vars_per_channel as fake_quant_with_min_max_vars_per_channel,
        fake_quant_with_min_max_vars_per_channel_gradient as fake_quant_with_min_max_vars_per_channel_gradient,
        quantize_and_dequantize as quantize_and_dequantize,
    )

_namespaces.complete(__name__)
