"""`tf.keras.optimizers.schedules`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.keras.optimizers.schedules import deserialize as deserialize
    from gpugraph.addons.keras.optimizers.schedules import serialize as serialize
    from gpugraph.addons.keras.optimizers.schedules import PolynomialDecay as PolynomialDecay
    from gpugraph.addons.keras.optimizers.schedules import PiecewiseConstantDecay as PiecewiseConstantDecay
    from gpugraph.addons.keras.optimizers.schedules import InverseTimeDecay as InverseTimeDecay
    from gpugraph.addons.keras.optimizers.schedules import ExponentialDecay as ExponentialDecay
    from gpugraph.addons.keras.optimizers.schedules import LearningRateSchedule as LearningRateSchedule

_namespaces.complete(__name__)
