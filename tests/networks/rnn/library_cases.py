"""Seeded programs of contrib's cells, decoders and CRFs. This file also runs under Python 3.7.

Record them with TensorFlow 1.15.5: `python -m tests.networks.rnn.library_cases`.
"""

import importlib
import json
import zlib
from functools import partial

import numpy as np

from tests.networks import sequence_cases

RECORD = sequence_cases.RECORD.with_name("sequence_libraries.json")


def inner(t, theirs, ours):
    """A name that programs import from an inner module."""
    package, path = ("gpugraph", ours) if t.tf.__name__ == "gpugraph" else ("tensorflow.contrib", theirs)
    module, name = path.split(":")
    return getattr(importlib.import_module(f"{package}.{module}"), name)


def research_cell(t, module, name):
    return inner(t, f"rnn.python.ops.rnn_cell:{name}", f"addons.rnn.{module}:{name}")


def wide(t):
    return t.tf.random_uniform_initializer(-1, 1)


def two_steps(cell, t, *shape, static=None):
    """From a state that is not zero, so that every weight counts."""
    cell, shape = cell(t), shape or (4,)
    state = t.tf.nest.map_structure(lambda zeros: zeros + t.x(*zeros.shape.as_list()), cell.zero_state(3, "float32"))
    return t.nn.static_rnn(cell, [t.x(3, *shape, static=static) for _ in range(2)], state)


def grid(t, kind="GridLSTMCell", **options):
    options = {"feature_size": 2, "frequency_skip": 2, "num_frequency_blocks": [2], **options}
    return getattr(t.cells, kind)(2, **options)


def by_frequency(t, **options):
    cell = t.cells.TimeFreqLSTMCell(2, feature_size=2, frequency_skip=2, **options)
    return cell(t.x(3, 4, static=[3, 4]), t.x(3, 8))


def phased(t, **options):
    cell = t.cells.PhasedLSTMCell(8, ratio_on=0.6, period_init_max=5.0, **options)
    return t.nn.dynamic_rnn(cell, (t.x(3, 4, 1), t.x(3, 4, 2)), dtype="float32")


def turing_machine(t):
    controller = t.nn.rnn_cell.GRUCell(4, kernel_initializer=t.tf.random_uniform_initializer(-1, 1, seed=1))
    cell = research_cell(t, "turing", "NTMCell")(controller, 6, 3, 2, 2, shift_range=2, clip_value=0.8)
    outputs, state = t.nn.static_rnn(cell, [t.x(3, 2, static=[3, 2]) for _ in range(3)], cell.zero_state(3, "float32"))
    return outputs, state[:4]


