from gpugraph.networks import (
    attention,
    bidirectional,
    cell_wrappers,
    cells,
    decoding_helpers,
    embeddings,
    legacy_seq2seq,
    lstm_variants,
    rnn,
    sampled_losses,
    seq2seq,
)
from gpugraph.ops import candidates


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_CELLS = {
    **_named(cells, "RNNCell BasicRNNCell BasicLSTMCell LSTMCell GRUCell MultiRNNCell LSTMStateTuple"),
    **_named(cell_wrappers, "DropoutWrapper ResidualWrapper DeviceWrapper"),
}
_PROJECTING = _named(cell_wrappers, "EmbeddingWrapper InputProjectionWrapper OutputProjectionWrapper")
_STATIC = {"static_rnn": rnn.static_rnn, "static_bidirectional_rnn": bidirectional.static_bidirectional_rnn}
_RNN = {**_STATIC, "dynamic_rnn": rnn.dynamic_rnn, "bidirectional_dynamic_rnn": bidirectional.bidirectional_dynamic_rnn}
_STACKS = _named(bidirectional, "stack_bidirectional_rnn stack_bidirectional_dynamic_rnn")
_EMBEDDINGS = _named(embeddings, "embedding_lookup embedding_lookup_sparse")
_SAMPLERS = {name: value for name, value in vars(candidates).items() if name.endswith("_candidate_sampler")}
_CANDIDATES = {**_SAMPLERS, "compute_accidental_hits": candidates.compute_accidental_hits}
_SAMPLED_LOSSES = _named(sampled_losses, "nce_loss sampled_softmax_loss")
_NN = {**_RNN, **_EMBEDDINGS, **_CANDIDATES, **_SAMPLED_LOSSES}
_LEGACY = {
    **_named(legacy_seq2seq, "rnn_decoder basic_rnn_seq2seq tied_rnn_seq2seq embedding_rnn_decoder"),
    **_named(legacy_seq2seq, "embedding_rnn_seq2seq sequence_loss sequence_loss_by_example model_with_buckets"),
}

EXPORTS = {
    "nn": _NN,
    "nn.rnn_cell": _CELLS,
    "random": _SAMPLERS,
    "contrib.rnn": {
        **_CELLS,
        **_PROJECTING,
        **_STATIC,
        **_STACKS,
        **_named(lstm_variants, "LSTMBlockCell LayerNormBasicLSTMCell"),
        "LayerRNNCell": cells.LayerRNNCell,
        "transpose_batch_time": rnn.swap_batch_and_time,
    },
    "contrib.rnn.python.ops.core_rnn_cell": _PROJECTING,
    "contrib.rnn.python.ops.rnn": _STACKS,
    "contrib.legacy_seq2seq": _LEGACY,
    "contrib.legacy_seq2seq.python.ops.seq2seq": _LEGACY,
    "contrib.seq2seq": {
        **_named(seq2seq, "sequence_loss Decoder BasicDecoder BasicDecoderOutput dynamic_decode"),
        **_named(
            attention, "AttentionMechanism AttentionWrapper AttentionWrapperState BahdanauAttention LuongAttention"
        ),
        **_named(decoding_helpers, "Helper TrainingHelper GreedyEmbeddingHelper"),
    },
    "python.ops.candidate_sampling_ops": _CANDIDATES,
    "python.ops.embedding_ops": _EMBEDDINGS,
    "python.ops.nn": _NN,
    "python.ops.nn_impl": _SAMPLED_LOSSES,
    "python.ops.rnn": _RNN,
    "python.ops.rnn_cell": _CELLS,
    "python.ops.rnn_cell_impl": {**_CELLS, "LayerRNNCell": cells.LayerRNNCell},
}
