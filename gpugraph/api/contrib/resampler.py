"""`tf.contrib.resampler`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.image.sampling import resampler as resampler

_namespaces.complete(__name__)
