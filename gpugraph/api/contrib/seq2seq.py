"""`tf.contrib.seq2seq`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.addons.seq2seq.decoders import (
    BasicDecoder as BasicDecoder, BasicDecoderOutput as BasicDecoderOutput, Decoder as Decoder,
    dynamic_decode as dynamic_decode, sequence_loss as sequence_loss,
)
from gpugraph.addons.seq2seq.decoding_helpers import (
    GreedyEmbeddingHelper as GreedyEmbeddingHelper, Helper as Helper, TrainingHelper as TrainingHelper,
)

if _typing.TYPE_CHECKING:
    from gpugraph.ops.nn.beams import gather_tree as gather_tree
    from gpugraph.addons.seq2seq.beam_search import tile_batch as tile_batch
    from gpugraph.addons.seq2seq.beam_search import FinalBeamSearchDecoderOutput as FinalBeamSearchDecoderOutput
    from gpugraph.addons.seq2seq.beam_search import BeamSearchDecoder as BeamSearchDecoder
    from gpugraph.addons.seq2seq.beam_steps import BeamSearchDecoderState as BeamSearchDecoderState
    from gpugraph.addons.seq2seq.beam_steps import BeamSearchDecoderOutput as BeamSearchDecoderOutput
    from gpugraph.addons.seq2seq.scheduled_sampling import (
        ScheduledOutputTrainingHelper as ScheduledOutputTrainingHelper,
    )
    from gpugraph.addons.seq2seq.scheduled_sampling import (
        ScheduledEmbeddingTrainingHelper as ScheduledEmbeddingTrainingHelper,
    )
    from gpugraph.addons.seq2seq.decoding_helpers import SampleEmbeddingHelper as SampleEmbeddingHelper
    from gpugraph.addons.seq2seq.decoding_helpers import InferenceHelper as InferenceHelper
    from gpugraph.addons.seq2seq.decoding_helpers import CustomHelper as CustomHelper
    from gpugraph.addons.seq2seq.monotonic import safe_cumprod as safe_cumprod
    from gpugraph.addons.seq2seq.monotonic import monotonic_attention as monotonic_attention
    from gpugraph.addons.seq2seq.monotonic import LuongMonotonicAttention as LuongMonotonicAttention
    from gpugraph.addons.seq2seq.monotonic import BahdanauMonotonicAttention as BahdanauMonotonicAttention
    from gpugraph.addons.seq2seq.mechanisms import hardmax as hardmax
    from gpugraph.addons.seq2seq.mechanisms import LuongAttention as LuongAttention
    from gpugraph.addons.seq2seq.mechanisms import BahdanauAttention as BahdanauAttention
    from gpugraph.addons.seq2seq.mechanisms import AttentionMechanism as AttentionMechanism
    from gpugraph.addons.seq2seq.attention import AttentionWrapperState as AttentionWrapperState
    from gpugraph.addons.seq2seq.attention import AttentionWrapper as AttentionWrapper

_namespaces.complete(__name__)
