"""`tf.estimator.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.canned.logits import call_logit_fn as call_logit_fn
    from gpugraph.addons.canned.logits import linear_logit_fn_builder as linear_logit_fn_builder
    from gpugraph.addons.canned.logits import dnn_logit_fn_builder as dnn_logit_fn_builder
    from gpugraph.addons.estimator.receivers import (
        build_raw_supervised_input_receiver_fn as build_raw_supervised_input_receiver_fn,
    )

_namespaces.complete(__name__)
