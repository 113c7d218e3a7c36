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
    from gpugraph.addons.seq2seq.attention import (
        AttentionWrapper as AttentionWrapper, AttentionWrapperState as AttentionWrapperState,
    )
    from gpugraph.addons.seq2seq.beam_search import (
        BeamSearchDecoder as BeamSearchDecoder, FinalBeamSearchDecoderOutput as FinalBeamSearchDecoderOutput,
        tile_batch as tile_batch,
    )
    from gpugraph.addons.seq2seq.beam_steps import (
        BeamSearchDecoderOutput as BeamSearchDecoderOutput, BeamSearchDecoderState as BeamSearchDecoderState,
    )
    from gpugraph.addons.seq2seq.decoding_helpers import (
        CustomHelper as CustomHelper, InferenceHelper as InferenceHelper,
        SampleEmbeddingHelper as SampleEmbeddingHelper,
    )
    from gpugraph.addons.seq2seq.mechanisms import (
        AttentionMechanism as AttentionMechanism, BahdanauAttention as BahdanauAttention,
        LuongAttention as LuongAttention, hardmax as hardmax,
    )
    from gpugraph.addons.seq2seq.monotonic import (
        BahdanauMonotonicAttention as BahdanauMonotonicAttention, LuongMonotonicAttention as LuongMonotonicAttention,
        monotonic_attention as monotonic_attention, safe_cumprod as safe_cumprod,
    )
    from gpugraph.addons.seq2seq.scheduled_sampling import (
        ScheduledEmbeddingTrainingHelper as ScheduledEmbeddingTrainingHelper,
        ScheduledOutputTrainingHelper as ScheduledOutputTrainingHelper,
    )
    from gpugraph.ops.nn.beams import gather_tree as gather_tree

_namespaces.complete(__name__)
