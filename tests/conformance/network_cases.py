"""Beyond the first tutorial: convolutions, layers, recurrent cells, control flow and input pipelines."""

import os

import numpy as np


def wave(*shape):
    return np.sin(1.0 + 0.7 * np.arange(np.prod(shape))).reshape(shape).astype("float32")


def digest(array):
    """The shape, and two sums that change when any element moves."""
    flat = np.asarray(array, "float64").ravel()
    return [list(np.shape(array)), float(np.abs(flat).sum()), float(np.abs(flat).dot(1 + np.arange(flat.size) % 7))]


def with_gradients(tf, out, inputs=(), feed=None):
    """Digests of a result and of its gradients, with every trainable variable set to fixed values."""
    variables = tf.trainable_variables()
    slopes = [tf.convert_to_tensor(g) for g in tf.gradients(tf.reduce_sum(tf.square(out)), list(inputs) + variables)]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for v in variables:
            v.load(0.3 * wave(*v.shape.as_list()), sess)
        values = sess.run([out, *slopes], feed)
    return [out.shape.as_list(), [v.name for v in tf.global_variables()], [digest(v) for v in values]]


def image_case(build):
    def case(tf, tmp):
        x = tf.placeholder(tf.float32, [None, 9, 8, 3])
        return with_gradients(tf, build(tf, x), [x], {x: wave(2, 9, 8, 3)})

    return case


def kernel(tf, *shape):
    return tf.get_variable("kernel", shape)


case_conv_same_strided = image_case(lambda tf, x: tf.nn.conv2d(x, kernel(tf, 4, 3, 3, 5), [1, 2, 2, 1], "SAME"))
case_conv_valid = image_case(lambda tf, x: tf.nn.conv2d(x, kernel(tf, 3, 2, 3, 4), [1, 1, 2, 1], "VALID"))
case_conv_atrous = image_case(lambda tf, x: tf.nn.atrous_conv2d(x, kernel(tf, 3, 3, 3, 2), 2, "SAME"))
case_conv_depthwise = image_case(lambda tf, x: tf.nn.depthwise_conv2d(x, kernel(tf, 3, 3, 3, 2), [1] * 4, "SAME"))
case_max_pool = image_case(lambda tf, x: tf.nn.max_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"))
case_avg_pool = image_case(lambda tf, x: tf.nn.avg_pool(x, [1, 3, 3, 1], [1, 2, 2, 1], "SAME"))
case_lrn = image_case(lambda tf, x: tf.nn.lrn(x, 1, bias=1.0, alpha=0.2, beta=0.75))
case_resize = image_case(lambda tf, x: tf.image.resize_images(x, [13, 5]))
case_layers_transposed = image_case(lambda tf, x: tf.layers.conv2d_transpose(x, 2, 3, strides=2, padding="same"))


@image_case
def case_layers_stack(tf, x):
    h = tf.layers.max_pooling2d(tf.layers.conv2d(x, 4, 3, activation=tf.nn.relu), 2, 2)
    return tf.layers.dense(tf.layers.dense(tf.layers.dropout(tf.layers.flatten(h)), 6, tf.tanh), 2)


@image_case
def case_slim_stack(tf, x):
    slim = tf.contrib.slim
    with slim.arg_scope([slim.conv2d, slim.fully_connected], activation_fn=tf.tanh):
        h = slim.max_pool2d(slim.repeat(x, 2, slim.conv2d, 4, [3, 3], scope="block"), 2)
        return slim.fully_connected(slim.flatten(h), 3)


def case_batch_norm_updates(tf, tmp):
    training = tf.placeholder_with_default(False, ())
    out = tf.layers.batch_normalization(tf.constant(wave(4, 3, 3, 2) + 2), momentum=0.5, training=training)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        trained, _ = sess.run([out, tf.get_collection(tf.GraphKeys.UPDATE_OPS)], {training: True})
        return [digest(trained), digest(sess.run(out)), sess.run({v.name: v for v in tf.global_variables()})]


def sequence_case(build):
    def case(tf, tmp):
        x = tf.placeholder(tf.float32, [None, 5, 3])
        return with_gradients(tf, build(tf, tf.nn.rnn_cell, x), [x], {x: wave(2, 5, 3)})

    return case


@sequence_case
def case_static_lstm(tf, cells, x):
    return tf.nn.static_rnn(tf.contrib.rnn.BasicLSTMCell(4), tf.unstack(x, axis=1), dtype=tf.float32)[0][-1]


@sequence_case
def case_dynamic_stacked_with_lengths(tf, cells, x):
    cell = cells.MultiRNNCell([cells.LSTMCell(4), cells.GRUCell(3), cells.BasicRNNCell(2)])
    return tf.nn.dynamic_rnn(cell, x, sequence_length=[5, 2], dtype=tf.float32)[0]


@sequence_case
def case_bidirectional(tf, cells, x):
    both, _ = tf.nn.bidirectional_dynamic_rnn(cells.GRUCell(2), cells.GRUCell(2), x, [3, 5], dtype=tf.float32)
    return tf.concat(both, 2)


@sequence_case
def case_scan_and_map(tf, cells, x):
    running = tf.scan(lambda total, row: tf.tanh(total + row), tf.transpose(x, [1, 0, 2]))
    return tf.map_fn(lambda step: step * tf.reduce_sum(step), running)


@sequence_case
def case_attention(tf, cells, x):
    scores = tf.nn.softmax(tf.matmul(x, tf.layers.dense(x, 3), transpose_b=True))
    return tf.contrib.layers.layer_norm(tf.einsum("bij,bjk->bik", scores, x)[:, ::-2, 1:])


def case_cond_runs_one_branch(tf, tmp):
    flag, count, x = tf.placeholder(tf.bool, ()), tf.Variable(0.0), tf.constant(3.0)
    out = tf.cond(flag, lambda: x * x + tf.assign_add(count, 1.0), lambda: -x)
    with tf.Session() as sess:
        sess.run(count.initializer)
        return [sess.run([out, tf.gradients(out, x)], {flag: f}) for f in (False, True, False)] + [sess.run(count)]


def case_while_gradient(tf, tmp):
    n, x = tf.placeholder(tf.int32, ()), tf.constant(1.5)
    _, power = tf.while_loop(lambda i, p: i < n, lambda i, p: (i + 1, p * x), (0, 1.0))
    fetches, sess = [power, tf.gradients(power, x)], tf.Session()
    return [sess.run(fetches, {n: k}) for k in (0, 1, 6)]


def case_embeddings_update_sparsely(tf, tmp):
    table = tf.Variable(wave(5, 2))
    loss = tf.reduce_sum(tf.square(tf.nn.embedding_lookup(table, [[1, 3], [3, 3]])))
    step = tf.train.AdagradOptimizer(0.1).minimize(loss)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        return [type(tf.gradients(loss, table)[0]).__name__, sess.run(table)]


def drain(tf, sess, fetch):
    rows = []
    try:
        while True:
            rows.append(sess.run(fetch))
    except tf.errors.OutOfRangeError:
        return rows


def case_dataset(tf, tmp):
    data = tf.data.Dataset.from_tensor_slices({"n": np.arange(7), "x": wave(7, 2)})
    data = data.filter(lambda row: row["n"] > 1).map(lambda row: (row["n"] * 2, row["x"])).repeat(2).batch(4)
    iterator, sess = data.prefetch(1).make_initializable_iterator(), tf.Session()
    sess.run(iterator.initializer)
    return drain(tf, sess, iterator.get_next())


def case_tfrecords(tf, tmp):
    path = os.path.join(tmp, "rows.tfrecord")
    with tf.python_io.TFRecordWriter(path) as writer:
        for n in range(3):
            feature = {
                "n": tf.train.Feature(int64_list=tf.train.Int64List(value=[n])),
                "raw": tf.train.Feature(bytes_list=tf.train.BytesList(value=[bytes([n, 0, 255])])),
            }
            writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())

    def parse(record):
        row = tf.parse_single_example(
            record, {"n": tf.FixedLenFeature([], tf.int64), "raw": tf.FixedLenFeature([], tf.string)}
        )
        return row["n"], tf.decode_raw(row["raw"], tf.uint8)

    return drain(tf, tf.Session(), tf.data.TFRecordDataset(path).map(parse).make_one_shot_iterator().get_next())


