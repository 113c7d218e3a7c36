"""Twelve models of the kinds that people run, with changing lengths, loops, sparse updates and strings.

Each entry of REAL_MODELS takes a Builder, and gives its step, its loss and a list of feeds to take in turn.
"""

import numpy as np
from workloads import normal


class Builder:
    """Layers from plain ops, which TF 1.15 and TF 2 both have."""

    def __init__(self, tf, size):
        self.tf, self.rng, self.size = tf, np.random.RandomState(0), size

    def scaled(self, count):
        return max(1, int(count * self.size))

    def weight(self, *shape, scale=None):
        scale = scale or float(np.prod(shape[:-1])) ** -0.5
        return self.tf.Variable(self.tf.random_normal(shape, stddev=scale, seed=int(self.rng.randint(1, 10**6))))

    def dense(self, x, width):
        return self.tf.nn.bias_add(self.tf.matmul(x, self.weight(int(x.shape[-1]), width)), self.filled(width, 0))

    def filled(self, width, value):
        return self.tf.Variable(np.full(width, value, "float32"))

    def batch_norm(self, x, training):
        width = int(x.shape[-1])
        moments = {} if training else {"mean": self.filled(width, 0), "variance": self.filled(width, 1)}
        scale, offset = self.filled(width, 1), self.filled(width, 0)
        return self.tf.nn.fused_batch_norm(x, scale, offset, is_training=training, **moments)[0]

    def conv(self, x, width, window, stride=1):
        w = self.weight(window, window, int(x.shape[-1]), width)
        return self.tf.nn.conv2d(x, w, [1, stride, stride, 1], "SAME")

    def layer_norm(self, x):
        tf, width = self.tf, int(x.shape[-1])
        mean, variance = tf.nn.moments(x, [1], keep_dims=True)
        return tf.nn.batch_normalization(x, mean, variance, self.filled(width, 0), self.filled(width, 1), 1e-6)

    def gelu(self, x):
        return 0.5 * x * (1 + self.tf.tanh(0.7978846 * (x + 0.044715 * self.tf.pow(x, 3))))

    def xent(self, logits, labels):
        tf = self.tf
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(logits=logits, labels=labels))

    def ids(self, limit, *shape):
        return self.rng.randint(limit, size=shape).astype("int32")


def resnet50(b, x, training):
    tf = b.tf
    h = tf.nn.relu(b.batch_norm(b.conv(x, 64, 7, 2), training))
    h = tf.nn.max_pool(h, [1, 3, 3, 1], [1, 2, 2, 1], "SAME")
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            skip = h if block else b.batch_norm(b.conv(h, 4 * width, 1, stride), training)
            h = tf.nn.relu(b.batch_norm(b.conv(h, width, 1), training))
            h = tf.nn.relu(b.batch_norm(b.conv(h, width, 3, stride), training))
            h = tf.nn.relu(skip + b.batch_norm(b.conv(h, 4 * width, 1), training))
    return b.dense(tf.reduce_mean(h, [1, 2]), 1000)


def mobilenet(b, x, training):
    tf = b.tf
    h = tf.nn.relu6(b.batch_norm(b.conv(x, 32, 3, 2), training))
    for width, stride in [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)] + [(512, 1)] * 5 + [(1024, 2)]:
        w = b.weight(3, 3, int(h.shape[-1]), 1, scale=0.4)
        h = tf.nn.relu6(b.batch_norm(tf.nn.depthwise_conv2d(h, w, [1, stride, stride, 1], "SAME"), training))
        h = tf.nn.relu6(b.batch_norm(b.conv(h, width, 1), training))
    return b.dense(tf.reduce_mean(h, [1, 2]), 1000)


def classifier(network, batch, side, training):
    def build(b):
        tf, rows = b.tf, b.scaled(batch)
        x, y = tf.placeholder(tf.float32, [None, side, side, 3]), tf.placeholder(tf.int32, [None])
        loss = b.xent(network(b, x, training), y)
        step = tf.train.MomentumOptimizer(1e-3, 0.9).minimize(loss) if training else loss
        return step, loss, [{x: normal(b.rng, rows, side, side, 3), y: b.ids(1000, rows)}]

    return build


