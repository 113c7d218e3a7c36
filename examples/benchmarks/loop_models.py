"""Programs whose time goes to loops, branches and shapes that vary. real_steps.py runs them by name.

They have the form of those in real_models.py. The two decoders need `tf.contrib`, which TF 2 lacks.
"""

import importlib

import numpy as np
from workloads import normal


def over_elements(function):
    """A step that takes thousands of small elements one at a time."""

    def build(b):
        x = b.tf.placeholder(b.tf.float32, [None, 8])
        total = b.tf.reduce_mean(function(b.tf, x))
        return total, total, [{x: normal(b.rng, b.scaled(4000), 8)}]

    return build


def hessian(b):
    tf, width = b.tf, b.scaled(200)
    x = tf.placeholder(tf.float32, [width])
    energy = tf.reduce_sum(tf.tanh(tf.matmul(x[None], b.weight(width, 32))) ** 2)
    total = tf.reduce_sum(tf.square(tf.hessians(energy, x)[0]))
    return total, total, [{x: normal(b.rng, width)}]


def scalar_loop(b):
    tf, turns = b.tf, b.tf.placeholder(b.tf.int32, [])
    total = tf.while_loop(lambda i, _: i < turns, lambda i, x: (i + 1, 0.999 * x + tf.sin(x)), [0, 1.0])[1]
    return total, total, [{turns: b.scaled(100000)}]


def power_iteration(b):
    """A loop that ends at a tolerance."""
    tf, side = b.tf, b.scaled(64)
    matrix = tf.placeholder(tf.float32, [side, side])

    def turn(vector, _):
        image = tf.nn.l2_normalize(tf.matmul(matrix, vector))
        return image, tf.reduce_max(tf.abs(image - vector))

    vector = tf.while_loop(lambda _, change: change > 1e-5, turn, [tf.ones([side, 1]), 1.0])[0]
    value = tf.norm(tf.matmul(matrix, vector))
    return value, value, [{matrix: np.cov(normal(b.rng, side, 8 * side)).astype("float32")} for _ in range(10)]


def collatz(b):
    """A branch on data, in a loop that ends on data."""
    tf, start = b.tf, b.tf.placeholder(b.tf.int64, [])

    def turn(n, count):
        return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), count + 1

    count = tf.while_loop(lambda n, _: n > 1, turn, [start, 0])[1]
    return count, count, [{start: n} for n in (63728127, 670617279, 9780657630, 75128138247)]


def branching_scan(b):
    """A recurrence whose state is reset where the data say so."""
    tf, x, w = b.tf, b.tf.placeholder(b.tf.float32, [None, 1, 32]), b.weight(32, 32)

    def cell(h, row):
        return tf.cond(row[0, 0] > 1, lambda: row, lambda: tf.tanh(tf.matmul(h, w) + row))

    loss = tf.reduce_mean(tf.square(tf.scan(cell, x)))
    return tf.train.AdamOptimizer().minimize(loss), loss, [{x: normal(b.rng, b.scaled(500), 1, 32)} for _ in range(5)]


def loop_of_updates(b):
    """Many steps of gradient descent in one run."""
    tf, x = b.tf, b.tf.constant(normal(b.rng, 64, 16))
    w = tf.Variable(tf.zeros([16, 1]), use_resource=True)

    def turn(i):
        error = tf.matmul(x, w) - tf.sin(x[:, :1])
        with tf.control_dependencies([w.assign_sub(1e-3 * tf.matmul(x, error, transpose_a=True))]):
            return i + 1

    return tf.while_loop(lambda i: i < b.scaled(1000), turn, [0]), tf.reduce_sum(w), [{}]


def decoder(beam_width):
    def build(b):
        tf = b.tf
        seq2seq = (getattr(tf, "contrib", None) or importlib.import_module("tensorflow.contrib")).seq2seq
        rows, state, table = b.scaled(8), tf.placeholder(tf.float32, [None, 128]), b.weight(1000, 64, scale=1.0)
        cell = tf.nn.rnn_cell.GRUCell(128, kernel_initializer=tf.random_normal_initializer(stddev=0.2, seed=1))
        output = tf.layers.Dense(1000, kernel_initializer=tf.random_normal_initializer(seed=2))
        starts = tf.fill(tf.shape(state)[:1], 1)
        if beam_width:
            tiled = seq2seq.tile_batch(state, beam_width)
            search = seq2seq.BeamSearchDecoder(cell, table, starts, 0, tiled, beam_width, output)
        else:
            search = seq2seq.BasicDecoder(cell, seq2seq.GreedyEmbeddingHelper(table, starts, 0), state, output)
        outputs, _, lengths = seq2seq.dynamic_decode(search, maximum_iterations=50)
        ids = outputs.predicted_ids if beam_width else outputs.sample_id
        return ids, tf.reduce_sum(lengths), [{state: normal(b.rng, rows, 128)} for _ in range(10)]

    return build