def case_queue_runners_read_csv(tf, tmp):
    path = os.path.join(tmp, "rows.csv")
    with open(path, "w", newline="") as file:
        file.write('size,name\r\n1.5,"a,b"\r\n,c\r\n3,d\r\n4,e')
    _, line = tf.TextLineReader(skip_header_lines=1).read(tf.train.string_input_producer([path], num_epochs=1))
    batch = tf.train.batch(tf.decode_csv(line, [[-1.0], [""]]), batch_size=2)
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(coord=coordinator)
        rows = drain(tf, sess, batch)
        coordinator.request_stop()
        coordinator.join(threads)
    return rows


def case_losses_and_metrics(tf, tmp):
    logits, labels = tf.constant(wave(4, 3)), tf.constant([0, 2, 1, 1])
    tf.losses.sparse_softmax_cross_entropy(labels, logits, weights=[1.0, 0.0, 2.0, 1.0])
    tf.losses.huber_loss(tf.one_hot(labels, 3), logits)
    accuracy, update = tf.metrics.accuracy(labels, tf.argmax(logits, 1))
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        sess.run(update)
        return sess.run([tf.losses.get_total_loss(), accuracy, tf.nn.in_top_k(logits, labels, 2)])


def case_freeze_and_import(tf, tmp):
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    tf.nn.relu(tf.matmul(x, tf.Variable(wave(2, 3))), name="y")
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        frozen = tf.graph_util.convert_variables_to_constants(sess, sess.graph_def, ["y"]).SerializeToString()
    tf.reset_default_graph()
    (y,) = tf.import_graph_def(tf.GraphDef.FromString(frozen), return_elements=["y:0"])
    return [y.name, tf.Session().run(y, {"import/x:0": wave(2, 2)})]
