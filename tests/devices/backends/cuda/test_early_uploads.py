"""A pipeline's next batch is uploaded during the step, and the iterator is none the wiser."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.support import lookahead
from tests.host_cuda import installed
from tests.host_cuda.memory import view

pytestmark = [pytest.mark.host_cuda, pytest.mark.usefixtures("no_open_sessions")]

SIZE = lookahead.MIN_BYTES // 4


def batches(sizes):
    """A batch of each size, full of its own number."""
    numbers = tf.data.Dataset.from_tensor_slices((np.arange(len(sizes), dtype=np.float32), np.int32(sizes)))
    return numbers.map(lambda number, size: tf.fill([size], number))


class Reader:
    """A step that finds a batch's number on the GPU, and lasts until the pipeline has its next batch."""

    def __init__(self, dataset, monkeypatch):
        from gpugraph.devices.backends.cuda import early_uploads

        self.iterator = dataset.make_initializable_iterator()
        self.batch = self.iterator.get_next()
        with tf.device("/gpu:0"):
            self.mean = tf.reduce_max(self.batch) / 2 + tf.reduce_min(self.batch) / 2
        self.early = []  # whether each upload had been made during the step before
        deliver = early_uploads.EarlyUploads.deliver

        def watched(uploads, address, array):
            is_early = deliver(uploads, address, array)
            if source := lookahead.source_of(array):
                self.early.append(is_early)
                while source.works_ahead and source.peek() is None:  # a simulated step takes no time
                    threading.Event().wait(0.001)
            return is_early

        monkeypatch.setattr(early_uploads.EarlyUploads, "deliver", watched)

    def read(self, sess, count):
        return [sess.run(self.mean) for _ in range(count)]


@pytest.mark.gpu
def test_each_batch_is_uploaded_once_and_early_until_the_end(each_tier, monkeypatch):
    reader = Reader(batches([SIZE] * 5).prefetch(1), monkeypatch)
    with tf.Session() as sess:
        sess.run(reader.iterator.initializer)
        assert reader.read(sess, 2) == [0, 1]
        if installed():
            with installed().count() as counts:
                assert reader.read(sess, 1) == [2]
            assert (counts.uploads, counts.uploaded_bytes, counts.synchronizations) == (1, 4 * SIZE, 1)
        else:
            assert reader.read(sess, 1) == [2]
        assert reader.read(sess, 2) == [3, 4]
        with pytest.raises(tf.errors.OutOfRangeError):
            sess.run(reader.mean)
    assert reader.early == [False, True, True, True, True]


@pytest.mark.gpu
def test_initializing_saving_and_fetching_see_the_same_elements(each_tier, monkeypatch, tmp_path):
    reader = Reader(batches([SIZE] * 9).prefetch(2), monkeypatch)
    saver = tf.train.Saver([tf.data.experimental.make_saveable_from_iterator(reader.iterator)])
    with tf.Session() as sess:
        sess.run(reader.iterator.initializer)
        assert reader.read(sess, 3) == [0, 1, 2]
        path = saver.save(sess, str(tmp_path / "input"))
        sess.run(reader.iterator.initializer)
        assert reader.read(sess, 2) == [0, 1]
        saver.restore(sess, path)
        assert reader.read(sess, 2) == [3, 4]
        fetched = sess.run(reader.batch)
        assert fetched[0] == 5
        fetched += 10
        assert sess.run(reader.mean, {reader.batch: fetched}) == 15
        assert reader.read(sess, 2) == [6, 7]
    assert reader.early == [False, True, True, False, True, False, True, False, True]


@pytest.mark.gpu
def test_batches_may_change_size_and_fail(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    reader = Reader(batches([SIZE, 2 * SIZE, SIZE, -1, 2 * SIZE, 5, SIZE]).prefetch(1), monkeypatch)
    with tf.Session() as sess:
        sess.run(reader.iterator.initializer)
        assert reader.read(sess, 3) == [0, 1, 2]
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(reader.mean)
        assert reader.read(sess, 3) == [4, 5, 6]
    assert reader.early == [False, False, True, False, False]


def test_without_prefetch_the_pipeline_is_not_run_early(monkeypatch):
    made = []

    def generate():
        for number in range(5):
            made.append(number)
            yield np.full(SIZE, number, np.float32)

    reader = Reader(tf.data.Dataset.from_generator(generate, tf.float32), monkeypatch)
    with tf.Session() as sess:
        sess.run(reader.iterator.initializer)
        assert reader.read(sess, 3) == made == [0, 1, 2]
    assert not any(reader.early)


@pytest.mark.parametrize(("cap", "is_early"), [(8 << 20, True), (3 << 20, False)])
def test_the_buffer_is_within_the_cap_and_gives_way(cap, is_early, simulator, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    reader = Reader(batches([SIZE] * 5).prefetch(1), monkeypatch)
    options = {"per_process_gpu_memory_fraction": cap / simulator.cards[0].memory}
    with tf.Session(config=tf.ConfigProto(gpu_options=options)) as sess:
        sess.run(reader.iterator.initializer)
        assert reader.read(sess, 2) == [0, 1]
        gpu = sess._runtime.accelerators[0].gpu
        with gpu.entered():
            gpu.pool.allocate(cap - 2 * SIZE)
        assert reader.read(sess, 3) == [2, 3, 4]
    assert reader.early == [False, is_early, False, is_early, is_early]


class Numbers:
    """A source whose next array is always at hand."""

    works_ahead = True

    def __init__(self):
        self.arrays = [np.full(SIZE, number, np.float32) for number in range(4)]

    def peek(self):
        return self.arrays[0]

    def take(self):
        lookahead.announce(self.arrays[0], self)
        return self.arrays.pop(0)


def test_an_upload_waits_for_its_buffer_but_not_for_the_step(cp):
    """The simulator runs only the work that is waited for, so each missing wait and each needless one shows."""
    with tf.Session() as sess:
        backend = sess._runtime.accelerators[0]
        gpu, transfers, source = backend.gpu, backend.transfers, Numbers()
        with gpu.entered():
            steps = [SimpleNamespace(batch=cp.zeros(SIZE, np.float32), done=cp.zeros(1, np.int32)) for _ in range(3)]
            gpu.stream.synchronize()
            for number, step in enumerate(steps):
                transfers.write(step.batch.data.ptr, source.take())
                step.done += 1
                if number == 1:  # the step outruns its upload
                    gpu.stream.synchronize()
                transfers.early_uploads.send()
                if number == 2:  # the next upload outruns the step
                    gpu.upload_stream.synchronize()
                    assert not view(step.done.data.ptr, np.int32, (1,))[0]
            assert [set(step.batch.get()) for step in steps] == [{0}, {1}, {2}]
