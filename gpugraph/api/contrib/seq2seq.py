"""`tf.contrib.seq2seq`."""

from gpugraph.api import _namespaces
from gpugraph.networks.sequences.attention import (
    AttentionMechanism as AttentionMechanism, AttentionWrapper as AttentionWrapper,
    AttentionWrapperState as AttentionWrapperState, BahdanauAttention as BahdanauAttention,
    LuongAttention as LuongAttention,
)
from gpugraph.networks.sequences.decoding_helpers import (
    GreedyEmbeddingHelper as GreedyEmbeddingHelper, Helper as Helper, TrainingHelper as TrainingHelper,
)
from gpugraph.networks.sequences.seq2seq import (
    BasicDecoder as BasicDecoder, BasicDecoderOutput as BasicDecoderOutput, Decoder as Decoder,
    dynamic_decode as dynamic_decode, sequence_loss as sequence_loss,
)

_namespaces.complete(__name__)
