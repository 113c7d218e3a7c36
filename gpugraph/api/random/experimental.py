"""`tf.random.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.random_generator import (
        Generator as Generator, create_rng_state as create_rng_state, get_global_generator as get_global_generator,
        set_global_generator as set_global_generator,
    )

_namespaces.complete(__name__)
