"""`tf.train.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.optimizers.loss_scales import (
        DynamicLossScale as DynamicLossScale, FixedLossScale as FixedLossScale, LossScale as LossScale,
    )
    from gpugraph.training.optimizers.mixed_precision import (
        MixedPrecisionLossScaleOptimizer as MixedPrecisionLossScaleOptimizer,
        disable_mixed_precision_graph_rewrite as disable_mixed_precision_graph_rewrite,
        enable_mixed_precision_graph_rewrite as enable_mixed_precision_graph_rewrite,
    )
    from gpugraph.training.saving.object_graph import PythonState as PythonState

_namespaces.complete(__name__)
