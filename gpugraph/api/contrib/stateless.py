"""`tf.contrib.stateless`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.random.stateless import stateless_multinomial as stateless_multinomial
    from gpugraph.ops.random.stateless import stateless_truncated_normal as stateless_truncated_normal
    from gpugraph.ops.random.stateless import stateless_random_normal as stateless_random_normal
    from gpugraph.ops.random.stateless import stateless_random_uniform as stateless_random_uniform

_namespaces.complete(__name__)
