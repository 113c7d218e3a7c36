"""`tf.config.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.session.process_config import set_memory_growth as set_memory_growth
    from gpugraph.session.process_config import get_memory_growth as get_memory_growth
    from gpugraph.session.process_config import list_logical_devices as list_logical_devices
    from gpugraph.session.process_config import set_visible_devices as set_visible_devices
    from gpugraph.session.process_config import get_visible_devices as get_visible_devices
    from gpugraph.session.process_config import list_physical_devices as list_physical_devices

_namespaces.complete(__name__)
