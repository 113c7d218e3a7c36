"""`tf.compat`."""

import typing as _typing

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

if _typing.TYPE_CHECKING:
    from gpugraph.platform.compat import (
        forward_compatibility_horizon as forward_compatibility_horizon, forward_compatible as forward_compatible,
    )

_namespaces.complete(__name__)
