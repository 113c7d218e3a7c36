"""`tf.contrib.tpu`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.tpu import (
        CrossShardOptimizer as CrossShardOptimizer, InputPipelineConfig as InputPipelineConfig, RunConfig as RunConfig,
        TPUConfig as TPUConfig, TPUEstimator as TPUEstimator, TPUEstimatorSpec as TPUEstimatorSpec,
        bfloat16_scope as bfloat16_scope, cross_replica_sum as cross_replica_sum,
    )

_namespaces.complete(__name__)
