"""`tf.train.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.saving.object_graph import PythonState as PythonState
    from gpugraph.training.optimizers.loss_scales import (
        MixedPrecisionLossScaleOptimizer as MixedPrecisionLossScaleOptimizer,
    )
    from gpugraph.training.optimizers.loss_scales import DynamicLossScale as DynamicLossScale
    from gpugraph.training.optimizers.loss_scales import FixedLossScale as FixedLossScale
    from gpugraph.training.optimizers.loss_scales import LossScale as LossScale

_namespaces.complete(__name__)
