"""`tf.random.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.random_generator import set_global_generator as set_global_generator
    from gpugraph.addons.random_generator import get_global_generator as get_global_generator
    from gpugraph.addons.random_generator import create_rng_state as create_rng_state
    from gpugraph.addons.random_generator import Generator as Generator

_namespaces.complete(__name__)
