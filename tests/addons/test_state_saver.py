"""Segments of sequences that hand on their states. The expected values are what TensorFlow 1.15.5 gives."""

import numpy as np
import pytest

import gpugraph as tf

training = tf.contrib.training


class Fed:
    """A saver of batches of two segments of two steps, whose state sums the steps."""

    def __init__(self, **options):
        self.inputs = tf.placeholder(tf.int32, []), tf.placeholder(tf.string, []), tf.placeholder(tf.float32, [None, 1])
        length, key, steps = self.inputs
        self.saver = training.SequenceQueueingStateSaver(
            2, 2, length, key, {"x": steps}, {"c": 10 * length}, {"h": [0.5]}, **options
        )
        self.batch = batch = self.saver.next_batch
        self.save = batch.save_state("h", batch.state("h") + tf.reduce_sum(batch.sequences["x"], 1))
        self.session = tf.Session()

    def insert(self, key, length, rows, **options):
        feeds = dict(zip(self.inputs, (length, key, np.arange(rows)[:, None]), strict=True))
        self.session.run(self.saver.prefetch_op, feeds, **options)

    def take(self, *fetches):
        return [each.tolist() for each in self.session.run([fetches, self.save])[0]]


def test_each_segment_starts_from_the_state_of_the_one_before():
    fed = Fed(allow_small_batch=True)
    for sequence in ("a", 3, 6), ("b", 1, 2), ("c", 4, 4):
        fed.insert(*sequence)
    fed.session.run(fed.saver.close())
    batch = fed.batch
    fetches = batch.key, batch.next_key, batch.length, batch.context["c"], batch.state("h")[:, 0]
    assert [fed.take(*fetches) for _ in range(3)] == [
        [[b"00000_of_00003:a", b"00000_of_00001:b"], [b"00001_of_00003:a", b"STOP:b"], [2, 1], [30, 10], [0.5, 0.5]],
        [
            [b"00001_of_00003:a", b"00000_of_00002:c"],
            [b"00002_of_00003:a", b"00001_of_00002:c"],
            [1, 2],
            [30, 40],
            [1.5, 0.5],
        ],
        [[b"00002_of_00003:a", b"00001_of_00002:c"], [b"STOP:a", b"STOP:c"], [0, 2], [30, 40], [6.5, 1.5]],
    ]
    with pytest.raises(tf.errors.OutOfRangeError):
        fed.take(batch.key)


@pytest.mark.parametrize(("length", "rows"), [(3, 3), (5, 4), (0, 0)])
def test_a_sequence_that_does_not_fit_is_refused(length, rows):
    with pytest.raises(tf.errors.InvalidArgumentError):
        Fed().insert("a", length, rows)


def test_a_full_saver_has_room_again_once_a_sequence_ends():
    fed = Fed(capacity=2)
    fed.insert("a", 4, 4)
    fed.insert("b", 2, 2)
    with pytest.raises(tf.errors.DeadlineExceededError):
        fed.insert("c", 2, 2, options=tf.RunOptions(timeout_in_ms=20))
    fed.take(fed.batch.key)
    fed.insert("c", 2, 2)
    assert fed.take(fed.batch.key) == [[b"00001_of_00002:a", b"00000_of_00001:c"]]


def test_runners_pad_and_cut_dense_and_sparse_sequences():
    batch = training.batch_sequences_with_states(
        tf.train.limit_epochs(tf.constant("k"), 1),
        {"dense": tf.constant([1, 2, 3]), "sparse": tf.SparseTensor([[0, 1], [2, 0]], [5, 6], [3, 2])},
        {"sparse": tf.SparseTensor([[1]], [7], [3])},
        None,
        {"h": 0.0},
        num_unroll=2,
        batch_size=1,
        num_threads=1,
        make_keys_unique=True,
        make_keys_unique_seed=3,
    )
    sparse = map(tf.sparse.to_dense, (batch.sequences["sparse"], batch.context["sparse"]))
    fetches = [batch.key, batch.length, batch.state("h"), batch.sequences["dense"], *sparse]
    save = batch.save_state("h", batch.state("h") + 1)
    seen = []
    with tf.train.SingularMonitoredSession() as session:
        while not session.should_stop():
            seen.append(
                [each[0].tolist() if each.dtype != object else each[0] for each in session.run([fetches, save])[0]]
            )
    assert seen == [
        [b"00000_of_00002:k34849767", 2, 0, [1, 2], [[0, 5], [0, 0]], [0, 7, 0]],
        [b"00001_of_00002:k34849767", 1, 1, [3, 0], [[6, 0], [0, 0]], [0, 7, 0]],
    ]
