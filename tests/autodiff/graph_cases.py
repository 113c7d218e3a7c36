"""Programs whose graphs must be TensorFlow's, node for node.

This file also runs under Python 3.7. Record with TensorFlow 1.15.5: `python -m tests.autodiff.graph_cases`.
"""

import json
import lzma
from pathlib import Path

from tests.op_table.graphs import node_line

RECORD = Path(__file__).resolve().parents[1] / "golden" / "gradient_graphs.xz"
CASES = {}
PLACED = {"aggregation", "sums_by_device", "gated", "variables"}


def case(build):
    CASES[build.__name__] = build
    return build


def listing(tf, name):
    """A line for each node. Some cases also say where each is placed."""
    with tf.Graph().as_default() as graph:
        CASES[name](tf)
    return [node_line(op) + (placement(op) if name in PLACED else "") for op in graph.get_operations()]


def placement(op):
    return f" on {op.device} with {b' '.join(op.colocation_groups()).decode()}"


def read():
    return json.loads(lzma.decompress(RECORD.read_bytes()))


def fed(tf, *shape, dtype="float32"):
    return tf.placeholder(dtype, shape, name="x")


# The sweep


@case
def aggregation(tf):
    x = fed(tf, 2)
    for method in (0, 1, 2):
        tf.gradients(tf.exp(x) + tf.tanh(x) + tf.sqrt(x) + x, x, aggregation_method=method)


@case
def sums_by_device(tf):
    x = fed(tf, 2)
    parts = []
    for device in ("/cpu:1", "/cpu:0", "/cpu:1"):
        with tf.device(device):
            parts.append(tf.exp(x))
    tf.gradients(parts, x, colocate_gradients_with_ops=True)


@case
def gated(tf):
    x, y = fed(tf, 2), fed(tf, 2)
    tf.gradients(tf.exp(x * y) * 2, x, gate_gradients=True)
    tf.gradients(x * y, [x, y], gate_gradients=True, colocate_gradients_with_ops=True)


@case
def seeds(tf):
    x = fed(tf, 3, 2)
    y = tf.exp(x)
    rows = tf.IndexedSlices(fed(tf, 1, 2), tf.constant([1]), tf.constant([3, 2]))
    tf.gradients([y, y, y, -x], x, [None, fed(tf, 3, 2), [[1.0, 2.0]] * 3, rows])
    tf.gradients(tf.reduce_sum(y), [x, fed(tf, 2), fed(tf, None)], unconnected_gradients="zero")
    tf.gradients(x, x)
    tf.gradients(tf.cast(y, tf.int32), x)


@case
def stops(tf):
    x = fed(tf, 2)
    y = tf.exp(x)
    z = tf.tanh(y)
    tf.gradients(z * y, [x, y], stop_gradients=[y])
    tf.gradients(z * y, [y])
    tf.gradients(tf.sqrt(tf.stop_gradient(z)) * tf.floor(tf.sin(x)) * tf.cast(x > 0, tf.float32) + tf.cos(x), x)
    tf.gradients([y, z, tf.exp(fed(tf, 2))], x)


@case
def unused_outputs(tf):
    for x in (fed(tf, 4), fed(tf, None)):
        tf.gradients([tf.split(x, 2)[0], tf.nn.top_k(x, 2)[0], tf.identity_n([x, x])[0], tf.sort(x)], x)


@case
def variables(tf):
    old, new = tf.Variable([[1.0], [2.0]]), tf.Variable([[1.0], [2.0]], use_resource=True)
    tf.gradients(tf.add(tf.multiply(old, new) * old, new), [old, new])
    tf.gradients([tf.gather(old, [0]), tf.gather(old, fed(tf, None, dtype="int64")), old * 2], old)
    tf.gradients([tf.gather(old, [0]), tf.gather(old, fed(tf, None, dtype="int64"))], old)
    tf.gradients(fed(tf), [old, new], unconnected_gradients="zero")


