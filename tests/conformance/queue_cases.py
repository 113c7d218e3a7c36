"""Queues, readers, input producers and batching."""

import gzip
import os

import numpy as np


def outcome(tf, sess, build):
    """What running `build()` gives, or the class of its error."""
    try:
        return sess.run(build(), options=tf.RunOptions(timeout_in_ms=5000))
    except (tf.errors.OpError, ValueError, TypeError) as error:
        return type(error).__name__


def drained(tf, fetches):
    """Every value of `fetches`, with the queue runners at work."""
    values = []
    with tf.train.MonitoredSession() as sess:
        while True:
            values.append(sess.run(fetches))
    return values


def nodes(tf):
    """A line for each node, with the attrs and shapes of those that belong to queues and readers."""
    lines = []
    for op in tf.get_default_graph().get_operations():
        line = [op.name, op.type, *(each.name for each in op.inputs), *sorted(each.name for each in op.control_inputs)]
        if any(word in op.type for word in ("Queue", "Reader", "TensorsMap")):
            attrs = op.node_def.attr
            line += [key + "=" + "".join(str(attrs[key]).split()) for key in sorted(attrs) if key != "_class"]
            line += [str(each.shape.as_list()) for each in op.outputs if each.shape.ndims is not None]
        lines.append(" ".join(line))
    collected = [[each.name for each in tf.get_collection(key)] for key in ("queue_runners", "local_variables")]
    return lines, collected


def write(tmp, name, content):
    with open(os.path.join(tmp, name), "wb") as file:
        file.write(content)
    return os.path.join(tmp, name)


def case_nodes_of_queues_and_readers(tf, tmp):
    queue = tf.FIFOQueue(3, [tf.int32, tf.float32], [[], [2]], names=["a", "b"])
    with tf.name_scope("scope"):
        queue.enqueue({"a": 1, "b": [1, 2]}), queue.enqueue_many({"a": [1], "b": [[1, 2]]}, name="many")
        queue.dequeue(), queue.dequeue_many(2), queue.dequeue_up_to(2), queue.size(), queue.is_closed(), queue.close()
    tf.QueueBase.from_list(0, [queue, queue]).dequeue()
    tf.set_random_seed(5)
    tf.RandomShuffleQueue(3, 1, tf.int32), tf.RandomShuffleQueue(3, 1, tf.int32, shared_name="x")
    tf.RandomShuffleQueue(3, 1, tf.int32, seed=2, shared_name="y"), tf.PaddingFIFOQueue(2, tf.string, [[None, 2]])
    reader = tf.TextLineReader(1)
    reader.read(queue), reader.read_up_to(queue, 3), reader.reset(), reader.restore_state(reader.serialize_state())
    reader.num_records_produced(), reader.num_work_units_completed()
    with tf.container("box"):
        tf.TFRecordReader(options="GZIP"), tf.WholeFileReader(), tf.IdentityReader()
    tf.FixedLengthRecordReader(4, 1, 2, 3, encoding="GZIP")
    return nodes(tf)


def case_nodes_of_producers(tf, tmp):
    tf.set_random_seed(1)
    tf.train.string_input_producer(tf.train.match_filenames_once("*.csv"), num_epochs=2)
    tf.train.slice_input_producer([[1, 2], tf.placeholder(tf.int32, [None, 2])], name="slices")
    tf.train.input_producer([[1], [2]], shuffle=False)
    return nodes(tf)


def case_nodes_of_batches(tf, tmp):
    rows, keep = tf.placeholder(tf.int32, [None, 2]), tf.placeholder(tf.bool, [None])
    tf.train.batch([1, rows], 4, num_threads=2, dynamic_pad=True)
    tf.train.shuffle_batch({"b": [1], "a": rows}, 4, 10, 3, enqueue_many=True, allow_smaller_final_batch=True, seed=1)
    tf.train.shuffle_batch_join([[1], [2]], 4, 10, 3)
    tf.train.maybe_batch_join([[1]], tf.placeholder(tf.bool, []), 4)
    tf.train.maybe_shuffle_batch([rows], 4, 10, 3, keep, enqueue_many=True)
    return nodes(tf)


