"""Seeded programs of cells, RNNs, embeddings and decoders, and what is observed of each.

Record them with TensorFlow 1.15.5, under Python 3.7: `python tests/networks/sequence_cases.py`.
"""

import json
import zlib
from pathlib import Path

import numpy as np

RECORD = Path(__file__).resolve().parents[1] / "golden" / "networks" / "sequences.json"


class Tools:
    """Short names for a case's modules, and its fed inputs, whose first dimension is unknown."""

    def __init__(self, tf):
        self.tf, self.nn, self.cells = tf, tf.nn, tf.contrib.rnn
        self.legacy, self.seq2seq = tf.contrib.legacy_seq2seq, tf.contrib.seq2seq
        self.feed, self._random = {}, np.random.RandomState(0)

    def fed(self, value, dtype, shape=None):
        value = np.asarray(value, dtype)
        tensor = self.tf.placeholder(dtype, shape or (None, *value.shape[1:])[: value.ndim], name="x")
        self.feed[tensor] = value
        return tensor

    def x(self, *shape, dtype="float32", static=None):
        return self.fed(self._random.randn(*shape), dtype, static)

    def ids(self, count, *shape, dtype="int32"):
        return self.fed(self._random.randint(0, count, shape), dtype)

    def lengths(self, *values):
        return self.fed(values or [3, 0, 2], "int32")

    def steps(self, count=4):
        return [self.x(3, 2) for _ in range(count)]

    def symbols(self, count=3):
        return [self.ids(5, 3) for _ in range(count)]

    def table(self, *shape, name="table"):
        return self.tf.get_variable(name, shape)

    def sparse(self, values, dtype):
        indices = self.fed([[0, 0], [0, 2], [1, 0], [2, 1], [2, 2]], "int64")
        return self.tf.SparseTensor(indices, self.fed(values, dtype), [3, 3])

    def lstm(self, units=2):
        return self.cells.BasicLSTMCell(units)

    def gru(self, units=2):
        return self.cells.GRUCell(units)


def own_call(t):
    class Leaky(t.cells.RNNCell):
        state_size = output_size = 2

        def __init__(self):  # as in many programs, the base is never initialized
            self.leak = 0.25

        def __call__(self, inputs, state, scope=None):
            with t.tf.variable_scope(scope or type(self).__name__):
                output = t.tf.tanh(t.tf.matmul(inputs, t.table(2, 2)) + self.leak * state)
            return output, output

    return Leaky()


def own_variables_in_call(t):
    class Gated(t.cells.RNNCell):
        state_size = output_size = 2

        def call(self, inputs, state):
            output = t.tf.layers.dense(inputs, 2, t.tf.tanh, name="in") + state * t.table(2)
            return output, output

    return Gated()


def own_build(t):
    class Scaled(t.cells.RNNCell):
        state_size = output_size = 2

        def build(self, shape):
            self.scale = self.add_variable("scale", [shape[-1]])

        def call(self, inputs, state):
            return inputs * state, t.tf.tanh(inputs + state * self.scale)

    return Scaled(name="mine")


def nested(t, run):
    class Pairs(t.cells.RNNCell):
        state_size = ({"a": 2, "b": t.tf.TensorShape([2, 2])}, t.tf.TensorShape([]))
        output_size = (2, t.tf.TensorShape([2, 2]))

        def call(self, inputs, state):
            a = t.tf.tanh(inputs[0] * t.table(2) + state[0]["a"])
            b = state[0]["b"] * 0.5 + a[:, None] * inputs[1][:, :, None]
            return (a, b), ({"a": a, "b": b}, state[1] + 1)

    if run == "static":
        inputs = [tuple(t.steps(2)) for _ in range(3)]
        return t.nn.static_bidirectional_rnn(Pairs(), Pairs(), inputs, None, None, "float32", t.lengths())
    return t.nn.dynamic_rnn(Pairs(), (t.x(3, 4, 2), t.x(3, 4, 2)), t.lengths(), dtype="float32")


def dropout(t, **options):
    return t.cells.DropoutWrapper(t.cells.MultiRNNCell([t.lstm(), t.gru()]), 0.8, 0.6, 0.7, **options)


def flat_stack(t):
    first = t.cells.LSTMCell(3, num_proj=2, state_is_tuple=False)
    return t.cells.MultiRNNCell([first, t.cells.BasicLSTMCell(2, 0.0, False), t.gru()], state_is_tuple=False)


