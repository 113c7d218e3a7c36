"""`tf.contrib.staging`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.inputs.queues.staging import StagingArea as StagingArea

_namespaces.complete(__name__)
