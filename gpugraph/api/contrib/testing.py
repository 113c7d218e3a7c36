"""`tf.contrib.testing`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.fake_writer import FakeSummaryWriter as FakeSummaryWriter

_namespaces.complete(__name__)