def bert_train(b):
    """Four layers of BERT-base's width, with dropout, clipping and Adam."""
    tf, rows, length = b.tf, b.scaled(8), 128
    ids, y = tf.placeholder(tf.int32, [rows, length]), tf.placeholder(tf.int32, [rows])
    rate = tf.placeholder_with_default(0.0, [], "dropout_rate")
    h = b.layer_norm(tf.gather(b.weight(30522, 768, scale=0.02), tf.reshape(ids, [-1])))
    for _ in range(4):
        q, k, v = (tf.transpose(tf.reshape(b.dense(h, 768), [rows, length, 12, 64]), [0, 2, 1, 3]) for _ in "qkv")
        weights = tf.nn.dropout(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 8), rate=rate)
        mixed = tf.reshape(tf.transpose(tf.matmul(weights, v), [0, 2, 1, 3]), [-1, 768])
        h = b.layer_norm(h + tf.nn.dropout(b.dense(mixed, 768), rate=rate))
        h = b.layer_norm(h + tf.nn.dropout(b.dense(b.gelu(b.dense(h, 3072)), 768), rate=rate))
    loss = b.xent(b.dense(tf.reshape(h, [rows, length, 768])[:, 0], 2), y)
    weights = tf.trainable_variables()
    gradients = tf.clip_by_global_norm(tf.gradients(loss, weights), 1.0)[0]
    step = tf.train.AdamOptimizer(2e-5).apply_gradients(zip(gradients, weights))  # noqa: B905, for Python 3.7
    return step, loss, [{ids: b.ids(30522, rows, length), y: b.ids(2, rows), rate: 0.1}]


def gpt_decode(b):
    """Greedy decoding in a while_loop whose cache of keys and values grows at each turn."""
    tf, layers = b.tf, 4
    table = b.weight(8000, 384, scale=0.05)
    weights = [[b.weight(*s) for s in ((384, 1152), (384, 384), (384, 1536), (1536, 384))] for _ in range(layers)]
    first, turns = tf.placeholder(tf.int32, [1]), tf.placeholder(tf.int32, [])

    def norm(x):
        x -= tf.reduce_mean(x, -1, keepdims=True)
        return x * tf.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-5)

    def turn(index, token, total, *cache):
        h, grown = tf.gather(table, token), []
        for layer, (qkv, out, up, down) in enumerate(weights):
            new = tf.reshape(tf.matmul(norm(h), qkv), [3, 6, 1, 64])
            grown.append(tf.concat([cache[layer], new[1:]], 2))
            scores = tf.nn.softmax(tf.matmul(new[0], grown[-1][0], transpose_b=True) / 8)
            h += tf.matmul(tf.reshape(tf.matmul(scores, grown[-1][1]), [1, 384]), out)
            h += tf.matmul(b.gelu(tf.matmul(norm(h), up)), down)
        logits = tf.matmul(norm(h), table, transpose_b=True)
        return [index + 1, tf.argmax(logits, 1, output_type=tf.int32), total + tf.reduce_max(logits), *grown]

    shapes = [tf.TensorShape(s) for s in [[], [1], []] + [[2, 6, None, 64]] * layers]
    start = [0, first, 0.0] + [tf.zeros([2, 6, 0, 64])] * layers
    total = tf.while_loop(lambda index, *_: index < turns, turn, start, shapes, back_prop=False)[2]
    return total, total, [{first: b.ids(8000, 1), turns: b.scaled(n)} for n in (64, 50, 77, 61, 70, 58, 66, 72)]


def gru_lengths(b):
    """A recurrent tagger on batches of ever different lengths."""
    tf, rows = b.tf, b.scaled(32)
    ids, y = tf.placeholder(tf.int32, [None, None]), tf.placeholder(tf.int32, [None, None])
    gates, candidate = b.weight(256, 256), b.weight(256, 128)

    def cell(h, x):
        reset, keep = tf.split(tf.sigmoid(tf.matmul(tf.concat([x, h], 1), gates)), 2, 1)
        return keep * h + (1 - keep) * tf.tanh(tf.matmul(tf.concat([x, reset * h], 1), candidate))

    states = tf.scan(cell, tf.gather(b.weight(10000, 128, scale=0.1), ids), tf.zeros([tf.shape(ids)[1], 128]))
    loss = b.xent(b.dense(tf.reshape(states, [-1, 128]), 20), tf.reshape(y, [-1]))
    feeds = [{ids: b.ids(10000, n, rows), y: b.ids(20, n, rows)} for n in b.rng.randint(10, 120, 300)]
    return tf.train.AdamOptimizer(1e-3).minimize(loss), loss, feeds


def word2vec(b):
    tf, rows = b.tf, b.scaled(128)
    words, contexts = tf.placeholder(tf.int32, [rows]), tf.placeholder(tf.int64, [rows, 1])
    vectors = tf.nn.embedding_lookup(b.weight(50000, 128, scale=0.5), words)
    negatives = tf.nn.log_uniform_candidate_sampler(contexts, 1, 64, True, 50000, seed=1)
    weights, biases = b.weight(50000, 128, scale=0.1), b.filled(50000, 0)
    loss = tf.reduce_mean(tf.nn.nce_loss(weights, biases, contexts, vectors, 64, 50000, sampled_values=negatives))
    feeds = [{words: b.ids(50000, rows), contexts: b.ids(50000, rows, 1)} for _ in range(50)]
    return tf.train.GradientDescentOptimizer(1.0).minimize(loss), loss, feeds


