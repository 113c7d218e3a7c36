"""`tf.contrib.stateless`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.random.stateless import (
        stateless_multinomial as stateless_multinomial, stateless_random_normal as stateless_random_normal,
        stateless_random_uniform as stateless_random_uniform, stateless_truncated_normal as stateless_truncated_normal,
    )

_namespaces.complete(__name__)