CELLS = {
    "block GRU": lambda t: t.cells.GRUBlockCell(3),
    "block GRU with GRUCell's names": lambda t: t.cells.GRUBlockCellV2(cell_size=3),
    "update gate": lambda t: t.cells.UGRNNCell(3, wide(t), 0.5),
    "intersection": lambda t: t.cells.IntersectionRNNCell(4),
    "intersection projected": lambda t: t.cells.IntersectionRNNCell(3, 3, wide(t), 0.5),
    "coupled": lambda t: t.cells.CoupledInputForgetGateLSTMCell(3, initializer=wide(t)),
    "coupled with all": lambda t: t.cells.CoupledInputForgetGateLSTMCell(3, True, None, 2, 0.2, 4, 2, 0.5, False),
    "coupled normalized": lambda t: t.cells.CoupledInputForgetGateLSTMCell(5, layer_norm=True, norm_gain=0.9),
    "grouped": lambda t: t.cells.GLSTMCell(4),
    "grouped in two": lambda t: t.cells.GLSTMCell(6, wide(t), 2, 2, 0.5),
    "simple": lambda t: t.cells.SRUCell(3),
    "independent": lambda t: t.cells.IndRNNCell(3),
    "independent GRU": lambda t: t.cells.IndyGRUCell(3),
    "independent GRU initialized": lambda t: t.cells.IndyGRUCell(3, t.nn.relu, None, wide(t), wide(t)),
    "independent LSTM": lambda t: t.cells.IndyLSTMCell(3, 0.5),
    "independent LSTM initialized": lambda t: t.cells.IndyLSTMCell(3, 1.0, None, None, wide(t), wide(t)),
    "grid": lambda t: grid(t, initializer=wide(t)),
    "grid with peepholes": lambda t: grid(t, use_peepholes=True, cell_clip=0.7, num_unit_shards=2),
    "grid shared": lambda t: grid(t, use_peepholes=True, share_time_frequency_weights=True),
    "grid coupled": lambda t: grid(t, use_peepholes=True, couple_input_forget_gates=True),
    "grid in blocks": lambda t: grid(
        t, frequency_skip=1, num_frequency_blocks=[1, 2], start_freqindex_list=[0, 1], end_freqindex_list=[2, 4]
    ),
    "grid flat": lambda t: grid(t, state_is_tuple=False),
    "grid both ways": lambda t: grid(t, "BidirectionalGridLSTMCell"),
    "grid both ways offset": lambda t: grid(t, "BidirectionalGridLSTMCell", backward_slice_offset=1),
    "grid both ways offset back": lambda t: grid(t, "BidirectionalGridLSTMCell", backward_slice_offset=-1),
    "highway": lambda t: t.cells.HighwayWrapper(t.gru(4)),
    "highway uncoupled": lambda t: t.cells.HighwayWrapper(t.gru(4), False, 0.5),
    "window": lambda t: t.cells.AttentionCellWrapper(t.lstm(), 3),
    "window flat": lambda t: t.cells.AttentionCellWrapper(t.gru(), 2, 3, 4, 5, False),
    "compiled": lambda t: t.cells.CompiledWrapper(t.gru()),
    "cuDNN's LSTM": lambda t: t.tf.contrib.cudnn_rnn.CudnnCompatibleLSTMCell(3),
    "cuDNN's GRU": lambda t: t.tf.contrib.cudnn_rnn.CudnnCompatibleGRUCell(3),
    "normalized LSTM": lambda t: research_cell(t, "normalized_cells", "LayerNormLSTMCell")(5, layer_norm=True),
    "normalized LSTM with all": lambda t: research_cell(t, "normalized_cells", "LayerNormLSTMCell")(
        3, True, 0.6, wide(t), 2, 0.3
    ),
    "weight norm": lambda t: research_cell(t, "normalized_cells", "WeightNormLSTMCell")(3),
    "weight norm with all": lambda t: research_cell(t, "normalized_cells", "WeightNormLSTMCell")(
        3, True, True, 0.6, wide(t), 2, 0.3
    ),
    "weight norm off": lambda t: research_cell(t, "normalized_cells", "WeightNormLSTMCell")(3, False),
    "minimal": lambda t: research_cell(t, "gated_cells", "MinimalRNNCell")(3, kernel_initializer=wide(t)),
    "chaos free": lambda t: research_cell(t, "gated_cells", "CFNCell")(3, kernel_initializer=wide(t)),
}


def convolutional(t, rank, **options):
    shape = [3] * rank + [2]
    kind = getattr(t.cells, f"Conv{rank}DLSTMCell")
    return two_steps(
        lambda t: kind(input_shape=shape, output_channels=2, kernel_shape=[2] * rank, **options), t, *shape
    )


def fused(t, cell, lengths=False, state=False, listed=False, static=(4, None, 2)):
    inputs = t.steps() if listed else t.x(4, 3, 2, static=static)
    first = (t.x(3, 2), t.x(3, 2)) if state else None
    return cell(inputs, initial_state=first, dtype=t.tf.float32, sequence_length=t.lengths() if lengths else None)


def linear(t):
    function = inner(t, "rnn.python.ops.core_rnn_cell:_linear", "networks.rnn.linear:linear")
    with t.tf.variable_scope("a"):
        first = function(t.x(3, 2), 4, False)
    return first, function(t.steps(2), 3, True, wide(t), wide(t))


def raw(t, emits=False):
    tf, cell, lengths = t.tf, t.lstm(), t.lengths()
    steps = tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(t.x(4, 3, 2, static=[4, 3, 2]))

    def loop_fn(time, output, state, total):
        if output is None:
            return time >= lengths, steps.read(time), cell.zero_state(3, tf.float32), first, 0.0 if emits else None
        emitted = (output, tf.reduce_sum(output, 1)) if emits else output
        return time >= lengths, steps.read(time), state, emitted, total + tf.reduce_sum(output) if emits else None

    first = (tf.zeros([2]), tf.zeros([])) if emits else None
    arrays, state, total = t.nn.raw_rnn(cell, loop_fn)
    return tf.nest.map_structure(lambda each: each.stack(), arrays), state, [total] if emits else []


def state_saving(t, cell, names):
    class Keeper:
        def state(self, name):
            return t.x(3, 2)

        def save_state(self, name, value):
            return t.tf.identity(value, name=name)

    return t.cells.static_state_saving_rnn(cell, t.steps(2), Keeper(), names)


