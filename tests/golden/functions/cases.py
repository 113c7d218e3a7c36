"""Graphs with functions, built and run in either library. This file also runs under Python 3.7.

Under TensorFlow 1.15, `python cases.py record` writes the files here, and `python cases.py run FILE` prints the results
of a meta graph. Each graph lists its results in the collection "results", and "setup" has what must run first.
"""

import json
import sys
from pathlib import Path

HERE = Path(__file__).parent


def pipelines(tf):
    data = tf.data.Dataset
    scale = tf.Variable(3, dtype=tf.int64, use_resource=True, name="scale")
    calls = tf.Variable(0, dtype=tf.int64, use_resource=True, name="calls")
    offset = tf.constant(50, tf.int64) * 2
    words = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([7, 8], tf.int64))
    table = tf.lookup.StaticHashTable(words, -1)

    def split(line):
        parts = tf.decode_csv(line, [[0], [0]])
        return parts[1] - parts[0]

    one_shot = [
        data.range(9).map(lambda x: x * x).filter(lambda x: tf.equal(x % 2, 0)),
        data.range(3).flat_map(lambda x: data.range(x + 1).map(lambda y: 10 * x + y)),
        data.range(3).interleave(lambda x: data.from_tensors(x).repeat(2), cycle_length=2),
        data.from_tensor_slices(["1,5", "2,9"]).map(split, num_parallel_calls=2),
        data.range(3).map(lambda x: x + offset).batch(2),
    ]
    initializable = [
        data.from_tensor_slices(["b", "c", "a"]).map(table.lookup),
        data.range(3).map(lambda x: x * scale + offset),
        data.range(2).flat_map(lambda x: data.range(2).map(lambda y: x + y * scale)),
        data.range(3).map(lambda x: x + 10 * calls.assign_add(1)),
    ]
    tf.add_to_collection("setup", tf.group(tf.global_variables_initializer(), tf.tables_initializer()))
    for dataset in one_shot:
        tf.add_to_collection("results", dataset.make_one_shot_iterator().get_next())
    for dataset in initializable:
        iterator = dataset.make_initializable_iterator()
        tf.add_to_collection("setup", iterator.initializer)
        tf.add_to_collection("results", iterator.get_next())
    tf.add_to_collection("results", data.range(5).reduce(tf.constant(0, tf.int64), lambda total, x: total + x * scale))


def control_flow(tf):
    """Inside a function, TensorFlow writes branches and loops as If and While."""
    total = tf.Variable(0, dtype=tf.int64, use_resource=True, name="total")
    limit = tf.constant(3, tf.int64)

    def collatz(x):
        def step(n, count):
            return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), count + 1

        return tf.while_loop(lambda n, _: n > 1, step, [x + 1, 0])[1]

    def counted(x):
        def inner(i):
            return tf.while_loop(lambda j: j <= i, lambda j: j + 1 + 0 * total.assign_add(j), [0 * x])

        return tf.while_loop(lambda i: i < x, inner, [0 * x]) + total

    def flipped(x):
        return tf.image.random_flip_left_right(tf.reshape(x + tf.range(2, dtype=tf.int64), [1, 2, 1]), seed=1)[0, :, 0]

    functions = [
        lambda x: tf.cond(x < limit, lambda: x * 10, lambda: -x),
        collatz,
        lambda x: tf.cond(x > 2, lambda: total.assign_add(x), lambda: total * 1),
        counted,
        lambda x: total.assign(x) * 2 + tf.cond(x > 2, lambda: total.assign_add(5), lambda: total * 2) + total,
        lambda x: tf.while_loop(lambda y: y < 20, lambda y: y * 2, [x + 1]),
        lambda x: tf.reduce_sum(flipped(x)),
    ]
    tf.add_to_collection("setup", total.initializer)
    for function in functions:
        iterator = tf.data.Dataset.range(5).map(function).make_initializable_iterator()
        tf.add_to_collection("setup", iterator.initializer)
        tf.add_to_collection("results", iterator.get_next())


def calls(tf):
    """Only TensorFlow can build these."""
    from tensorflow.python.framework.function import Defun

    @Defun(tf.float32, tf.float32, func_name="SumAndProduct")
    def sum_and_product(x, y):
        return x + y, x * y

    @Defun(tf.float32, func_name="Outer")
    def outer(x):
        first, second = sum_and_product(x, x + 1)
        return tf.unstack(tf.stack(sum_and_product(first, second)), 2)[1]

    @Defun(tf.float32, func_name="Halvings")
    def halvings(x):
        return tf.while_loop(lambda x, n: x > 1, lambda x, n: (x / 2, n + 1), [tf.reshape(x, []), 0])[1]

    @Defun(func_name="Noise")
    def noise():
        return tf.random_uniform([2], seed=5)

    total = tf.Variable(1.0, use_resource=True, name="total")

    @tf.function(autograph=False)
    def accumulate(x):
        total.assign_add(x)
        return total * 2

    x = tf.placeholder_with_default(2.0, [], name="x")
    looped = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.reshape(accumulate(y), [])), [0, 1.0])[1]
    results = [
        tf.identity(outer(x), name="nested"),
        halvings(x * 10),
        tf.function(lambda a: a * a + 1, autograph=False)(x),
        tf.cond(x > 5, lambda: outer(x), lambda: sum_and_product(x, x)[0]),
        accumulate(x),
        looped,
    ]
    tf.identity(noise(), name="draw_0")
    tf.identity(noise(), name="draw_1")
    tf.add_to_collection("setup", total.initializer)
    for result in results:
        tf.add_to_collection("results", result)


def results(tf, most=6):
    """For each result of the default graph, its values in consecutive runs."""
    found = []
    with tf.Session() as sess:
        for op in tf.get_collection("setup"):
            sess.run(op)
        for tensor in tf.get_collection("results"):
            found.append([])
            try:
                for _ in range(most if tensor.op.type == "IteratorGetNext" else 2):
                    found[-1].append(sess.run(tensor).tolist())
            except tf.errors.OutOfRangeError:
                pass
    return found


if __name__ == "__main__":
    import tensorflow as tf

    if sys.argv[1] == "run":
        tf.train.import_meta_graph(sys.argv[2])
        print(json.dumps(results(tf)))
    else:
        recorded = {}
        for build in (pipelines, control_flow, calls):
            with tf.Graph().as_default():
                build(tf)
                tf.train.export_meta_graph(str(HERE / (build.__name__ + ".meta")), strip_default_attrs=True)
                recorded[build.__name__] = results(tf)
        (HERE / "results.json").write_text(json.dumps(recorded) + "\n")
