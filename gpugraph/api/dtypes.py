"""`tf.dtypes`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.dtypes import (
    DType as DType, as_dtype as as_dtype, bool as bool, complex128 as complex128, complex64 as complex64,
    double as double, float16 as float16, float32 as float32, float64 as float64, half as half, int16 as int16,
    int32 as int32, int64 as int64, int8 as int8, resource as resource, string as string, uint16 as uint16,
    uint32 as uint32, uint64 as uint64, uint8 as uint8, variant as variant,
)
from gpugraph.ops.math.casts import cast as cast, saturate_cast as saturate_cast
from gpugraph.ops.math.complex_numbers import complex as complex

if _typing.TYPE_CHECKING:
    from gpugraph.framework.dtypes import (
        QUANTIZED_DTYPES as QUANTIZED_DTYPES, bfloat16 as bfloat16, qint16 as qint16, qint32 as qint32, qint8 as qint8,
        quint16 as quint16, quint8 as quint8,
    )
    from gpugraph.ops.strings import as_string as as_string

_namespaces.complete(__name__)