RNN = {
    **{name: partial(two_steps, cell) for name, cell in CELLS.items()},
    "block GRU in a loop": lambda t: t.nn.dynamic_rnn(t.cells.GRUBlockCell(3), t.x(3, 4, 2), dtype="float32"),
    "by frequency": lambda t: by_frequency(t, initializer=wide(t)),
    "by frequency with peepholes": lambda t: by_frequency(t, use_peepholes=True, cell_clip=0.5, num_unit_shards=2),
    "phased": phased,
    "Turing machine": turing_machine,
    "phased with peepholes": lambda t: phased(t, use_peepholes=True, leak=0.1, trainable_ratio_on=False),
    "convolutional 1": lambda t: convolutional(t, 1, use_bias=False),
    "convolutional 2": lambda t: convolutional(t, 2, forget_bias=0.5),
    "convolutional 3": lambda t: convolutional(t, 3),
    "convolutional skipping": lambda t: t.cells.ConvLSTMCell(1, [3, 2], 2, [2], skip_connection=True)(
        t.x(3, 3, 2), (t.x(3, 3, 2), t.x(3, 3, 4))
    ),
    "fused": lambda t: fused(t, t.cells.LSTMBlockFusedCell(2), static=(4, 3, 2)),
    "fused with all": lambda t: fused(
        t, t.cells.LSTMBlockFusedCell(2, 0.5, 0.6, True), True, True, static=(None, None, 2)
    ),
    "fused reversed": lambda t: fused(t, t.cells.TimeReversedFusedRNN(t.cells.LSTMBlockFusedCell(2)), True),
    "adapted": lambda t: fused(t, t.cells.TimeReversedFusedRNN(t.cells.FusedRNNCellAdaptor(t.gru()))),
    "adapted list": lambda t: fused(t, t.cells.FusedRNNCellAdaptor(t.gru(), True), True, listed=True),
    "linear": linear,
    "raw": raw,
    "raw emitting": lambda t: raw(t, True),
    "state saving": lambda t: state_saving(t, t.gru(), "h"),
    "state saving of a pair": lambda t: state_saving(t, t.lstm(), ("c", "h")),
}


def decoded(t, helper, **options):
    """One iteration at a time, so that TensorFlow's draws have an order."""
    return sequence_cases.decoded(t, helper, parallel_iterations=1, **options)


def custom(t):
    first, lengths = t.x(3, 4), t.lengths(3, 1, 2)
    helper = t.seq2seq.CustomHelper(
        lambda: (lengths < 1, first),
        lambda time, outputs, state: outputs[:, :2],
        lambda time, outputs, state, sample_ids: (time + 1 >= lengths, outputs, state),
        [2],
        t.tf.float32,
    )
    return decoded(t, helper)


def inferring(t, next_inputs=None):
    helper = t.seq2seq.InferenceHelper(t.tf.tanh, [4], t.tf.float32, t.x(3, 4), lambda x: x[:, 0] > 0.3, next_inputs)
    return decoded(t, helper, maximum_iterations=3)


def scheduled_outputs(t, depth, **options):
    return decoded(t, t.seq2seq.ScheduledOutputTrainingHelper(t.x(3, 4, depth), t.lengths(4, 3, 4), 0.5, **options))


def monotonic(t, kind, *arguments, **options):
    mechanism = getattr(t.seq2seq, kind)(2, t.x(3, 4, 3), t.lengths(4, 2, 3), *arguments, **options)
    cell = t.seq2seq.AttentionWrapper(t.gru(), mechanism)
    return t.nn.static_rnn(cell, t.steps(2), dtype="float32")


def own_mechanism(t):
    module = "seq2seq.python.ops.attention_wrapper"

    class Located(inner(t, f"{module}:_BaseAttentionMechanism", "addons.seq2seq.mechanisms:BaseAttentionMechanism")):
        def __call__(self, query, state):
            score = inner(t, f"{module}:_bahdanau_score", "addons.seq2seq.mechanisms:bahdanau_score")
            weights = self._probability_fn(score(query, self._keys, t.table(2)), state)
            return weights, weights + state

    mechanism = Located(
        None,
        t.x(3, 4, 2),
        lambda score, last: t.nn.softmax(score + last),
        t.lengths(4, 1, 2),
        t.tf.layers.Dense(2, dtype="float32"),
    )
    attend = inner(t, f"{module}:_compute_attention", "addons.seq2seq.attention:compute_attention")
    return attend(mechanism, t.x(3, 2), t.x(3, 4), None)


