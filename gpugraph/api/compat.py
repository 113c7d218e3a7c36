"""`tf.compat`."""

from gpugraph import api as _api
from gpugraph.api import _namespaces
from gpugraph.framework.tensor_shape import dimension_at_index as dimension_at_index, dimension_value as dimension_value
from gpugraph.platform.compat import (
    as_bytes as as_bytes, as_str_any as as_str_any, as_text as as_text, bytes_or_text_types as bytes_or_text_types,
    complex_types as complex_types, integral_types as integral_types, path_to_str as path_to_str,
    real_types as real_types,
)

v1 = _api
as_str = as_text

_namespaces.complete(__name__)
