"""`tf.estimator.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.receivers import (
        build_raw_supervised_input_receiver_fn as build_raw_supervised_input_receiver_fn,
    )

_namespaces.complete(__name__)
