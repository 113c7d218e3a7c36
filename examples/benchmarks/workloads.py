"""Training steps for TensorFlow or gpugraph.

Each takes the module and a RandomState, and gives (step, loss, feeds). Where `feeds` is a list, steps take turns.
"""

import numpy as np


def normal(rng, *shape, scale=1.0):
    return (rng.randn(*shape) * scale).astype("float32")


def one_hot(rng, rows):
    return np.eye(10, dtype="float32")[rng.randint(10, size=rows)]


def dense(tf, rng, x, rows, cols):
    w = tf.Variable(normal(rng, rows, cols, scale=rows**-0.5))
    return tf.matmul(x, w) + tf.Variable(np.zeros(cols, "float32"))


def xent(tf, logits, labels):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(logits=logits, labels=tf.argmax(labels, 1)))


def scalar(tf, rng):
    x, y = tf.Variable(3), tf.Variable(4)
    f = x * x * y + y + 2
    return f, f, None


def regression(tf, rng, rows):
    x, y = tf.placeholder(tf.float32, (None, 9)), tf.placeholder(tf.float32, (None, 1))
    loss = tf.reduce_mean(tf.square(tf.matmul(x, tf.Variable(normal(rng, 9, 1))) - y))
    step = tf.train.MomentumOptimizer(0.01, 0.9).minimize(loss)
    return step, loss, {x: normal(rng, rows, 9), y: normal(rng, rows, 1)}


def minibatch(tf, rng):
    return regression(tf, rng, 100)


def fullbatch(tf, rng):
    return regression(tf, rng, 20640)


def mnist_mlp(tf, rng, rows=100, hidden=500):
    x, y = tf.placeholder(tf.float32, (None, 784)), tf.placeholder(tf.float32, (None, 10))
    logits = dense(tf, rng, tf.nn.relu(dense(tf, rng, x, 784, hidden)), hidden, 10)
    weights = tf.trainable_variables()
    count = tf.Variable(0, trainable=False)
    loss = xent(tf, logits, y) + 1e-4 * (tf.nn.l2_loss(weights[0]) + tf.nn.l2_loss(weights[2]))
    rate = tf.train.exponential_decay(0.1, count, 550, 0.99)
    descend = tf.train.GradientDescentOptimizer(rate).minimize(loss, global_step=count)
    average = tf.train.ExponentialMovingAverage(0.99, count).apply(weights)
    return tf.group(descend, average), loss, {x: normal(rng, rows, 784), y: one_hot(rng, rows)}


def wide_adam(tf, rng):
    x, y = tf.placeholder(tf.float32, (None, 784)), tf.placeholder(tf.float32, (None, 10))
    hidden = tf.nn.relu(dense(tf, rng, tf.nn.relu(dense(tf, rng, x, 784, 2048)), 2048, 2048))
    loss = xent(tf, dense(tf, rng, hidden, 2048, 10), y)
    step = tf.train.AdamOptimizer(1e-4).minimize(loss)
    return step, loss, {x: normal(rng, 256, 784), y: one_hot(rng, 256)}


def elementwise(tf, rng):
    v = tf.Variable(normal(rng, 4_000_000))
    loss = tf.reduce_mean(tf.square(tf.tanh(v) * tf.sigmoid(2.0 * v) - 0.5) + 0.1 * tf.abs(v))
    return tf.train.GradientDescentOptimizer(1000.0).minimize(loss), loss, None