def beams(t, cell=None, state=None, starts=None, **options):
    cell = cell or t.lstm(3)
    state = state or t.seq2seq.tile_batch(t.cells.LSTMStateTuple(t.x(2, 3), t.x(2, 3)), 3)
    layer = t.tf.layers.Dense(5, kernel_initializer=t.tf.random_normal_initializer(0, 2))
    decoder = t.seq2seq.BeamSearchDecoder(
        cell, t.table(5, 2), t.lengths(0, 2) if starts is None else starts, 1, state, 3, layer, **options
    )
    outputs, last, lengths = t.seq2seq.dynamic_decode(decoder, maximum_iterations=5)
    stacked = t.tf.nest.map_structure(lambda x: x.stack() if isinstance(x, t.tf.TensorArray) else x, last)
    floats = lambda x: t.tf.stop_gradient(x) if x.dtype.is_floating else x  # noqa: E731
    return t.tf.nest.map_structure(floats, (outputs, stacked, lengths))


def attending_beams(t, count=1, history=False, stacked=False, starts=(0, 2), **options):
    memory, lengths = t.seq2seq.tile_batch((t.x(2, 4, 3), t.lengths(4, 2)), 3)
    mechanisms = [t.seq2seq.BahdanauAttention(2, memory, lengths) for _ in range(count)]
    cell = t.seq2seq.AttentionWrapper(t.gru(), mechanisms if count > 1 else mechanisms[0], alignment_history=history)
    cell = t.cells.MultiRNNCell([cell, t.gru()]) if stacked else cell
    return beams(t, cell, cell.zero_state(6, t.tf.float32), starts, **options)


def attention_decoder(t, **options):
    return t.legacy.attention_decoder(t.steps(2), (t.x(3, 2), t.x(3, 2)), t.x(3, 4, 3), t.lstm(), **options)


def attentive_translator(t, **options):
    return t.legacy.embedding_attention_seq2seq(t.symbols(2), t.symbols(2), t.gru(), 5, 6, 2, **options)


def tied_translator(t, **options):
    return t.legacy.embedding_tied_rnn_seq2seq(t.symbols(2), t.symbols(2), t.lstm(), 6, 2, **options)


def one_to_many(t, **options):
    inputs, cells = {"a": t.symbols(2), "b": t.symbols(1)}, {"a": t.gru(), "b": t.gru()}
    return t.legacy.one2many_rnn_seq2seq(t.symbols(2), inputs, t.gru(), cells, 5, {"a": 5, "b": 6}, 2, **options)


def projection(t):
    return t.table(2, 6), t.table(6, name="bias")


SEQ2SEQ = {
    "custom helper": custom,
    "inference helper": inferring,
    "inference helper with inputs": lambda t: inferring(t, t.tf.square),
    "sampling": lambda t: decoded(
        t, t.seq2seq.SampleEmbeddingHelper(t.table(4, 2), t.lengths(), 1, 0.5, 3), maximum_iterations=5
    ),
    "sampling unseeded": lambda t: decoded(
        t, t.seq2seq.SampleEmbeddingHelper(t.table(4, 2), t.lengths(), 1), maximum_iterations=5
    ),
    "scheduled embeddings": lambda t: decoded(
        t, t.seq2seq.ScheduledEmbeddingTrainingHelper(t.x(3, 4, 2), t.lengths(4, 3, 4), t.table(4, 2), 0.5, False, 3, 4)
    ),
    "scheduled outputs": lambda t: scheduled_outputs(t, 4),
    "scheduled outputs with more": lambda t: scheduled_outputs(t, 4, seed=2, auxiliary_inputs=t.x(3, 4, 1)),
    "scheduled outputs mapped": lambda t: scheduled_outputs(
        t, 2, next_inputs_fn=lambda x: x[:, :2], auxiliary_inputs=t.x(3, 4, 1)
    ),
    "monotonic Bahdanau": lambda t: monotonic(t, "BahdanauMonotonicAttention", True, sigmoid_noise=0.5),
    "monotonic Luong": lambda t: monotonic(t, "LuongMonotonicAttention", True, score_bias_init=0.5, mode="recursive"),
    "monotonic hard": lambda t: monotonic(t, "LuongMonotonicAttention", mode="hard"),
    "hardmax": lambda t: [t.seq2seq.hardmax(t.x(3, 4, static=static)) * t.x(3, 4) for static in (None, [3, None])],
    "own mechanism": own_mechanism,
    "tiled": lambda t: t.seq2seq.tile_batch({"a": t.x(2, 3, static=[2, 3]), "b": t.x(2)}, 2),
    "beams": beams,
    "beams by length": lambda t: beams(t, length_penalty_weight=0.7),
    "beams attending": lambda t: attending_beams(t, history=True),
    "beams reordered": lambda t: attending_beams(t, history=True, starts=None),
    "beams unordered": lambda t: attending_beams(t, history=True, starts=None, reorder_tensor_arrays=False),
    "beams by coverage": lambda t: attending_beams(t, coverage_penalty_weight=0.4, length_penalty_weight=0.3),
    "beams by coverage of two": lambda t: attending_beams(t, 2, stacked=True, coverage_penalty_weight=0.4),
    "legacy attention": attention_decoder,
    "legacy attention with all": lambda t: attention_decoder(
        t, output_size=2, num_heads=2, loop_function=lambda last, step: last * 2, initial_state_attention=True
    ),
    "legacy attentive translator": attentive_translator,
    "legacy attentive translator projected": lambda t: attentive_translator(
        t, output_projection=projection(t), feed_previous=True
    ),
    "legacy attentive translator switched": lambda t: attentive_translator(t, feed_previous=t.fed(True, "bool")),
    "legacy tied translator": lambda t: tied_translator(t, num_decoder_symbols=5),
    "legacy tied translator switched": lambda t: tied_translator(
        t, output_projection=projection(t), feed_previous=t.fed(True, "bool")
    ),
    "legacy one to many": lambda t: one_to_many(t, feed_previous=True),
    "legacy one to many switched": lambda t: one_to_many(t, feed_previous=t.fed(False, "bool")),
}


