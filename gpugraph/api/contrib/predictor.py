"""`tf.contrib.predictor`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.learn.predictors import from_contrib_estimator as from_contrib_estimator
    from gpugraph.addons.learn.predictors import from_estimator as from_estimator
    from gpugraph.addons.predictor import from_saved_model as from_saved_model

_namespaces.complete(__name__)
