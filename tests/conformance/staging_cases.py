"""Priority queues, barriers, staging areas, RecordInput and the LMDB reader."""

import gzip
import importlib
from pathlib import Path

from tests.conformance.queue_cases import outcome, write

LMDB = Path(__file__).resolve().parents[1] / "golden" / "datasets" / "pairs.mdb.gz"


def flow(tf):
    root = "gpugraph.api" if hasattr(tf, "GPUGRAPH_VERSION") else "tensorflow"
    return importlib.import_module(root + ".python.ops.data_flow_ops")


def outcomes(tf, *builds):
    """Each in turn, and then the graph's nodes."""
    with tf.Session() as sess:
        results = [outcome(tf, sess, each) for each in builds]
    return results, [op.name + " " + op.type for op in tf.get_default_graph().get_operations()]


def case_priority_queue(tf, tmp):
    queue = tf.PriorityQueue(20, [tf.string], [()])
    return outcomes(
        tf,
        lambda: queue.enqueue_many([[3, 1, 3, 1, 2, 1, 3, 1, -5], list("abcdefghi")]),
        queue.dequeue,
        lambda: queue.dequeue_many(5),
        queue.close,
        lambda: queue.dequeue_up_to(3),
    )


def case_barrier(tf, tmp):
    barrier = flow(tf).Barrier((tf.float32, tf.int32), ((), (2,)))
    return outcomes(
        tf,
        lambda: barrier.insert_many(0, ["a", "b"], [1.0, 2.0]),
        lambda: barrier.insert_many(1, ["c", "b"], [[3, 3], [2, 2]]),
        lambda: barrier.insert_many(0, ["a"], [9.0]),
        lambda: [barrier.ready_size(), barrier.incomplete_size()],
        barrier.close,
        lambda: barrier.insert_many(0, ["new"], [9.0]),
        lambda: barrier.insert_many(0, ["c"], [3.0]),
        lambda: barrier.take_many(4),
        lambda: barrier.take_many(4, allow_small_batch=True),
        lambda: barrier.close(cancel_pending_enqueues=True),
        barrier.incomplete_size,
        lambda: barrier.take_many(1),
    )


def case_staging_area(tf, tmp):
    area = tf.contrib.staging.StagingArea([tf.float32, tf.int32], [[], [None]], ["x", "n"], capacity=2, memory_limit=40)

    def put(x, count=1):
        return area.put({"x": tf.constant(x), "n": tf.constant([7] * count)})

    return outcomes(
        tf,
        lambda: [area.get(), put(0.0)],
        lambda: put(1.0, 10),
        lambda: put(2.0),
        lambda: put(3.0, 2),
        lambda: area.peek(1),
        lambda: [put(4.0), area.get()],
        area.size,
        area.clear,
        area.size,
    )


def map_outcomes(tf, ordered):
    area = flow(tf).MapStagingArea([tf.float32, tf.int32], ordered=ordered)
    keys = [tf.constant(n, tf.int64) for n in range(3)]
    x, n = tf.constant(0.5), tf.constant([1, 2])
    return outcomes(
        tf,
        lambda: area.put(keys[2], [x, n], [0, 1]),
        lambda: area.put(keys[1], [n], [1]),
        lambda: area.put(keys[1], [n], [1]),
        lambda: [area.size(), area.incomplete_size()],
        lambda: area.put(keys[1], [x], [0]),
        lambda: area.peek(keys[1]),
        lambda: area.get(keys[2], [1]),
        lambda: area.get(keys[2], [1]),
        lambda: area.get(keys[2], [0]),
        lambda: area.put(keys[0], [x, n], [0, 1]) if ordered else x,
        area.get,
        area.clear,
        area.size,
    )


def case_map_staging_area(tf, tmp):
    return map_outcomes(tf, False)


def case_ordered_map_staging_area(tf, tmp):
    return map_outcomes(tf, True)


def case_record_input_gives_each_record_once_an_epoch(tf, tmp):
    for name in "ab":
        with tf.io.TFRecordWriter(f"{tmp}/{name}") as writer:
            for n in range(3):
                writer.write(f"{name}{n}".encode())
    batches = flow(tf).RecordInput(tmp + "/*", 3, buffer_size=4, seed=1, batches=2).get_yield_op()
    with tf.Session() as sess:
        epochs = [sorted(record for batch in sess.run(batches) for record in batch) for _ in range(2)]
    return epochs, len(tf.get_default_graph().get_operations())


def case_lmdb_reader(tf, tmp):
    queue, reader = tf.FIFOQueue(1, tf.string, ()), tf.LMDBReader()
    path = write(tmp, "pairs.mdb", gzip.decompress(LMDB.read_bytes()))
    return outcomes(tf, lambda: queue.enqueue(path), lambda: reader.read(queue), reader.num_records_produced)


def case_sparse_tensors_that_are_not_kept_are_not_batched(tf, tmp):
    counter = tf.Variable(0, dtype=tf.int64).count_up_to(6)
    sparse = tf.SparseTensor([[0, 1], [1, 0]], tf.stack([counter, counter * 10]), [2, 2])
    batch = tf.train.maybe_batch([sparse], tf.stack([counter > 3, counter < 1]), 3, enqueue_many=True)
    with tf.train.MonitoredSession() as sess:
        return sess.run(batch)
