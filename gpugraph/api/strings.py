"""`tf.strings`."""

from gpugraph.api import _namespaces
from gpugraph.ops import strings as _strings
from gpugraph.ops.io import printing as _printing
from gpugraph.ops.strings import (
    as_string as as_string, length as length, lower as lower, reduce_join as reduce_join,
    regex_full_match as regex_full_match, regex_replace as regex_replace, split as split, strip as strip,
    substr as substr, upper as upper,
)

format = _printing.string_format
join = _strings.string_join
to_hash_bucket_fast = _strings.string_to_hash_bucket_fast
to_number = _strings.string_to_number

_namespaces.complete(__name__)
