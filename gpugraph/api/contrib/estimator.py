"""`tf.contrib.estimator`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.canned.classification import (
        MultiLabelHead as multi_label_head, binary_classification_head as binary_classification_head,
        multi_class_head as multi_class_head,
    )
    from gpugraph.addons.canned.logits import (
        call_logit_fn as call_logit_fn, dnn_logit_fn_builder as dnn_logit_fn_builder,
        linear_logit_fn_builder as linear_logit_fn_builder,
    )
    from gpugraph.addons.canned.multi_head import MultiHead as multi_head
    from gpugraph.addons.canned.regression import (
        logistic_regression_head as logistic_regression_head, poisson_regression_head as poisson_regression_head,
        regression_head as regression_head,
    )
    from gpugraph.addons.estimator.early_stopping import (
        make_early_stopping_hook as make_early_stopping_hook, stop_if_higher_hook as stop_if_higher_hook,
        stop_if_lower_hook as stop_if_lower_hook, stop_if_no_decrease_hook as stop_if_no_decrease_hook,
        stop_if_no_increase_hook as stop_if_no_increase_hook,
    )
    from gpugraph.addons.estimator.extenders import (
        add_metrics as add_metrics, clip_gradients_by_norm as clip_gradients_by_norm,
        export_all_saved_models as export_all_saved_models, export_saved_model_for_mode as export_saved_model_for_mode,
        forward_features as forward_features,
    )
    from gpugraph.addons.estimator.hooks import (
        InMemoryEvaluatorHook as InMemoryEvaluatorHook,
        make_stop_at_checkpoint_step_hook as make_stop_at_checkpoint_step_hook,
    )
    from gpugraph.addons.estimator.receivers import (
        build_raw_supervised_input_receiver_fn as build_raw_supervised_input_receiver_fn,
    )
    from gpugraph.addons.estimator.results import read_eval_metrics as read_eval_metrics
    from gpugraph.addons.estimator.towers import (
        TowerOptimizer as TowerOptimizer, replicate_model_fn as replicate_model_fn,
    )

_namespaces.complete(__name__)