@case
def sparse_gradients(tf):
    x, y = fed(tf, 3, 2), fed(tf, None, 2)
    for through in (
        lambda: x + x,
        lambda: x + y,
        lambda: x * x,
        lambda: x - 1,
        lambda: tf.exp(x),
        lambda: tf.tanh(x),
        lambda: tf.cast(x, tf.float64),
        lambda: tf.transpose(x),
        lambda: tf.tile(x, [2, 1]),
        lambda: tf.concat([x, y], 0),
        lambda: tf.concat([x, y], -1),
        lambda: tf.reduce_sum(x, 1),
    ):
        tf.gradients(tf.gather(through(), [1]), x)


@case
def custom(tf):
    @tf.custom_gradient
    def doubled(x):
        return tf.exp(x), lambda grad: grad * 2

    x = fed(tf, 2)
    tf.gradients(doubled(x), x)


@case
def hessians(tf):
    x = fed(tf, 2)
    tf.hessians(tf.exp(x), x)


# Single ops


@case
def complex_numbers(tf):
    x, z = fed(tf, 2), fed(tf, 2, dtype="complex64")
    for y in (tf.complex(x, x), tf.real(z), tf.imag(z), tf.angle(z), tf.conj(z), abs(z)):
        tf.gradients(y, [x, z], y)
    for y in (z * z, z * 2, z / z, z**z, tf.exp(z), tf.square(z), tf.tanh(z), tf.sqrt(z), tf.log(z), tf.sin(z)):
        tf.gradients(y, z, y)


@case
def reductions(tf):
    x, any_rank = fed(tf, 2, 3), tf.placeholder(tf.float32)
    tf.gradients([tf.reduce_sum(x), tf.reduce_sum(x, 1), tf.reduce_sum(x, [-1]), tf.reduce_sum(x * x)], x)
    tf.gradients([tf.reduce_sum(x, [1, 0]), tf.reduce_mean(x, tf.constant(1, tf.int64))], x)
    tf.gradients([tf.reduce_sum(any_rank), tf.reduce_mean(any_rank, 1), any_rank + 1], any_rank)
    tf.gradients([tf.squared_difference(x, x), tf.squared_difference(x, 1.0), tf.cast(x, "float64") * 2], x)
    scalar = fed(tf)
    tf.gradients([tf.reduce_mean(scalar), tf.fill([2], scalar), scalar + scalar, scalar - scalar], scalar)


@case
def rare_arrays(tf):
    x = fed(tf, 2, 3)
    tf.gradients([tf.roll(x, 1, 0), tf.reverse(x, [0]), tf.concat([x] * 17, 1)], x)
    tf.gradients(tf.dynamic_stitch([[0, 1]], [x]), x)
    tf.gradients(tf.sparse_segment_sum(x, [0], [0]), x)


@case
def composed(tf):
    for x in (fed(tf, 2, 3), fed(tf, None, 3)):
        tf.histogram_fixed_width_bins(x, [0.0, 1.0], 5)
        tf.repeat(x, 2)
        tf.repeat(x, [1, 2, 3], axis=1)
    tf.parallel_stack([fed(tf, 2), fed(tf, 2)])


@case
def batched_gathers(tf):
    x = fed(tf, None, 3)
    tf.gather_nd(x, fed(tf, None, 2, 1, dtype="int32"), batch_dims=1)
    tf.batch_gather(x, fed(tf, None, 2, dtype="int64"))


@case
def special_functions(tf):
    a, x = fed(tf, 2), fed(tf, 2)
    for y in (tf.igamma(a, x), tf.igammac(a, x), tf.betainc(a, a, x), tf.zeta(a, x), tf.math.nextafter(a, x)):
        tf.gradients(y, [a, x])
    for function in (tf.math.bessel_i0, tf.math.bessel_i1, tf.math.cumulative_logsumexp):
        tf.gradients(function(x), x)


# Branches and loops


@case
def branches(tf):
    x, y, pred = fed(tf, 2), fed(tf, None), fed(tf, dtype="bool")
    tf.gradients(tf.cond(pred, lambda: tf.exp(x) * y, lambda: tf.tanh(x)), [x, y])