def case_nodes_of_sparse_batches(tf, tmp):
    vector, matrix = tf.SparseTensor([[0]], [1], [2]), tf.SparseTensor([[0, 1]], [1.0], [2, 2])
    first, second = (
        tf.train.batch_join([[vector, 3], [vector, 4]], 4)[0],
        tf.train.batch([matrix], 4, enqueue_many=True),
    )
    return nodes(tf), [[str(each.indices.shape), str(each.dense_shape.shape)] for each in (first, second)]


def case_closing(tf, tmp):
    queue, sess = tf.FIFOQueue(5, tf.int32, [[]]), tf.Session()
    steps = [
        lambda: queue.enqueue_many([[1, 2, 3, 4]]),
        queue.dequeue,
        queue.is_closed,
        queue.close,
        queue.is_closed,
        lambda: queue.dequeue_many(7),
        queue.size,
        lambda: queue.enqueue(1),
        lambda: queue.dequeue_many(0),
        lambda: queue.dequeue_up_to(9),
        lambda: queue.dequeue_up_to(9),
        queue.dequeue,
        queue.close,
        lambda: queue.close(cancel_pending_enqueues=True),
    ]
    return [outcome(tf, sess, step) for step in steps]


def case_mistakes(tf, tmp):
    queue, loose, sess = tf.FIFOQueue(-1, tf.int32, [[2]]), tf.FIFOQueue(5, [tf.int32, tf.int32]), tf.Session()
    three, two = (tf.placeholder_with_default(list(range(size)), None) for size in (3, 2))
    steps = [
        lambda: queue.enqueue(three),
        lambda: queue.enqueue_many(three),
        lambda: queue.enqueue([[1, 2, 3]]),
        lambda: queue.enqueue([[0.5, 1.5]]),
        lambda: queue.enqueue({"a": [1, 2]}),
        lambda: queue.dequeue_many(-1),
        lambda: loose.enqueue_many([three, two]),
        lambda: loose.dequeue_many(1),
        lambda: queue.enqueue([[1, 2]]),
        lambda: tf.IdentityReader().read(queue),
        lambda: tf.FIFOQueue(1, tf.int32, [[None]]).size(),
        lambda: tf.FIFOQueue(1, [tf.int32, tf.int32], [[]]).size(),
        lambda: tf.train.string_input_producer([]),
        lambda: tf.train.limit_epochs(three, 0),
        lambda: tf.train.batch([three], 2),
        lambda: tf.train.batch([], 2),
        lambda: tf.train.batch_join([[1], [1.0]], 2),
        lambda: tf.train.batch_join([{"a": 1}, {"b": 1}], 2),
        lambda: tf.train.shuffle_batch([1], 2, 3, 3),
        lambda: tf.train.maybe_batch([1], [True], 2),
        lambda: tf.FIFOQueue(1, tf.int32, shared_name="a").size(),
        lambda: tf.FIFOQueue(2, tf.int32, shared_name="a").size(),
        lambda: tf.RandomShuffleQueue(5, 5, tf.int32).size(),
    ]
    return [outcome(tf, sess, step) for step in steps]


def case_seeded_shuffling(tf, tmp):
    tf.set_random_seed(3)
    queue = tf.RandomShuffleQueue(2000, 4, [tf.int32, tf.string], [[], [1]])
    with tf.Session() as sess:
        sess.run(queue.enqueue_many([np.arange(1100), [[str(each)] for each in range(1100)]]))
        taken = [sess.run(queue.dequeue()), sess.run(queue.dequeue_many(1090))[0][::40]]
        sess.run(queue.close())
        return taken, sess.run(queue.dequeue_up_to(20))


def case_padding(tf, tmp):
    queue = tf.PaddingFIFOQueue(5, [tf.float32, tf.string, tf.bool], [[None, 2], [None], []])
    with tf.Session() as sess:
        for size in (2, 0, 1):
            sess.run(queue.enqueue([np.ones([size, 2], np.float32), tf.fill([3 - size], "a\0"), bool(size)]))
        return [each.shape for each in sess.run(queue.dequeue_many(0))], sess.run(queue.dequeue_many(3))


def case_one_run_enqueues_and_dequeues(tf, tmp):
    queues = [tf.FIFOQueue(2, tf.int32), tf.FIFOQueue(2, tf.int32)]
    index = tf.placeholder(tf.int32, [])
    value = tf.QueueBase.from_list(index, queues).dequeue()
    fill = [queue.enqueue(10 + number) for number, queue in enumerate(queues)]
    with tf.Session() as sess:
        return [sess.run([value, fill], {index: each}, tf.RunOptions(timeout_in_ms=5000))[0] for each in (1, 0)]


