import pytest

import gpugraph as tf
from gpugraph.session import config

experimental = tf.config.experimental


@pytest.fixture(autouse=True)
def _restored():
    yield
    config.process_settings.clear()


def test_settings_hold_for_sessions_without_a_config():
    with tf.device("/gpu:7"):
        total = tf.constant(1) + 1
    tf.config.set_soft_device_placement(True)
    assert tf.config.get_soft_device_placement()
    assert tf.Session().run(total) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="GPU:7"):
        tf.Session(config=tf.ConfigProto()).run(total)


def test_the_cpu_has_no_memory_growth():
    (cpu,) = experimental.list_physical_devices("CPU")
    with pytest.raises(ValueError, match="not one of this machine's GPUs"):
        experimental.set_memory_growth(cpu, True)


@pytest.mark.host_cuda
@pytest.mark.gpu
def test_gpus_can_be_hidden():
    first = experimental.list_physical_devices("GPU")[0]
    experimental.set_memory_growth(first, True)
    for visible in ([first], []):
        experimental.set_visible_devices(visible, "GPU")
        assert experimental.get_visible_devices("GPU") == visible
        with tf.Session() as sess:
            names = [each.name for each in sess.list_devices()]
        assert names == [each.name for each in experimental.list_logical_devices()]
        assert len(names) == 1 + len(visible)