CELLS = {
    "basic": lambda t: t.cells.BasicRNNCell(3, "relu", name="plain"),
    "basic lstm": lambda t: t.cells.BasicLSTMCell(3, 0.5, activation=t.tf.nn.softsign),
    "gru": lambda t: t.cells.GRUCell(3, None, None, t.tf.orthogonal_initializer(), t.tf.constant_initializer(0.1)),
    "lstm": lambda t: t.cells.LSTMCell(3, True, 0.3, t.tf.random_normal_initializer(), 2, 0.2),
    "stack": lambda t: t.cells.MultiRNNCell([t.cells.LSTMCell(3), t.gru()]),
    "stack of one cell twice": lambda t: t.cells.MultiRNNCell([t.lstm()] * 2),
    "flat stack": flat_stack,
    "block": lambda t: t.cells.LSTMBlockCell(3),
    "block with peepholes": lambda t: t.cells.LSTMBlockCell(3, 0.5, 0.3, True),
    "layer norm": lambda t: t.cells.LayerNormBasicLSTMCell(5, norm_gain=0.9, norm_shift=0.1, dropout_keep_prob=0.7),
    "layer norm off": lambda t: t.cells.LayerNormBasicLSTMCell(3, layer_norm=False),
    "searched": lambda t: t.cells.NASCell(3),
    "searched with projection": lambda t: t.cells.NASCell(4, 2, True),
    "dropout": dropout,
    "seeded dropout": lambda t: dropout(t, seed=3),
    "fed dropout": lambda t: t.cells.DropoutWrapper(t.gru(), output_keep_prob=t.fed(0.5, "float32")),
    "filtered dropout": lambda t: dropout(t, seed=3, dropout_state_filter_visitor=lambda state: True),
    "variational dropout": lambda t: dropout(t, variational_recurrent=True, input_size=2, dtype="float32", seed=3),
    "residual": lambda t: t.cells.DeviceWrapper(t.cells.ResidualWrapper(t.gru()), "/cpu:0"),
    "projected": lambda t: t.cells.OutputProjectionWrapper(t.cells.InputProjectionWrapper(t.gru(), 3, t.tf.tanh), 1),
    "own __call__": own_call,
    "own call": own_variables_in_call,
    "own build": own_build,
    "own cells in a stack": lambda t: t.cells.MultiRNNCell([own_call(t), own_variables_in_call(t), own_build(t)]),
}


def by_hand(t):
    cell, outputs = t.cells.MultiRNNCell([t.lstm(), own_variables_in_call(t)]), []
    state = cell.zero_state(3, t.tf.float32)
    with t.tf.variable_scope("RNN"):
        for step, x in enumerate(t.steps(2)):
            if step:
                t.tf.get_variable_scope().reuse_variables()
            output, state = cell(x, state)
            outputs.append(output)
    return outputs, state, cell.variables, t.gru()(x, output, "a"), t.cells.MultiRNNCell([t.gru()])(x, [output], "b")


def shared(t):
    cell, x, results = t.gru(), t.x(3, 4, 2), []
    for reuse in (None, True):
        with t.tf.variable_scope("model", reuse=reuse, initializer=t.tf.random_uniform_initializer(-1, 1)):
            results.append(t.nn.dynamic_rnn(t.cells.MultiRNNCell([t.lstm()]), x, dtype="float32"))
    return results + [t.nn.dynamic_rnn(cell, x, dtype="float32", scope=scope) for scope in "ab"]


def given_state(t):
    state = t.cells.LSTMStateTuple(t.x(3, 2, dtype="float64"), t.x(3, 2, dtype="float64"))
    x = t.x(4, 3, 2, dtype="float64", static=[4, 3, 2])
    return t.nn.dynamic_rnn(t.lstm(), x, np.array([1, 9, 2]), state, time_major=True)


def parts(t, strategy, rows):
    tables = [t.x(count, 2, static=[rows and count, 2]) for count in (3, 3, 2)]
    return t.nn.embedding_lookup(tables, t.ids(8, 4, 3, dtype="int64"), strategy, max_norm=1.0)


def sparse_lookups(t):
    table, ids = t.table(5, 2), t.sparse([4, 1, 1, 0, 4], "int64")
    return [
        t.nn.embedding_lookup_sparse(table, ids, weights, combiner=combiner, max_norm=0.5)
        for weights in (None, t.sparse([1, 2, 0.5, 3, 1], "float32"))
        for combiner in ("sum", None, "sqrtn")
    ]


def sampled(t, loss, num_true=1, dtype="float32", **options):
    weights, biases = t.x(9, 3, dtype=dtype), t.x(9, dtype=dtype)
    return loss(weights, biases, t.ids(9, 4, num_true), t.x(4, 3, dtype=dtype), 5, 9, num_true, **options)


def sequence_losses(t):
    logits, targets, weights = t.x(3, 2, 5), t.ids(5, 3, 2), t.fed([[1, 0.5], [0, 0], [2, 0]], "float32")
    pairs = [(True, True), (True, False), (False, True)]
    modes = [(*pair, False, False) for pair in pairs] + [(False, False, *pair) for pair in [*pairs, (False, False)]]
    return [t.seq2seq.sequence_loss(logits, targets, weights, *mode) for mode in modes]


