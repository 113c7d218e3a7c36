"""`tf.contrib.distribute`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.training.strategies import (
        AllReduceCrossDeviceOps as AllReduceCrossDeviceOps, ContribMirroredStrategy as MirroredStrategy,
        CrossDeviceOps as CrossDeviceOps, OneDeviceStrategy as OneDeviceStrategy,
    )

_namespaces.complete(__name__)
