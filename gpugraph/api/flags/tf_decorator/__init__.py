"""`tf.flags.tf_decorator`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.decorators import unwrap as unwrap
    from gpugraph.platform.decorators import rewrap as rewrap
    from gpugraph.platform.decorators import make_decorator as make_decorator
    from gpugraph.platform.decorators import TFDecorator as TFDecorator

_namespaces.complete(__name__)
