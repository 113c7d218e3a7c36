"""`tf.quantization`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.quantization.integers import quantized_concat as quantized_concat
    from gpugraph.ops.quantization.integers import dequantize as dequantize
    from gpugraph.ops.quantization.integers import quantize as quantize
    from gpugraph.ops.quantization.simulated import quantize_and_dequantize as quantize_and_dequantize
    from gpugraph.ops.quantization.simulated import (
        fake_quant_with_min_max_vars_per_channel_gradient as fake_quant_with_min_max_vars_per_channel_gradient,
    )
    from gpugraph.ops.quantization.simulated import (
        fake_quant_with_min_max_vars_per_channel as fake_quant_with_min_max_vars_per_channel,
    )
    from gpugraph.ops.quantization.simulated import (
        fake_quant_with_min_max_vars_gradient as fake_quant_with_min_max_vars_gradient,
    )
    from gpugraph.ops.quantization.simulated import fake_quant_with_min_max_vars as fake_quant_with_min_max_vars
    from gpugraph.ops.quantization.simulated import (
        fake_quant_with_min_max_args_gradient as fake_quant_with_min_max_args_gradient,
    )
    from gpugraph.ops.quantization.simulated import fake_quant_with_min_max_args as fake_quant_with_min_max_args

_namespaces.complete(__name__)