def case_queue_in_a_loop(tf, tmp):
    queue = tf.FIFOQueue(9, tf.int32, [[]])
    total = tf.while_loop(lambda i, _: i < 4, lambda i, total: (i + 1, total + queue.dequeue()), [0, 0])[1]
    with tf.Session() as sess:
        sess.run(queue.enqueue_many([[1, 2, 4, 8, 16]]))
        return sess.run(total), sess.run(queue.size())


def case_readers(tf, tmp):
    records = os.path.join(tmp, "records")
    with tf.python_io.TFRecordWriter(records, "GZIP") as writer:
        for record in (b"a", b"", b"\0c\0", b"d"):
            writer.write(record)
    text = [
        write(tmp, "a.txt", b"head\r\n1\r\n\r\n2\r\n3"),
        write(tmp, "empty", b""),
        write(tmp, "b.txt", b"head\n4\n"),
    ]
    sources = [
        (tf.TextLineReader(skip_header_lines=1), text),
        (tf.TFRecordReader(options=tf.python_io.TFRecordOptions("GZIP")), [records, records]),
        (tf.FixedLengthRecordReader(3, 1, 2, 2), [write(tmp, "fixed", b"HabcdefgFF")]),
        (tf.FixedLengthRecordReader(2, encoding="GZIP"), [write(tmp, "fixed.gz", gzip.compress(b"abcdef"))]),
        (tf.WholeFileReader(), text),
        (tf.IdentityReader(), ["x", "y"]),
    ]
    results, sess = [], tf.Session()
    for reader, names in sources:
        queue = tf.FIFOQueue(9, tf.string, [[]])
        sess.run(queue.enqueue_many([names])), sess.run(queue.close())
        counts = [reader.num_records_produced(), reader.num_work_units_completed()]
        for read in [reader.read(queue)] + [reader.read_up_to(queue, 2)] * 5:
            got = outcome(tf, sess, lambda read=read: read)
            if not isinstance(got, str):
                got = [[os.path.basename(key) for key in np.array(got[0], object).flat], got[1]]
            results.append([got, sess.run(counts)])
    return results


def case_reader_state(tf, tmp):
    queue, reader, lines, sess = tf.FIFOQueue(9, tf.string), tf.IdentityReader(), tf.TextLineReader(), tf.Session()
    sess.run(queue.enqueue_many([["a", "b", os.path.join(tmp, "absent")]])), sess.run(reader.read(queue))
    state = sess.run(reader.serialize_state())
    steps = [
        lambda: reader.read(queue),
        lambda: reader.restore_state(state),
        reader.num_records_produced,
        reader.reset,
        reader.num_work_units_completed,
        lambda: reader.restore_state(b"\xff"),
        lines.serialize_state,
        lambda: lines.read(queue),
    ]
    return state, [outcome(tf, sess, step) for step in steps]


def case_epochs_of_slices(tf, tmp):
    tf.set_random_seed(7)
    x, y = tf.train.slice_input_producer([np.arange(10.0).reshape(5, 2), list("abcde")], num_epochs=2, capacity=2)
    return drained(tf, tf.train.batch({"x": x, "y": y}, 4, capacity=3, allow_smaller_final_batch=True))


def case_matched_files(tf, tmp):
    for name in ("b.csv", "a.csv", "c.txt"):
        write(tmp, name, name.encode())
    names = tf.train.string_input_producer(tf.train.match_filenames_once(tmp + "/*.csv"), num_epochs=3, seed=1)
    return sorted(drained(tf, tf.WholeFileReader().read(names).value))


def case_many_threads_lose_nothing(tf, tmp):
    numbers = tf.train.range_input_producer(50, num_epochs=2)
    shuffled = tf.train.shuffle_batch([numbers.dequeue()], 7, 9, 5, num_threads=3, allow_smaller_final_batch=True)
    joined = tf.train.batch_join([[shuffled], [shuffled]], 10, enqueue_many=True)
    return sorted(np.concatenate(drained(tf, joined)).tolist())