def legacy_losses(t):
    arguments = [t.x(3, 5) for _ in range(2)], t.symbols(2), [t.fed([1, 0, index], "float32") for index in range(2)]
    losses = [t.legacy.sequence_loss(*arguments, flag, flag) for flag in (True, False)]
    return losses, t.legacy.sequence_loss_by_example(*arguments, True, lambda labels, logits: logits[:, 0])


def translator(t, **options):
    cell = t.cells.MultiRNNCell([t.lstm()])
    return t.legacy.embedding_rnn_seq2seq(t.symbols(2), t.symbols(), cell, 5, 6, 2, **options)


def buckets(t):
    def model(source, target):
        return t.legacy.embedding_rnn_seq2seq(source, target, t.gru(), 5, 5, 2)

    weights = [t.fed([1, 1, 0.5], "float32")] * 3
    return t.legacy.model_with_buckets(t.symbols(), t.symbols(), t.symbols(), weights, [(1, 2), (3, 3)], model)


def decoded(t, helper, **options):
    state = t.cells.LSTMStateTuple(t.x(3, 2), t.x(3, 2))
    return t.seq2seq.dynamic_decode(t.seq2seq.BasicDecoder(t.lstm(), helper, state, t.tf.layers.Dense(4)), **options)


def attending(t, kind, **options):
    mechanism = kind(2, t.x(3, 4, 3, static=[None, None, 3]), t.lengths(4, 1, 2), True)
    cell = t.seq2seq.AttentionWrapper(t.gru(), mechanism, alignment_history=True, **options)
    helper = t.seq2seq.TrainingHelper(t.x(3, 4, 2), t.lengths())
    first = cell.zero_state(helper.batch_size, t.tf.float32)._replace(cell_state=t.x(3, 2))
    outputs, last, _ = t.seq2seq.dynamic_decode(t.seq2seq.BasicDecoder(cell, helper, first))
    return outputs, last._replace(alignment_history=last.alignment_history.stack())


def attending_twice(t):
    memory = t.x(3, 4, 3, static=[3, 4, 3])
    mechanisms = [t.seq2seq.LuongAttention(2, memory), t.seq2seq.BahdanauAttention(3, memory)]
    cell = t.seq2seq.AttentionWrapper(t.gru(), mechanisms, [2, 1], initial_cell_state=t.x(3, 2))
    return t.nn.dynamic_rnn(cell, t.x(3, 4, 2), t.lengths(), dtype="float32")


def each_run(name, cell):
    """With parallel iterations, TensorFlow's steps would draw their dropout in no fixed order."""
    return {
        f"static {name}": lambda t: t.nn.static_rnn(cell(t), t.steps(2), dtype="float32"),
        f"dynamic {name}": lambda t: t.nn.dynamic_rnn(cell(t), t.x(3, 4, 2), t.lengths(), None, "float32", 1),
    }