def lenet(tf, rng):
    x, y = tf.placeholder(tf.float32, (None, 28, 28, 1)), tf.placeholder(tf.float32, (None, 10))
    h = x
    for cin, cout in ((1, 32), (32, 64)):
        w = tf.Variable(normal(rng, 5, 5, cin, cout, scale=(25 * cin) ** -0.5))
        h = tf.nn.bias_add(tf.nn.conv2d(h, w, [1] * 4, "SAME"), tf.Variable(np.zeros(cout, "float32")))
        h = tf.nn.max_pool(tf.nn.relu(h), [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    hidden = tf.nn.relu(dense(tf, rng, tf.reshape(h, [-1, 3136]), 3136, 512))
    loss = xent(tf, dense(tf, rng, hidden, 512, 10), y)
    step = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
    return step, loss, {x: normal(rng, 100, 28, 28, 1), y: one_hot(rng, 100)}


def lstm_step(tf, w, b, row, c, h):
    i, j, f, o = tf.split(tf.matmul(tf.concat([row, h], 1), w) + b, 4, 1)
    c = c * tf.sigmoid(f + 1.0) + tf.sigmoid(i) * tf.tanh(j)
    return c, tf.tanh(c) * tf.sigmoid(o)


def recurrent(tf, rng, last_output):
    x, y = tf.placeholder(tf.float32, (None, 28, 28)), tf.placeholder(tf.float32, (None, 10))
    w, b = tf.Variable(normal(rng, 156, 512, scale=0.08)), tf.Variable(np.zeros(512, "float32"))
    loss = xent(tf, dense(tf, rng, last_output(x, w, b), 128, 10), y)
    step = tf.train.AdamOptimizer(1e-3).minimize(loss)
    return step, loss, {x: normal(rng, 32, 28, 28), y: one_hot(rng, 32)}


def lstm(tf, rng):
    def unrolled(x, w, b):
        h = c = tf.zeros([tf.shape(x)[0], 128])
        for row in tf.unstack(x, 28, 1):
            c, h = lstm_step(tf, w, b, row, c, h)
        return h

    return recurrent(tf, rng, unrolled)


def small_mlp(tf, rng):
    return mnist_mlp(tf, rng, rows=37, hidden=123)


def ragged_mlp(tf, rng):
    """Epochs of three whole batches and a short one."""
    step, loss, feeds = mnist_mlp(tf, rng, rows=128, hidden=800)
    return step, loss, [feeds] * 3 + [{key: value[:45] for key, value in feeds.items()}]


def dynamic_lstm(tf, rng, lengths=None):
    class Cell:  # TensorFlow 2 has no cells of its own left
        state_size, output_size = (128, 128), 128

        def __init__(self, w, b):
            self.weights = w, b

        def zero_state(self, batch_size, dtype):
            return (tf.zeros([batch_size, 128], dtype),) * 2

        def __call__(self, row, state):
            c, h = lstm_step(tf, *self.weights, row, *state)
            return h, (c, h)

    return recurrent(tf, rng, lambda x, w, b: tf.nn.dynamic_rnn(Cell(w, b), x, lengths, dtype=tf.float32)[1][1])


def padded_lstm(tf, rng):
    """`dynamic_rnn` with a length for each sequence."""
    lengths = tf.placeholder(tf.int32, (None,))
    step, loss, feeds = dynamic_lstm(tf, rng, lengths)
    return step, loss, [{**feeds, lengths: rng.randint(10, longest + 1, size=32)} for longest in (28, 27, 28, 25)]


def transformer(tf, rng, vocabulary=1000, length=64, width=128, heads=4):
    """Two blocks of a language model."""

    def normalized(x):
        mean, variance = tf.nn.moments(x, [1], keep_dims=True)
        scale, shift = tf.Variable(np.ones(width, "float32")), tf.Variable(np.zeros(width, "float32"))
        return (x - mean) * tf.rsqrt(variance + 1e-5) * scale + shift

    def by_head(x):
        return tf.transpose(
            tf.reshape(dense(tf, rng, x, width, width), [-1, length, heads, width // heads]), [0, 2, 1, 3]
        )

    def attention(x):
        scores = tf.matmul(by_head(x), by_head(x), transpose_b=True) * (width // heads) ** -0.5
        weights = tf.nn.softmax(scores + np.triu(np.full((length, length), -1e9, "float32"), 1))
        mixed = tf.reshape(tf.transpose(tf.matmul(weights, by_head(x)), [0, 2, 1, 3]), [-1, width])
        return dense(tf, rng, mixed, width, width)

    def gelu(x):
        return 0.5 * x * (1 + tf.tanh(0.7978846 * (x + 0.044715 * tf.pow(x, 3))))

    tokens, targets = tf.placeholder(tf.int32, (None, length)), tf.placeholder(tf.int32, (None, length))
    embedded = tf.nn.embedding_lookup(tf.Variable(normal(rng, vocabulary, width)), tokens)
    h = tf.reshape(embedded + tf.Variable(normal(rng, length, width)), [-1, width])
    for _ in range(2):
        h += attention(normalized(h))
        h += dense(tf, rng, gelu(dense(tf, rng, normalized(h), width, 4 * width)), 4 * width, width)
    logits = dense(tf, rng, normalized(h), width, vocabulary)
    loss = tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(logits=logits, labels=tf.reshape(targets, [-1]))
    )
    feeds = {each: rng.randint(vocabulary, size=(16, length)).astype("int32") for each in (tokens, targets)}
    return tf.train.AdamOptimizer(1e-3).minimize(loss), loss, feeds


WORKLOADS = {f.__name__: f for f in (scalar, minibatch, fullbatch, mnist_mlp, wide_adam, elementwise, lenet, lstm)}
VARIANTS = {f.__name__: f for f in (small_mlp, ragged_mlp, dynamic_lstm, padded_lstm, transformer)}
