"""`tf.config`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.session.process_config import (
        get_soft_device_placement as get_soft_device_placement, set_soft_device_placement as set_soft_device_placement,
    )

_namespaces.complete(__name__)