CASES = {
    **{key: case for name, cell in CELLS.items() for key, case in each_run(name, cell).items()},
    "by hand": by_hand,
    "shared": shared,
    "given state": given_state,
    "unknown time": lambda t: t.nn.dynamic_rnn(t.gru(), t.x(3, 4, 2, static=[None, None, 2]), dtype="float32"),
    "all empty": lambda t: t.nn.dynamic_rnn(t.gru(), t.x(2, 3, 2), t.lengths(0, 0), dtype="float32"),
    "static lengths": lambda t: t.nn.static_rnn(t.lstm(), t.steps(), None, "float32", t.lengths(3, 1, 2)),
    "static known batch": lambda t: t.nn.static_rnn(t.gru(), [t.x(2, 2, static=[2, 2])] * 2, None, "float32", [1, 2]),
    "static embedded": lambda t: t.nn.static_rnn(
        t.cells.EmbeddingWrapper(t.lstm(), 5, 2), t.symbols(), dtype="float32"
    ),
    "static nested": lambda t: nested(t, "static"),
    "dynamic nested": lambda t: nested(t, "dynamic"),
    "static both ways": lambda t: t.nn.static_bidirectional_rnn(t.lstm(), t.gru(3), t.steps(2), dtype="float32"),
    "dynamic both ways": lambda t: t.nn.bidirectional_dynamic_rnn(
        t.gru(), t.gru(), t.x(4, 3, 2), None, t.x(3, 2), t.x(3, 2), time_major=True, scope="both"
    ),
    "static stacks": lambda t: t.cells.stack_bidirectional_rnn(
        [t.gru(), t.gru(3)], [t.gru(), t.lstm()], t.steps(2), dtype="float32"
    ),
    "dynamic stacks": lambda t: t.cells.stack_bidirectional_dynamic_rnn(
        [t.gru(), t.gru()], [t.gru(), t.gru()], t.x(3, 4, 2), [t.x(3, 2)] * 2, None, "float32", t.lengths()
    ),
    "lookup": lambda t: [t.nn.embedding_lookup(t.table(5, 3), t.ids(5, 2, 4), max_norm=0.7, name="rows")],
    "lookup in an array": lambda t: t.nn.embedding_lookup([np.eye(3, dtype="float32")], [2, 0]) * t.x(2, 3),
    "lookup by mod": lambda t: parts(t, "mod", True),
    "lookup by div": lambda t: parts(t, "div", True),
    "lookup by div of unknown sizes": lambda t: parts(t, "div", None),
    "sparse lookups": sparse_lookups,
    "nce": lambda t: sampled(t, t.nn.nce_loss),
    "nce of two classes": lambda t: sampled(t, t.nn.nce_loss, 2, remove_accidental_hits=True),
    "nce of given candidates": lambda t: sampled(
        t, t.nn.nce_loss, sampled_values=([1, 2, 4, 7, 8], [[0.5]], [0.25] * 5)
    ),
    "sampled softmax": lambda t: sampled(t, t.nn.sampled_softmax_loss, 2, seed=4),
    "sequence losses": sequence_losses,
    "legacy losses": legacy_losses,
    "legacy decoder": lambda t: t.legacy.rnn_decoder(t.steps(3), t.x(3, 2), t.gru(), lambda last, step: last * step),
    "legacy basic": lambda t: t.legacy.basic_rnn_seq2seq(t.steps(2), t.steps(2), dropout(t)),
    "legacy tied": lambda t: t.legacy.tied_rnn_seq2seq(t.steps(2), t.steps(2), t.gru()),
    "legacy translator": translator,
    "legacy translator fed its output": lambda t: translator(
        t, feed_previous=True, output_projection=(t.table(2, 6), t.table(6, name="bias"))
    ),
    "legacy translator switched": lambda t: translator(t, feed_previous=t.fed(True, "bool")),
    "legacy buckets": buckets,
    "decoder in training": lambda t: decoded(t, t.seq2seq.TrainingHelper(t.x(3, 4, 2), t.lengths())),
    "decoder imputing": lambda t: decoded(
        t, t.seq2seq.TrainingHelper(t.x(4, 3, 2), t.lengths(), True), impute_finished=True, output_time_major=True
    ),
    "attention of Luong": lambda t: attending(t, t.seq2seq.LuongAttention, attention_layer_size=3),
    "attention of Bahdanau": lambda t: attending(t, t.seq2seq.BahdanauAttention, output_attention=False),
    "attention twice": attending_twice,
    "decoder greedy": lambda t: decoded(
        t, t.seq2seq.GreedyEmbeddingHelper(t.table(4, 2), t.lengths(), 1), maximum_iterations=5
    ),
}


def _flat(value):
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    return [leaf for each in value for leaf in _flat(each)] if isinstance(value, (list, tuple)) else [value]


def _outline(value):
    """The structure, with each tensor's name and static shape."""
    if isinstance(value, dict):
        return {key: _outline(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [type(value).__name__, *map(_outline, value)]
    return f"{value.name} {value.shape} {value.dtype.name}"


def _digest(array):
    flat = np.asarray(array, np.float64).reshape(-1)
    return [flat.size, float(f"{abs(flat).sum():.7g}"), float(f"{flat @ np.cos(np.arange(flat.size)):.7g}")]


def node_names(graph):
    return sorted(f"{op.name} {op.type}" for op in graph.get_operations())


def build(tf, name, cases=CASES):
    tf.set_random_seed(5)
    tools = Tools(tf)
    return cases[name](tools), tools.feed


def observe(tf, name, cases=CASES):
    """A case's nodes, variables and shapes, and its results and gradients in two runs."""
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        built, feed = build(tf, name, cases)
        seen = {"nodes": zlib.crc32("\n".join(node_names(graph)).encode()), "results": _outline(built)}
        seen["variables"] = _outline(tf.global_variables())[1:]
        results, sources = _flat(built), [x for x in feed if x.dtype.is_floating] + tf.trainable_variables()
        slopes = tf.gradients([tf.sin(each) for each in results if each.dtype.is_floating], sources)
        seen["gradients"] = " ".join(type(each).__name__ for each in slopes)
        results += [tf.convert_to_tensor(each) for each in slopes if each is not None]
        sess.run(tf.global_variables_initializer())
        return {**seen, "values": [_digest(each) for _ in range(2) for each in sess.run(results, feed)]}


if __name__ == "__main__":
    import tensorflow

    lines = [f"{json.dumps(name)}:{json.dumps(observe(tensorflow, name), separators=(',', ':'))}" for name in CASES]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
