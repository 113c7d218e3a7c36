"""`tf.contrib.distribute`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.strategies import AllReduceCrossDeviceOps as AllReduceCrossDeviceOps
    from gpugraph.training.strategies import CrossDeviceOps as CrossDeviceOps
    from gpugraph.training.strategies import OneDeviceStrategy as OneDeviceStrategy
    from gpugraph.training.strategies import ContribMirroredStrategy as MirroredStrategy

_namespaces.complete(__name__)
