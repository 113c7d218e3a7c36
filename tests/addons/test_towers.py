import numpy as np
import pytest

import gpugraph as tf


def test_nccl_gives_each_tower_the_result_on_its_own_device():
    towers = []
    for index, value in enumerate(([1.0, 5.0], [3.0, 2.0])):
        with tf.device(f"/cpu:{index}"):
            towers.append(tf.constant(value))
    nccl = tf.contrib.nccl
    results = [reduce(towers) for reduce in (nccl.all_sum, nccl.all_prod, nccl.all_min, nccl.all_max)]
    assert [each.device for each in results[0]] == [each.device for each in towers]
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as sess:
        np.testing.assert_array_equal(sess.run(results), [[each] * 2 for each in ([4, 7], [3, 10], [1, 2], [3, 5])])
        np.testing.assert_array_equal(sess.run(tf.gradients(results[0], towers)), [[2, 2], [2, 2]])
    with pytest.raises(ValueError, match="needs a device"):
        nccl.all_sum([tf.constant(1.0)])


def test_memory_stats_on_the_cpu():
    stats = tf.contrib.memory_stats
    with tf.device("/cpu:0"), tf.Session() as sess:
        assert 10 << 20 < sess.run(stats.MaxBytesInUse()) < 1 << 40
        assert sess.run(stats.BytesLimit()) == sess.list_devices()[0].memory_limit_bytes
        with pytest.raises(tf.errors.UnimplementedError, match="does not count"):
            sess.run(stats.BytesInUse())


@pytest.mark.host_cuda
@pytest.mark.gpu
def test_memory_stats_on_a_gpu():
    stats = tf.contrib.memory_stats
    with tf.device("/gpu:0"), tf.Session(config=tf.ConfigProto(gpu_options={"allow_growth": True})) as sess:
        used = [stats.BytesInUse(), stats.MaxBytesInUse(), stats.BytesLimit()]
        before = sess.run(used[0])
        sess.run(tf.Variable(tf.zeros([1 << 18])).initializer)
        now, peak, limit = sess.run(used)
    assert before + (1 << 20) <= now <= peak <= limit
