"""`tf.contrib.seq2seq`."""

from gpugraph.api import _namespaces
from gpugraph.addons.seq2seq.attention import (
    AttentionMechanism as AttentionMechanism, AttentionWrapper as AttentionWrapper,
    AttentionWrapperState as AttentionWrapperState, BahdanauAttention as BahdanauAttention,
    LuongAttention as LuongAttention,
)
from gpugraph.addons.seq2seq.decoders import (
    BasicDecoder as BasicDecoder, BasicDecoderOutput as BasicDecoderOutput, Decoder as Decoder,
    dynamic_decode as dynamic_decode, sequence_loss as sequence_loss,
)
from gpugraph.addons.seq2seq.decoding_helpers import (
    GreedyEmbeddingHelper as GreedyEmbeddingHelper, Helper as Helper, TrainingHelper as TrainingHelper,
)

_namespaces.complete(__name__)
