"""`tf.profiler`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.profiler.options import ProfileOptionBuilder as ProfileOptionBuilder
    from gpugraph.addons.profiler.reports import profile as profile
    from gpugraph.formats.protos import GraphNodeProto as GraphNodeProto, MultiGraphNodeProto as MultiGraphNodeProto

_namespaces.complete(__name__)
