"""`tf.contrib.estimator`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.canned.multi_head import MultiHead as multi_head
    from gpugraph.addons.canned.regression import logistic_regression_head as logistic_regression_head
    from gpugraph.addons.canned.regression import poisson_regression_head as poisson_regression_head
    from gpugraph.addons.canned.regression import regression_head as regression_head
    from gpugraph.addons.canned.classification import MultiLabelHead as multi_label_head
    from gpugraph.addons.canned.classification import multi_class_head as multi_class_head
    from gpugraph.addons.canned.classification import binary_classification_head as binary_classification_head
    from gpugraph.addons.canned.logits import call_logit_fn as call_logit_fn
    from gpugraph.addons.canned.logits import linear_logit_fn_builder as linear_logit_fn_builder
    from gpugraph.addons.canned.logits import dnn_logit_fn_builder as dnn_logit_fn_builder

_namespaces.complete(__name__)
