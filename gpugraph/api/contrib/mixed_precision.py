"""`tf.contrib.mixed_precision`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.mixed_precision import LossScaleOptimizer as LossScaleOptimizer
    from gpugraph.addons.mixed_precision import ExponentialUpdateLossScaleManager as ExponentialUpdateLossScaleManager
    from gpugraph.addons.mixed_precision import FixedLossScaleManager as FixedLossScaleManager
    from gpugraph.addons.mixed_precision import LossScaleManager as LossScaleManager

_namespaces.complete(__name__)
