"""`tf.estimator.inputs`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.inputs import numpy_input_fn as numpy_input_fn, pandas_input_fn as pandas_input_fn

_namespaces.complete(__name__)
