"""`tf.app`."""

from gpugraph.api import _namespaces, flags as flags
from gpugraph.platform.app import run as run

_namespaces.complete(__name__)
