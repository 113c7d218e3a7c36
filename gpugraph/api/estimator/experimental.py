"""`tf.estimator.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.canned.logits import (
        call_logit_fn as call_logit_fn, dnn_logit_fn_builder as dnn_logit_fn_builder,
        linear_logit_fn_builder as linear_logit_fn_builder,
    )
    from gpugraph.addons.estimator.early_stopping import (
        make_early_stopping_hook as make_early_stopping_hook, stop_if_higher_hook as stop_if_higher_hook,
        stop_if_lower_hook as stop_if_lower_hook, stop_if_no_decrease_hook as stop_if_no_decrease_hook,
        stop_if_no_increase_hook as stop_if_no_increase_hook,
    )
    from gpugraph.addons.estimator.hooks import (
        InMemoryEvaluatorHook as InMemoryEvaluatorHook,
        make_stop_at_checkpoint_step_hook as make_stop_at_checkpoint_step_hook,
    )
    from gpugraph.addons.estimator.receivers import (
        build_raw_supervised_input_receiver_fn as build_raw_supervised_input_receiver_fn,
    )

_namespaces.complete(__name__)
