"""Writes small event files, dataset caches and graph files. Run it with a release: `python write.py DIRECTORY`.

That release's checkpoints, meta graphs and SavedModels are under ../saving.
"""

import sys
from pathlib import Path

import gpugraph as tf


def cached(directory, count):
    dataset = tf.data.Dataset.range(count).map(lambda i: (i * i, tf.as_string(i), tf.fill([i], 0.5)))
    return dataset.cache(str(directory / "cache"))


def elements(dataset):
    element, found = dataset.make_one_shot_iterator().get_next(), []
    with tf.train.MonitoredSession() as sess:
        while True:
            found.append(sess.run(element))
    return found


def partitioned_model():
    """A step of training, and the slots that it changes."""
    with tf.variable_scope("model", partitioner=tf.fixed_size_partitioner(2)):
        weights = tf.get_variable("w", [3], initializer=tf.ones_initializer())
        optimizer = tf.train.MomentumOptimizer(0.5, 0.5)
        step = optimizer.minimize(tf.reduce_sum(tf.convert_to_tensor(weights) * [1.0, 2.0, 3.0]))
    return step, [optimizer.get_slot(part, "momentum") for part in weights]


def write_partitioned(directory):
    with tf.Graph().as_default(), tf.Session() as sess:
        step, _ = partitioned_model()
        sess.run(tf.global_variables_initializer())
        sess.run(step)
        tf.train.Saver().save(sess, str(directory / "partitioned"), write_meta_graph=False, write_state=False)


def write(directory):
    directory.mkdir(parents=True)
    write_partitioned(directory)
    with tf.Graph().as_default():
        elements(cached(directory, 3))
    with tf.Graph().as_default():
        tf.multiply(
            tf.data.Dataset.range(3).map(lambda x: x + 1).make_one_shot_iterator().get_next(), 2, name="doubled"
        )
        tf.train.export_meta_graph(str(directory / "pipeline.meta"))
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None], name="x")
        tf.while_loop(lambda y: tf.reduce_sum(y) < 10, lambda y: y * 2, [x], name="doubling")
        for name, as_text in (("graph.pb", False), ("graph.pbtxt", True)):
            tf.train.write_graph(graph, str(directory), name, as_text)
        summaries = tf.summary.merge([tf.summary.scalar("sum", tf.reduce_sum(x)), tf.summary.histogram("values", x)])
        with tf.Session() as sess, tf.summary.FileWriter(str(directory / "log"), graph) as writer:
            writer.add_summary(sess.run(summaries, {x: [1, 2]}), 7)
    (events,) = (directory / "log").iterdir()
    events.rename(directory / "events")  # its name has the machine's
    (directory / "log").rmdir()


if __name__ == "__main__":
    write(Path(sys.argv[1]))
