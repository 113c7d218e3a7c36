"""`tf.estimator.tpu`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.tpu import (
        InputPipelineConfig as InputPipelineConfig, RunConfig as RunConfig, TPUConfig as TPUConfig,
        TPUEstimator as TPUEstimator, TPUEstimatorSpec as TPUEstimatorSpec,
    )

_namespaces.complete(__name__)
