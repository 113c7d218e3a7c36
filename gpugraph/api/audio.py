"""`tf.audio`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.signal.audio import decode_wav as decode_wav, encode_wav as encode_wav

_namespaces.complete(__name__)
