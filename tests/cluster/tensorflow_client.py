"""Has TensorFlow 1.15's own Session run graphs on gpugraph's servers.

python -m tests.cluster.tensorflow_client PYTHON_WITH_TENSORFLOW
"""

import os
import subprocess
import sys
import tempfile


def serve(python):
    from tests.cluster.support import Cluster

    os.environ["GPUGRAPH_CLUSTER_INSECURE"] = "1"
    cluster = Cluster(ps=2, worker=1)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    sys.exit(subprocess.run([python, __file__, cluster.target()], env=environment, timeout=300).returncode)


def train(tf, np, target, directory):
    """The losses of a recurrent model with an embedding, before and after it is restored."""
    with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(2 if target else 0)):
        tf.set_random_seed(1)
        ids = tf.data.Dataset.range(999).map(lambda n: n * n % 50).batch(3).batch(4).make_one_shot_iterator().get_next()
        table = tf.get_variable("table", [50, 8], partitioner=tf.fixed_size_partitioner(2), use_resource=True)
        outputs, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(8), tf.nn.embedding_lookup(table, ids), dtype=tf.float32)
        loss = tf.reduce_mean(tf.square(outputs - tf.placeholder(tf.float32, [], "goal")))
        step = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.create_global_step())
        losses = []
        for _ in range(2):
            with tf.train.MonitoredTrainingSession(target, checkpoint_dir=directory) as sess:
                losses += [sess.run([loss, step], {"goal:0": 0.5})[0] for _ in range(4)]
        return np.array(losses)


def check(target):
    import numpy as np
    import tensorflow as tf

    def fails(error, function, *arguments, **options):
        try:
            function(*arguments, **options)
        except error:
            return True

    assert not hasattr(tf, "GPUGRAPH_VERSION")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        np.testing.assert_allclose(train(tf, np, target, first), train(tf, np, "", second), rtol=1e-4)
    sess = tf.Session(target)
    assert len(sess.list_devices()) == 3
    with tf.device("/job:ps/task:1"):
        count, queue = tf.Variable(0, name="count"), tf.FIFOQueue(1, tf.int32)
    assert fails(tf.errors.FailedPreconditionError, sess.run, count)
    sess.run(count.initializer)
    assert [sess.run(count.assign_add(1)) for _ in range(3)] == [1, 2, 3]  # each extends the graph
    assert fails(tf.errors.DeadlineExceededError, sess.run, queue.dequeue(), options=tf.RunOptions(timeout_in_ms=100))
    for value in (np.array([b"a", b"\0b"], object), np.float16(1.5), np.array([True]), np.ones((3000, 1000))):
        fed = tf.placeholder(tf.as_dtype(value.dtype))
        np.testing.assert_array_equal(sess.run(tf.identity(fed), {fed: value}), value)
    a, b = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    first, second = a + count, a * b
    handle = sess.partial_run_setup([first, second], [a, b])
    assert (sess.partial_run(handle, first, {a: 2}), sess.partial_run(handle, second, {b: 5})) == (5, 10)
    with sess.as_default():
        assert tf.keras.backend.function([a], [first])([np.int32(1)]) == [4]  # a callable
    metadata = tf.RunMetadata()
    sess.run(first, {a: 1}, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    assert len(metadata.step_stats.dev_stats) == 2
    tf.Session.reset(target)
    assert fails(tf.errors.AbortedError, sess.run, count)
    assert not tf.Session(target).run(tf.is_variable_initialized(count))
    print(f"TensorFlow {tf.__version__}'s Session passed every check.")


if __name__ == "__main__":
    (check if sys.argv[1].startswith("grpc://") else serve)(sys.argv[1])