def deepfm(b):
    """A click model: hashed strings, a million-row table and sparse Adagrad."""
    tf, rows = b.tf, b.scaled(1024)
    fields, y = tf.placeholder(tf.string, [None, 26]), tf.placeholder(tf.float32, [None])
    vectors = tf.gather(b.weight(10**6, 16, scale=0.01), tf.string_to_hash_bucket_fast(fields, 10**6))
    pairs = tf.reduce_sum(tf.square(tf.reduce_sum(vectors, 1)) - tf.reduce_sum(tf.square(vectors), 1), 1)
    deep = b.dense(tf.nn.relu(b.dense(tf.nn.relu(b.dense(tf.reshape(vectors, [-1, 416]), 256)), 128)), 1)
    loss = tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels=y, logits=0.5 * pairs + deep[:, 0]))
    feeds = [{fields: b.ids(10**7, rows, 26).astype("S").astype(object), y: b.ids(2, rows)} for _ in range(10)]
    return tf.train.AdagradOptimizer(0.05).minimize(loss), loss, feeds


def gcn(b):
    """Two graph convolutions over a fed sparse matrix of Pubmed's size."""
    tf, nodes = b.tf, b.scaled(20000)
    edges = np.unique(b.ids(nodes, 5 * nodes, 2), axis=0).astype("int64")
    links, x = tf.sparse_placeholder(tf.float32), tf.constant(normal(b.rng, nodes, 100))
    h = tf.nn.relu(tf.sparse_tensor_dense_matmul(links, tf.matmul(x, b.weight(100, 64))))
    loss = b.xent(tf.sparse_tensor_dense_matmul(links, tf.matmul(h, b.weight(64, 3))), b.ids(3, nodes))
    feed = {links: (edges, np.full(len(edges), 0.2, "float32"), (nodes, nodes))}
    return tf.train.AdamOptimizer(0.01).minimize(loss), loss, [feed]


def dcgan(b):
    tf, rows = b.tf, b.scaled(32)
    z = tf.placeholder(tf.float32, [rows, 100])
    h = tf.reshape(b.dense(z, 4 * 4 * 256), [rows, 4, 4, 256])
    for side, width in ((8, 128), (16, 64), (32, 32), (64, 3)):
        h, w = tf.nn.relu(b.batch_norm(h, True)), b.weight(5, 5, width, int(h.shape[-1]), scale=0.02)
        h = tf.nn.conv2d_transpose(h, w, [rows, side, side, width], [1, 2, 2, 1])
    h = tf.tanh(h)
    for width in (32, 64, 128, 256):
        h = tf.nn.leaky_relu(b.batch_norm(b.conv(h, width, 5, 2), True))
    loss = tf.reduce_mean(tf.nn.softplus(-b.dense(tf.reshape(h, [rows, -1]), 1)))
    return tf.train.AdamOptimizer(2e-4, 0.5).minimize(loss), loss, [{z: normal(b.rng, rows, 100)}]


def pinn(b):
    """Burgers' equation: second derivatives of a narrow network, differentiated once more."""
    tf, points = b.tf, b.scaled(10000)
    x, t = tf.placeholder(tf.float32, [None, 1]), tf.placeholder(tf.float32, [None, 1])
    h = tf.concat([x, t], 1)
    for _ in range(8):
        h = tf.tanh(b.dense(h, 20))
    u = b.dense(h, 1)
    u_x, u_t = tf.gradients(u, [x, t])
    loss = tf.reduce_mean(tf.square(u_t + u * u_x - 0.003 * tf.gradients(u_x, x)[0] - tf.sin(3 * x)))
    feed = {x: normal(b.rng, points, 1), t: normal(b.rng, points, 1)}
    return tf.train.AdamOptimizer(1e-3).minimize(loss), loss, [feed]


def policy(b):
    """One action of a reinforcement-learning agent."""
    tf, x = b.tf, b.tf.placeholder(b.tf.float32, [None, 8])
    h = tf.tanh(b.dense(tf.tanh(b.dense(x, 64)), 64))
    logits, value = b.dense(h, 4), b.dense(h, 1)
    return [tf.multinomial(logits, 1), value], tf.reduce_sum(value), [{x: b.rng.randn(b.scaled(1), 8)}]


REAL_MODELS = dict(
    resnet50_train=classifier(resnet50, 8, 128, True),
    resnet50_infer=classifier(resnet50, 1, 224, False),
    mobilenet_train=classifier(mobilenet, 16, 128, True),
    **{f.__name__: f for f in (bert_train, gpt_decode, gru_lengths, word2vec, deepfm, gcn, dcgan, pinn, policy)},
)
