"""`tf.contrib.crf`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.addons.crf import viterbi_decode as viterbi_decode
    from gpugraph.addons.crf import crf_unary_score as crf_unary_score
    from gpugraph.addons.crf import crf_sequence_score as crf_sequence_score
    from gpugraph.addons.crf import crf_multitag_sequence_score as crf_multitag_sequence_score
    from gpugraph.addons.crf import crf_log_norm as crf_log_norm
    from gpugraph.addons.crf import crf_log_likelihood as crf_log_likelihood
    from gpugraph.addons.crf import crf_decode as crf_decode
    from gpugraph.addons.crf import crf_binary_score as crf_binary_score
    from gpugraph.addons.crf import CrfForwardRnnCell as CrfForwardRnnCell
    from gpugraph.addons.crf import CrfDecodeForwardRnnCell as CrfDecodeForwardRnnCell
    from gpugraph.addons.crf import CrfDecodeBackwardRnnCell as CrfDecodeBackwardRnnCell

_namespaces.complete(__name__)
