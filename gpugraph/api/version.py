"""`tf.version`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.graph import GRAPH_DEF_VERSION as GRAPH_DEF_VERSION
from gpugraph.platform.version import (
    GIT_VERSION as GIT_VERSION, GRAPH_DEF_VERSION_MIN_CONSUMER as GRAPH_DEF_VERSION_MIN_CONSUMER,
    GRAPH_DEF_VERSION_MIN_PRODUCER as GRAPH_DEF_VERSION_MIN_PRODUCER, VERSION as VERSION,
)

if _typing.TYPE_CHECKING:
    from gpugraph.platform.version import COMPILER_VERSION as COMPILER_VERSION

_namespaces.complete(__name__)
