"""`tf.contrib.eager`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.functions.py_function import py_function as py_func

_namespaces.complete(__name__)
