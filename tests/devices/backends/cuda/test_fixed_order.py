"""Sums and scatters give the same bits whatever the order in which a GPU runs its threads."""

import numpy as np
import pytest

import gpugraph as tf
from tests.host_cuda import installed

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


@pytest.fixture(params=["off", "auto", "always"])
def each_mode(request, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", request.param)


def twice(fetches, feeds):
    """The results of two Sessions. The simulator runs its threads in both orders; a real GPU picks its own."""

    def run():
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            return sess.run(fetches, feeds)

    if not (simulator := installed()):
        return [run(), run()]
    results = []
    for is_adverse in (False, True):
        with simulator.adversely(is_adverse):
            results.append(run())
    return results


def fed(*arrays):
    feeds = {tf.placeholder(array.dtype, array.shape): array for array in arrays}
    return *feeds, feeds


def check_scatters(rows, length, width, dtype):
    random = np.random.default_rng(0)
    table, updates = (random.normal(0, 9, (size, *width, 2)) @ [1, 1j] for size in (length, rows.size))
    table, updates = (
        each.astype(dtype) if "complex" in dtype else each.real.astype(dtype) for each in (table, updates)
    )
    added, replaced = table.copy(), table.copy()
    np.add.at(added, rows, updates)
    replaced[rows] = updates
    *inputs, feeds = fed(table, rows[:, None], updates)
    for results in twice([tf.tensor_scatter_add(*inputs), tf.tensor_scatter_update(*inputs)], feeds):
        np.testing.assert_equal(results, [added, replaced])


@pytest.mark.parametrize(
    ("picks", "length", "width"),
    [
        (1, 1, ()),
        (33, 1, (3,)),
        (256, 9, ()),
        (257, 999, (2, 5)),
        (1025, 25, (8,)),
        (5000, 2, (19,)),
        (70_001, 900, ()),
    ],
)
def test_scatters_keep_numpys_order(each_mode, picks, length, width):
    check_scatters(np.random.default_rng(1).integers(length, size=picks), length, width, "float32")


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "int16", "int32", "int64", "complex64", "complex128"])
def test_scatters_of_each_dtype_with_a_padding_id(each_tier, dtype):
    rows = np.random.default_rng(1).integers(-200, 50, size=700).clip(0).astype("int32")
    check_scatters(rows, 50, (3,), dtype)


def test_rows_with_every_count_of_repeats(each_tier):
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(100), np.arange(100)))
    check_scatters(rows, 100, (2,), "float32")


def test_a_very_frequent_id_is_summed_in_pieces(each_tier):
    random = np.random.default_rng(1)
    rows = random.permutation(np.repeat(np.arange(5), [4096, 100, 13_000, 3, 4100]))
    counts = random.integers(9, size=(rows.size, 9)).astype("float32")  # whose sums are exact in any order
    ids, exact, rounded, feeds = fed(rows, counts, random.normal(size=rows.size).astype("float32"))
    first, second = twice([tf.unsorted_segment_sum(each, ids, 5) for each in (exact, rounded)], feeds)
    np.testing.assert_equal(first, second)
    np.testing.assert_equal(first[0], np.array([counts[rows == row].sum(0) for row in range(5)]))


@pytest.mark.parametrize("shape", [(1, 1), (64, 3), (65, 2), (4097, 1), (9000, 2)])
def test_cumulative_sums_over_several_levels(each_tier, shape):
    counts = np.random.default_rng(1).integers(9, size=shape)
    floats, ints, feeds = fed(counts.astype("float32"), counts)
    logits = tf.log(tf.one_hot([len(counts) - 1, 0], len(counts)) * (1 + floats[0, 0]))
    for *sums, drawn in twice([tf.cumsum(floats), tf.cumsum(ints), tf.multinomial(logits, 1)], feeds):
        np.testing.assert_equal(sums, [counts.cumsum(0)] * 2)
        assert drawn.tolist() == [[len(counts) - 1], [0]]


def test_the_last_of_repeated_indices_wins_a_stitch(each_mode):
    data = np.arange(3 * 700, dtype="float32").reshape(3, 700)
    indices, rows, feeds = fed(np.int32([0, 0, 1]), data)
    np.testing.assert_equal(twice(tf.dynamic_stitch([indices], [rows]), feeds), [data[1:]] * 2)


def test_ops_that_add_in_many_threads_repeat_bit_for_bit(each_mode):
    random = np.random.default_rng(2)
    arrays = random.normal(size=(2, 20, 20, 3)).astype("float32"), random.integers(5, size=2400, dtype="int32")
    images, ids, feeds = fed(*arrays)
    flat, table = tf.reshape(images, [-1]), tf.Variable(tf.ones([5]))
    boxes = np.float32([[0, 0, 0.1, 0.1]] * 3)
    spread = [
        tf.nn.max_pool(images, 9, 1, "SAME"),
        tf.nn.avg_pool(images, 9, 1, "SAME"),
        tf.image.resize_bilinear(images, [50, 50]),
        tf.image.resize_nearest_neighbor(images, [70, 70]),
        tf.image.crop_and_resize(images, boxes, [0, 0, 0], [9, 9]),
        tf.image.extract_image_patches(images, [1, 3, 3, 1], [1] * 4, [1] * 4, "SAME"),
    ]
    fetches = [
        *(tf.gradients(each, images, each)[0] for each in spread),
        tf.unsorted_segment_sum(flat, ids, 5),
        tf.unsorted_segment_prod(1 + flat[:50] / 9, ids[:50], 5),
        tf.bincount(ids, flat, dtype=tf.float32),
        tf.scatter_nd(ids[:, None], tf.cast(flat, tf.float16), [5]),
        tf.scatter_sub(table, ids, flat),
        tf.cumsum(flat),
        tf.reduce_sum(flat),
    ]
    first, second = twice(fetches, feeds)
    assert [each.name for each, a, b in zip(fetches, first, second, strict=True) if a.tobytes() != b.tobytes()] == []
