"""A parallel map gives the bits that one thread gives, whenever the JIT takes over."""

import threading

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.jit.hotness import Hotness
from gpugraph.formats import images
from tests.inputs.datasets.support import elements_of

pytest.importorskip("PIL")
Dataset = tf.data.Dataset


def files():
    random = np.random.RandomState(0)
    contents = [images.encode(random.randint(256, size=(8, 9 + n, 3), dtype=np.uint8), "PNG") for n in range(12)]
    contents[4] = b"damaged"
    return Dataset.from_tensor_slices(contents)


def augmented(contents):
    early = tf.random_uniform([], seed=1)
    image = tf.image.decode_png(contents, 3)
    noise = tf.random_uniform(tf.shape(image), seed=2)  # each element takes another length of the stream
    seldom = tf.cond(early < 0.4, lambda: tf.random_uniform([], seed=3), lambda: 0.0)
    return tf.cast(image, tf.float32) + noise + seldom


def results(dataset):
    return [np.array(each).tobytes() for each in elements_of(dataset.apply(tf.data.experimental.ignore_errors()))]


@pytest.mark.parametrize(
    "then",
    [
        lambda data: data.repeat(2),
        lambda data: data.take(3).repeat(4),
        lambda data: Dataset.zip((data, data)).map(tf.subtract),
    ],
    ids=["epochs", "abandoned passes", "passes at once"],
)
def test_seeded_ops_draw_in_the_order_of_the_elements(then):
    alone, shared = (results(then(files().map(augmented, calls))) for calls in (1, 5))
    assert len(set(alone)) > 3
    assert shared == alone


def test_a_seeded_function_decodes_on_several_threads(monkeypatch):
    decode, seen = images.decode_still, set()
    monkeypatch.setattr(images, "decode_still", lambda *given: seen.add(threading.current_thread()) or decode(*given))
    assert len(results(files().map(augmented, 3))) == 11
    assert len(seen) == 3


def standardized(image):
    return tf.tanh(tf.image.per_image_standardization(tf.image.adjust_saturation(image, 1.3))) * 0.7 + 0.1


def summed_across(image):
    return tf.reduce_sum(tf.transpose(image, [2, 1, 0]), 2)  # NumPy adds in the order of memory


@pytest.mark.parametrize("last", [standardized, summed_across])
def test_the_moment_of_compiling_changes_no_bit(last, monkeypatch):
    def function(contents):
        return last(tf.image.resize_bilinear([tf.image.decode_png(contents, 3)], [30, 30])[0] / 255)

    outcomes = []
    for is_hot in (False, True):
        monkeypatch.setattr(Hotness, "is_hot", lambda self, history, is_hot=is_hot: is_hot)
        outcomes.append(results(files().take(2).map(function, 2)))
    assert outcomes[0] == outcomes[1]