def tagging(t, function, steps=4, static=None, dtype="int32"):
    crf, lengths = t.tf.contrib.crf, t.fed(np.minimum([4, 0, 1, 3], steps), dtype)
    scores, tags = (
        t.x(4, steps, 3, static=static),
        t.fed(np.arange(4 * steps).reshape(4, steps) ** 2 % 3, dtype, static and static[:2]),
    )
    if function == "likelihood":
        return crf.crf_log_likelihood(scores, tags, lengths)
    if function == "decode":
        return crf.crf_decode(scores, t.table(3, 3), lengths)
    allowed = t.fed(np.arange(12 * steps).reshape(4, steps, 3) % 5 < 3, "bool")
    return [crf.crf_multitag_sequence_score(scores, allowed, lengths, t.table(3, 3))]


CRF = {
    f"{function} {label}": partial(tagging, function=function, **options)
    for function in ("likelihood", "decode", "multitag")
    for label, options in {
        "of known steps": {},
        "of unknown steps": {"static": [None, None, 3], "dtype": "int64"},
        "of one step": {"steps": 1},
        "of one unknown step": {"steps": 1, "static": [None, None, 3]},
    }.items()
}

CASES = {**RNN, **SEQ2SEQ, **CRF}


def cudnn(t, kind, layers=2, lengths=False, **options):
    layer = getattr(t.tf.contrib.cudnn_rnn, kind)(layers, 3, **options)
    x = t.x(4, 3, 2, static=[None, None, 2])
    return layer(x, sequence_lengths=t.lengths()) if lengths else layer(x)


# TensorFlow builds these anywhere, but runs them only on a GPU.
GRAPHS = {
    "LSTM": lambda t: cudnn(t, "CudnnLSTM", dropout=0.5, seed=3),
    "LSTM both ways": lambda t: cudnn(t, "CudnnLSTM", direction="bidirectional", lengths=True),
    "GRU": lambda t: cudnn(t, "CudnnGRU", 1, kernel_initializer=wide(t), name="mine"),
    "tanh": lambda t: cudnn(t, "CudnnRNNTanh", 1, direction="bidirectional"),
    "relu": lambda t: cudnn(t, "CudnnRNNRelu", 1),
}


def observe_graph(tf, name):
    """The nodes of a graph with its Saver, its results' shapes, and what a checkpoint would hold."""
    with tf.Graph().as_default() as graph:
        built, _ = sequence_cases.build(tf, name, GRAPHS)
        tf.train.Saver()
        keys = graph.get_tensor_by_name("save/SaveV2/tensor_names:0")
        return {
            "nodes": zlib.crc32("\n".join(sequence_cases.node_names(graph)).encode()),
            "results": [f"{each.name} {each.shape}" for each in tf.nest.flatten(built)],
            "keys": sorted(key.decode() for key in tf.get_static_value(keys)),
        }


if __name__ == "__main__":
    import tensorflow

    seen = {name: sequence_cases.observe(tensorflow, name, CASES) for name in CASES}
    seen.update({f"graph of {name}": observe_graph(tensorflow, name) for name in GRAPHS})
    lines = [f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}" for name, each in seen.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