def lstm_batches(b):
    """dynamic_rnn on padded batches, whose size and length both vary."""
    tf = b.tf
    x, ends = tf.placeholder(tf.float32, [None, None, 32]), tf.placeholder(tf.int32, [None])
    cell = tf.nn.rnn_cell.LSTMCell(64, initializer=tf.random_normal_initializer(stddev=0.1, seed=1))
    loss = tf.reduce_mean(tf.square(tf.nn.dynamic_rnn(cell, x, ends, dtype=tf.float32)[0] - 1))
    sizes = zip(b.rng.randint(8, b.scaled(64), 300), b.rng.randint(10, 80, 300))  # noqa: B905, for Python 3.7
    feeds = [{x: normal(b.rng, rows, n, 32), ends: 1 + b.ids(n, rows)} for rows, n in sizes]
    return tf.train.AdamOptimizer().minimize(loss), loss, feeds


def attention_decoder(b):
    """Trains a decoder that attends to a memory, where the lengths of both vary."""
    tf, rows = b.tf, b.scaled(16)
    memory, x = tf.placeholder(tf.float32, [rows, None, 64]), tf.placeholder(tf.float32, [None, rows, 64])
    w = b.weight(192, 64)

    def step(state, row):
        weights = tf.nn.softmax(tf.reduce_sum(memory * state[:, None], 2))
        return tf.tanh(tf.matmul(tf.concat([row, state, tf.reduce_sum(memory * weights[..., None], 1)], 1), w))

    loss = tf.reduce_mean(tf.square(tf.scan(step, x, tf.zeros([rows, 64])) - x))
    lengths = b.rng.randint(10, 70, (200, 2))
    feeds = [{memory: normal(b.rng, rows, m, 64), x: normal(b.rng, n, rows, 64)} for m, n in lengths]
    return tf.train.AdamOptimizer().minimize(loss), loss, feeds


def transformer_lengths(b):
    """Two narrow layers, on a hundred different lengths."""
    tf, rows = b.tf, b.scaled(8)
    ids = tf.placeholder(tf.int32, [rows, None])
    h = tf.gather(b.weight(1000, 64, scale=0.1), tf.reshape(ids, [-1]))
    for _ in range(2):
        q, k, v = (tf.transpose(tf.reshape(b.dense(h, 64), [rows, -1, 4, 16]), [0, 2, 1, 3]) for _ in "qkv")
        mixed = tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 4), v)
        h = b.layer_norm(h + b.dense(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, 64]), 64))
        h = b.layer_norm(h + b.dense(b.gelu(b.dense(h, 256)), 64))
    loss = b.xent(b.dense(h, 1000), tf.reshape(ids, [-1]))
    feeds = [{ids: b.ids(1000, rows, n)} for n in b.rng.randint(10, 110, 1000)]
    return tf.train.AdamOptimizer().minimize(loss), loss, feeds


def graph_network(b):
    """Message passing, on graphs whose numbers of nodes and edges do not come again."""
    tf = b.tf
    x, edges = tf.placeholder(tf.float32, [None, 16]), tf.placeholder(tf.int32, [2, None])
    h = b.dense(x, 64)
    for _ in range(3):
        messages = tf.nn.relu(b.dense(tf.concat([tf.gather(h, edges[0]), tf.gather(h, edges[1])], 1), 64))
        h = b.layer_norm(h + b.dense(tf.unsorted_segment_sum(messages, edges[1], tf.shape(x)[0]), 64))
    loss = tf.reduce_mean(tf.square(b.dense(h, 1) - x[:, :1]))
    counts = b.rng.randint(50, b.scaled(600), 2000)
    feeds = [{x: normal(b.rng, n, 16), edges: b.ids(n, 2, b.rng.randint(2 * n, 4 * n))} for n in counts]
    return tf.train.AdamOptimizer().minimize(loss), loss, feeds


LOOP_MODELS = dict(
    map_fn=over_elements(lambda tf, x: tf.map_fn(lambda row: tf.reduce_sum(row * row), x)),
    scan=over_elements(lambda tf, x: tf.scan(lambda total, row: 0.9 * total + row, x)),
    foldl=over_elements(lambda tf, x: tf.foldl(lambda total, row: tf.tanh(total + row), x)),
    greedy_decode=decoder(0),
    beam_decode=decoder(4),
    **{f.__name__: f for f in (hessian, scalar_loop, power_iteration, collatz, branching_scan, loop_of_updates)},
    **{f.__name__: f for f in (lstm_batches, attention_decoder, transformer_lengths, graph_network)},
)