def case_filtered_and_padded_batches(tf, tmp):
    number = tf.train.range_input_producer(8, num_epochs=1, shuffle=False).dequeue()
    return drained(tf, tf.train.maybe_batch([tf.range(number)], number % 3 > 0, 2, dynamic_pad=True))


def case_sparse_batches(tf, tmp):
    number = tf.cast(tf.train.range_input_producer(6, num_epochs=1, shuffle=False).dequeue(), tf.int64)
    words = tf.SparseTensor(tf.range(number % 3)[:, None], tf.as_string(tf.range(number % 3)), [number + 1])
    return drained(tf, tf.train.batch(tf.train.batch([words, number], 3), 2, enqueue_many=True))


def case_meta_graph_keeps_its_runners(tf, tmp):
    tf.train.batch([tf.train.range_input_producer(5, num_epochs=1, seed=4).dequeue()], 2)
    meta_graph = tf.train.export_meta_graph()
    tf.reset_default_graph()
    tf.train.import_meta_graph(meta_graph, import_scope="copy")
    return list(meta_graph.collection_def["queue_runners"].bytes_list.value), drained(tf, "copy/batch:0")


def in_turn(tf, prepare, fetches, runs=3):
    """The fetches of some runs, none of which may wait for long."""
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=5000)) as sess:
        sess.run([tf.global_variables_initializer(), prepare])
        return [sess.run(fetches) for _ in range(runs)]


def case_full_queues_as_delay_lines(tf, tmp):
    """As in WaveNet's fast generation, each layer takes an old value and leaves a new one."""
    value, fills, pushes = 2 * tf.Variable(0.0).assign_add(1.0), [], []
    for delay in (1, 2, 4):
        line = tf.FIFOQueue(delay, tf.float32, shapes=())
        fills.append(line.enqueue_many(tf.zeros([delay])))
        pushes.append(line.enqueue([value]))
        value = value + line.dequeue()
    return in_turn(tf, fills, [value, pushes], runs=6)


def case_full_queue_that_is_chosen_as_the_graph_runs(tf, tmp):
    lines = [tf.FIFOQueue(1, tf.int32, shapes=()) for _ in range(2)]
    chosen = tf.QueueBase.from_list(tf.placeholder_with_default(1, []), lines)
    with tf.control_dependencies([chosen.enqueue(7)]):
        pushed = tf.constant("pushed")
    return in_turn(tf, lines[1].enqueue(5), [pushed, lines[1].dequeue()])


def case_dequeue_of_what_the_same_run_writes_and_enqueues(tf, tmp):
    queue = tf.FIFOQueue(1, tf.int32, shapes=())
    return in_turn(tf, [], [queue.dequeue(), queue.enqueue(tf.Variable(0).assign_add(2))])


def case_chain_of_queues_built_from_its_end(tf, tmp):
    first, second, third = [tf.FIFOQueue(1, tf.int32, shapes=()) for _ in range(3)]
    fetches = [third.dequeue(), third.enqueue(second.dequeue() * 2), second.enqueue(first.dequeue() + 1)]
    return in_turn(tf, [], [*fetches, first.enqueue(3)])


def case_more_than_fits_passes_through_a_queue_in_one_run(tf, tmp):
    queue = tf.FIFOQueue(2, tf.int32, shapes=())

    def produce(i):
        with tf.control_dependencies([queue.enqueue(i)]):
            return i + 1

    consumer = tf.while_loop(lambda i, _: i < 9, lambda i, n: (i + 1, n * 2 + queue.dequeue()), [0, 0], None, 1)
    producer = tf.while_loop(lambda i: i < 9, produce, [0], parallel_iterations=1)
    batches = [queue.dequeue_many(5), queue.enqueue_many(tf.range(5))]
    return in_turn(tf, [], [consumer, producer]), in_turn(tf, [], batches)


def case_run_that_leaves_a_queue_too_full_times_out_and_adds_no_more(tf, tmp):
    queue = tf.FIFOQueue(1, tf.int32, shapes=())
    fetches, quick = [queue.enqueue_many([[1, 2, 3]]), queue.dequeue()], tf.RunOptions(timeout_in_ms=200)
    with tf.Session() as sess:
        try:
            sess.run(fetches, options=quick)
        except tf.errors.DeadlineExceededError:
            return sess.run(queue.dequeue()), sess.run(queue.size())
