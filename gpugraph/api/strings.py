"""`tf.strings`."""

import typing as _typing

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

if _typing.TYPE_CHECKING:
    from gpugraph.ops.ragged.strings import (
        bytes_split as bytes_split, ngrams as ngrams, unicode_decode as unicode_decode,
        unicode_decode_with_offsets as unicode_decode_with_offsets, unicode_encode as unicode_encode,
        unicode_script as unicode_script, unicode_split as unicode_split,
        unicode_split_with_offsets as unicode_split_with_offsets, unicode_transcode as unicode_transcode,
    )
    from gpugraph.ops.strings import (
        string_to_hash_bucket as to_hash_bucket, string_to_hash_bucket_strong as to_hash_bucket_strong,
        unsorted_segment_join as unsorted_segment_join,
    )

_namespaces.complete(__name__)