@case
def nested_branches(tf):
    x, pred = fed(tf, 2), fed(tf, dtype="bool")
    v = tf.Variable([1.0, 2.0])
    tf.gradients(tf.cond(pred, lambda: tf.cond(x[0] > 0, lambda: x * v, lambda: x), lambda: tf.gather(v, [0, 0])), v)


@case
def loop(tf):
    x, w = fed(tf, 2), fed(tf, 2)
    _, y, _ = tf.while_loop(lambda i, h, _: i < 3, lambda i, h, u: (i + 1, tf.tanh(h * w), u * 2), [0, x, x])
    tf.gradients(y, [x, w])


@case
def loop_of_unknown_shapes(tf):
    x, w = fed(tf, None), fed(tf, None)
    _, y, _ = tf.while_loop(lambda i, h, _: i < 3, lambda i, h, u: (i + 1, h + w + u, h), [0, x, x])
    tf.gradients(y, [x, w])


@case
def loop_over_arrays(tf):
    x, w = fed(tf, 3, 2), fed(tf, 4, 2)
    tf.gradients(tf.map_fn(lambda row: row * tf.gather(w, 1), x), [x, w])


@case
def branch_in_a_loop(tf):
    x = fed(tf, 2)
    body = lambda i, h: (i + 1, tf.cond(i > 0, lambda: tf.exp(h), lambda: h))  # noqa: E731
    tf.gradients(tf.while_loop(lambda i, h: i < 3, body, [0, x])[1], x)


@case
def nested_loops(tf):
    def repeated(step, start):
        return tf.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, step(h)), [0, start])[1]

    x = fed(tf, 2)
    tf.gradients(repeated(lambda h: repeated(tf.exp, h), x), x)


# Whole models. Each is built twice, since the second one's seeds follow from the number of nodes before it.


def twice(tf, loss_of, optimizer):
    for scope in ("first", "second"):
        with tf.variable_scope(scope):
            optimizer().minimize(loss_of())


def cross_entropy(tf, logits):
    labels = fed(tf, None, dtype="int64")
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))


@case
def perceptron(tf):
    def loss():
        hidden = tf.nn.dropout(tf.layers.dense(fed(tf, None, 4), 3, tf.nn.relu), rate=0.5)
        return cross_entropy(tf, tf.layers.dense(hidden, 2))

    twice(tf, loss, tf.train.AdamOptimizer)


@case
def convolutional(tf):
    def loss():
        maps = tf.layers.batch_normalization(tf.layers.conv2d(fed(tf, None, 6, 6, 1), 2, 3), training=True)
        flat = tf.layers.flatten(tf.layers.max_pooling2d(tf.nn.relu(maps), 2, 2))
        return cross_entropy(tf, tf.layers.batch_normalization(flat, training=True))

    twice(tf, loss, lambda: tf.train.MomentumOptimizer(0.1, 0.9))


@case
def embedding(tf, use_resource=False):
    def loss():
        table = tf.get_variable("table", [5, 2], use_resource=use_resource)
        rows = tf.nn.embedding_lookup(table, fed(tf, None, 3, dtype="int32"))
        return cross_entropy(tf, tf.reduce_mean(rows, 1))

    twice(tf, loss, tf.train.AdamOptimizer)


@case
def resource_embedding(tf):
    embedding(tf, use_resource=True)


@case
def recurrent(tf):
    def loss():
        cell = tf.nn.rnn_cell.BasicLSTMCell(2)
        outputs, _ = tf.nn.dynamic_rnn(cell, fed(tf, None, None, 2), fed(tf, None, dtype="int32"), dtype=tf.float32)
        return cross_entropy(tf, outputs[:, -1])

    twice(tf, loss, lambda: tf.train.GradientDescentOptimizer(0.1))


if __name__ == "__main__":
    import tensorflow

    RECORD.write_bytes(lzma.compress(json.dumps({name: listing(tensorflow, name) for name in CASES}).encode()))
