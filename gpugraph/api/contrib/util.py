"""`tf.contrib.util`."""

from gpugraph.api import _namespaces
from gpugraph.framework.graph_io.tensor_protos import (
    make_ndarray as make_ndarray, make_tensor_proto as make_tensor_proto,
)
from gpugraph.framework.static_values import constant_value as constant_value

_namespaces.complete(__name__)
