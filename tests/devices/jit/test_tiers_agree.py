"""The JIT, with and without a C compiler, against the interpreter on random training graphs."""

import os
from unittest import mock

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import gpugraph as tf

TIERS = {
    "plain": {"GPUGRAPH_COMPILE": "off"},
    "native": {"GPUGRAPH_COMPILE": "always"},
    "replay": {"GPUGRAPH_COMPILE": "always", "CC": "no-such-compiler"},
}
FEATURES, CLASSES = 6, 3


def weights(rng, *shape):
    return tf.Variable((rng.randn(*shape) / np.sqrt(shape[0])).astype("float32"))


def width(x):
    return int(x.shape[1])


def dense(x, rng, units=None):
    units = units or int(rng.choice([1, 2, 6, 17, 40]))
    return tf.matmul(x, weights(rng, width(x), units)) + weights(rng, units)


def normalized(x, rng):
    centered = x - tf.reduce_mean(x, axis=rng.randint(2), keepdims=True)
    return centered * tf.rsqrt(tf.reduce_mean(tf.square(centered), axis=1, keepdims=True) + 1.0)


def gated(x, rng):
    value, gate = tf.split(dense(x, rng, 8), 2, axis=1)
    return tf.tanh(value) * tf.sigmoid(gate + 1.0)


def attended(x, rng):
    rows = tf.reshape(dense(x, rng, 6), [-1, 2, 3])
    return tf.reshape(tf.matmul(tf.nn.softmax(tf.matmul(rows, rows, transpose_b=True)), rows), [-1, 6])


def tied(x, rng):
    w = weights(rng, width(x), 5)
    return tf.matmul(tf.tanh(tf.matmul(x, w)), tf.transpose(w))


LAYERS = (
    dense,
    normalized,
    gated,
    attended,
    tied,
    lambda x, rng: tf.nn.elu(x),
    lambda x, rng: tf.nn.softplus(x) - tf.reduce_logsumexp(x, 1, keepdims=True),
    lambda x, rng: tf.nn.dropout(x, keep_prob=0.8, seed=1),
    lambda x, rng: tf.concat([x, tf.square(x[:, ::-2])], 1) / 2,
    lambda x, rng: tf.pad(x, [[0, 0], [1, 2]]),
    lambda x, rng: tf.gather(x, rng.randint(width(x), size=4), axis=1),
    lambda x, rng: x * weights(rng, width(x)) + tf.cast(tf.shape(x)[0], tf.float32) / 100,
    lambda x, rng: tf.transpose(tf.sin(tf.transpose(x))),
    lambda x, rng: x + tf.reshape(tf.py_func(np.tanh, [tf.reduce_mean(x)], tf.float32), []),
)
OPTIMIZERS = (
    lambda step: tf.train.GradientDescentOptimizer(tf.train.exponential_decay(0.05, step, 2, 0.5)),
    lambda step: tf.train.MomentumOptimizer(0.02, 0.9, use_nesterov=True),
    lambda step: tf.train.AdamOptimizer(0.01, epsilon=1e-3),
    lambda step: tf.train.RMSPropOptimizer(0.01, momentum=0.5),
    lambda step: tf.train.AdagradOptimizer(0.05),
)


def training_graph(layers, optimizer, averages_after_step, rng):
    x, labels = tf.placeholder(tf.float32, [None, FEATURES], "x"), tf.placeholder(tf.int64, [None], "labels")
    hidden = x + tf.gather(weights(rng, CLASSES, FEATURES), labels)
    for layer in layers:
        hidden = LAYERS[layer](hidden, rng)
    logits = dense(hidden, rng, CLASSES)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    step = tf.Variable(0, trainable=False)
    descend = OPTIMIZERS[optimizer](step).minimize(loss, step)
    with tf.control_dependencies([descend] if averages_after_step else []):
        average = tf.train.ExponentialMovingAverage(0.9, step).apply(tf.trainable_variables())
    return [loss, hidden, tf.trainable_variables()[-1]], [descend, average]


def train(tier, fetches, updates, batch_sizes):
    rng = np.random.RandomState(0)
    with mock.patch.dict(os.environ, TIERS[tier]), tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        seen = []
        for size in batch_sizes:
            feeds = {"x:0": rng.randn(size, FEATURES), "labels:0": rng.randint(CLASSES, size=size)}
            seen += sess.run([fetches, updates], feeds)[0]
        return seen + sess.run(tf.global_variables())


@settings(max_examples=12, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    layers=st.lists(st.integers(0, len(LAYERS) - 1), min_size=2, max_size=6),
    optimizer=st.integers(0, len(OPTIMIZERS) - 1),
    averages_after_step=st.booleans(),
    batch_sizes=st.lists(st.sampled_from([1, 2, 7, 33, 3000]), min_size=3, max_size=5),
    seed=st.integers(0, 99),
)
def test_random_training_graphs(layers, optimizer, averages_after_step, batch_sizes, seed):
    with tf.Graph().as_default():
        graph = training_graph(layers, optimizer, averages_after_step, np.random.RandomState(seed))
        expected = train("plain", *graph, batch_sizes)
        for tier in ("native", "replay"):
            for got, want in zip(train(tier, *graph, batch_sizes), expected, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4, err_msg=tier)
