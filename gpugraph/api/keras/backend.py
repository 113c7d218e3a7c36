"""`tf.keras.backend`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.networks.layers.backend import count_params as count_params
    from gpugraph.networks.layers.backend import dtype as dtype
    from gpugraph.networks.layers.backend import ndim as ndim
    from gpugraph.networks.layers.backend import int_shape as int_shape
    from gpugraph.networks.layers.backend import to_dense as to_dense
    from gpugraph.networks.layers.backend import is_sparse as is_sparse
    from gpugraph.networks.layers.backend import floatx as floatx
    from gpugraph.networks.layers.backend import epsilon as epsilon

_namespaces.complete(__name__)
