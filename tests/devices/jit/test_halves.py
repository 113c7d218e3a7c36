"""float16 and bfloat16 in compiled steps, on the CPU and on a GPU."""

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.checks import tier
from tests.op_table.interpreted import must_compile

ON_GPU = [pytest.mark.host_cuda, pytest.mark.gpu]
devices = pytest.mark.parametrize("device", ["/cpu:0", pytest.param("/gpu:0", marks=ON_GPU)])
halves = pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16], ids=["float16", "bfloat16"])
RANDOM = np.random.default_rng(0)


def computed(function, *arrays, device, mode="always"):
    with tier(mode), tf.Graph().as_default(), tf.device(device):
        inputs = [tf.placeholder(array.dtype, array.shape) for array in arrays]
        fetches = function(*inputs)
        feeds = dict(zip(inputs, arrays, strict=True))
        with tf.Session(config=tf.ConfigProto(gpu_options={"allow_growth": True})) as sess:
            if mode == "off":
                return sess.run(fetches, feeds)
            with must_compile():
                return sess.run(fetches, feeds)


def assert_same_bits(actual, expected):
    """Any NaN will do for another."""
    assert actual.dtype == expected.dtype
    is_nan = expected != expected
    np.testing.assert_equal(actual != actual, is_nan)
    bits = f"u{expected.itemsize}"
    np.testing.assert_equal(actual[~is_nan].view(bits), expected[~is_nan].view(bits))


@devices
@halves
@np.errstate(all="ignore")
def test_casts_are_numpys_for_every_value_and_every_tie(dtype, device):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype.as_numpy_dtype)
    exact = every.astype(np.float32)
    ties = ((exact[:-1].astype(np.float64) + exact[1:]) / 2).astype(np.float32)
    ties = np.append(ties, np.float32([65520, 1e9, 3.4e38]))
    floats = np.concatenate([exact, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    wide, narrow = computed(lambda x, y: [tf.cast(x, tf.float32), tf.cast(y, dtype)], every, floats, device=device)
    assert_same_bits(wide, exact)
    assert_same_bits(narrow, floats.astype(every.dtype))


@devices
@halves
def test_each_op_rounds_as_in_the_interpreter_and_sums_are_float32(dtype, device):
    def build(x):
        y = tf.where(x > 0.5, x * x + 1, -x / 3)
        moved = tf.concat([tf.pad(tf.transpose(y)[::-2], [[0, 1], [0, 0]]), tf.tile(tf.transpose(x), [2, 1])], 0)
        counts = tf.reduce_sum(tf.cast(tf.equal(x, x), dtype), 0)
        return [moved, tf.reduce_max(y, 1), tf.cast(tf.cast(y * 9, tf.int32) + 1, dtype), counts]

    x = RANDOM.normal(size=(4096, 3)).astype(dtype.as_numpy_dtype)
    compiled = computed(build, x, device=device)
    for actual, expected in zip(compiled, computed(build, x, device="/cpu:0", mode="off"), strict=True):
        assert_same_bits(actual, expected)
    assert compiled[-1].tolist() == [4096] * 3


def _products(a, a_t, b, b_t):
    plain = [tf.matmul(x, y, x is a_t, y is b_t) for x in (a, a_t) for y in (b, b_t)]
    return [*plain, a[0] @ b, a @ b[0], a[:, None] @ b, a[0, ::2] @ b[1, :, :1]]


def _operands(dtype):
    a, b = (RANDOM.integers(3, size=shape).astype(dtype.as_numpy_dtype) for shape in ((2, 3, 3000), (2, 3000, 4)))
    return a, a.mT.copy(), b, b.mT.copy()


@devices
@halves
@pytest.mark.parametrize("mode", ["off", "always"])
def test_products_are_summed_in_float32_and_rounded_once(dtype, device, mode):
    operands = _operands(dtype)
    a, _, b, _ = (each.astype(np.float32) for each in operands)
    exact = [*[a @ b] * 4, a[0] @ b, a @ b[0], a[:, None] @ b, a[0, ::2] @ b[1, :, :1]]
    for actual, expected in zip(computed(_products, *operands, device=device, mode=mode), exact, strict=True):
        assert_same_bits(actual, expected.astype(dtype.as_numpy_dtype))


@pytest.mark.parametrize(
    "device", [pytest.param("/cpu:0", marks=pytest.mark.slow), pytest.param("/gpu:0", marks=ON_GPU)]
)
@halves
@pytest.mark.parametrize("channels", [2, 8])  # few take another way to the input's gradient
def test_convolutions_and_pooling_of_whole_numbers_are_exact(dtype, device, channels):
    def build(x, filters):
        features = tf.nn.conv2d(x, filters, [1, 2, 2, 1], "SAME")
        y = tf.nn.max_pool(features, [1, 6, 6, 1], [1, 3, 3, 1], "SAME")
        return [y, *tf.gradients(y, [x, filters])]

    arrays = [RANDOM.integers(-1, 2, shape).astype("float32") for shape in ((2, 12, 12, channels), (3, 3, channels, 2))]
    narrow = computed(build, *(each.astype(dtype.as_numpy_dtype) for each in arrays), device=device)
    np.testing.assert_equal(
        [each.astype("float32") for each in narrow], computed(build, *arrays, device="/cpu:0", mode="off")
    )


@pytest.mark.host_cuda
@halves
@pytest.mark.parametrize("mode", ["off", "always"])
def test_cublas_reads_two_bytes_an_element(simulator, dtype, mode):
    a, _, b, _ = _operands(dtype)
    computed(tf.abs, a, device="/gpu:0")  # gets the first-use check out of the way
    with simulator.count() as counts:
        product = computed(tf.matmul, a, b, device="/gpu:0", mode=mode)
    assert counts.compute_types == ["CUBLAS_COMPUTE_32F"]
    assert counts.gemm_bytes == 2 * (a.size + b.size + product.size)
