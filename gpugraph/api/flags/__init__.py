"""`tf.flags`."""

from absl.flags import *

from gpugraph.api import _namespaces
from gpugraph.platform.flags import (
    FLAGS as FLAGS, DEFINE_bool as DEFINE_bool, DEFINE_boolean as DEFINE_boolean, DEFINE_float as DEFINE_float,
    DEFINE_integer as DEFINE_integer, DEFINE_string as DEFINE_string,
)

_namespaces.complete(__name__)
