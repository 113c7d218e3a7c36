"""`tf.flags.tf_decorator`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.platform.decorators import (
        TFDecorator as TFDecorator, make_decorator as make_decorator, rewrap as rewrap, unwrap as unwrap,
    )

_namespaces.complete(__name__)
