"""`tensorflow.pywrap_tensorflow`, whose contents `_deep_paths.toml` lists."""

from gpugraph.api import _namespaces

_namespaces.complete(__name__)
