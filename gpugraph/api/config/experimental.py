"""`tf.config.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.session.process_config import (
        get_memory_growth as get_memory_growth, get_visible_devices as get_visible_devices,
        list_logical_devices as list_logical_devices, list_physical_devices as list_physical_devices,
        set_memory_growth as set_memory_growth, set_visible_devices as set_visible_devices,
    )

_namespaces.complete(__name__)
