"""`tf.contrib.legacy_seq2seq`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.seq2seq.legacy import (
    basic_rnn_seq2seq as basic_rnn_seq2seq, embedding_rnn_decoder as embedding_rnn_decoder,
    embedding_rnn_seq2seq as embedding_rnn_seq2seq, model_with_buckets as model_with_buckets,
    rnn_decoder as rnn_decoder, sequence_loss as sequence_loss, sequence_loss_by_example as sequence_loss_by_example,
    tied_rnn_seq2seq as tied_rnn_seq2seq,
)

if _typing.TYPE_CHECKING:
    from gpugraph.addons.seq2seq.legacy import (
        embedding_tied_rnn_seq2seq as embedding_tied_rnn_seq2seq, one2many_rnn_seq2seq as one2many_rnn_seq2seq,
    )
    from gpugraph.addons.seq2seq.legacy_attention import (
        attention_decoder as attention_decoder, embedding_attention_decoder as embedding_attention_decoder,
        embedding_attention_seq2seq as embedding_attention_seq2seq,
    )

_namespaces.complete(__name__)
