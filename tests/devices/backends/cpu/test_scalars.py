"""The functions of c/scalars.h, and the special functions that are built from them, against NumPy and `math`."""

import math

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.checks import tier

EDGES = [0, -0.0, 1, -1, np.inf, -np.inf, 88.72, 88.73, 709.78, 709.79, *(np.arange(1, 99) * np.pi / 2)]


def everywhere(dtype, count):
    """Evenly spread bits, and the numbers at which functions overflow or are nearly zero."""
    unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}")
    bits = np.arange(count, dtype=unsigned) * unsigned.type(np.iinfo(unsigned).max // count)
    return np.concatenate([bits.view(dtype), np.array(EDGES, dtype), np.linspace(-6, 6, count // 4, dtype=dtype)])


def computed(mode, function, values):
    x = tf.placeholder(values.dtype)
    with tier(mode), tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as sess:
        return sess.run(function(x), {x: values})


def assert_within(units, got, reference, values):
    tiny = np.finfo(got.dtype).tiny
    with np.errstate(all="ignore"):
        exact = reference(np.where(abs(values) < tiny, 0, values).astype(np.longdouble))
        rounded = exact.astype(got.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite])
        assert (abs(got - exact) / np.maximum(np.spacing(abs(rounded)), tiny))[finite].max() <= units


@pytest.mark.parametrize(
    ("dtype", "names"), [("float32", "exp expm1 log log1p tanh sin cos tan asinh"), ("float64", "exp log")]
)
def test_vector_math_is_within_its_stated_error(dtype, names):
    values = everywhere(dtype, 100_003)
    results = computed("always", lambda x: {name: getattr(tf, name)(x) for name in names.split()}, values)
    for name, got in results.items():
        assert_within(3, got, getattr(np, name), values)


@pytest.mark.parametrize("mode", ["off", "always"])
def test_the_error_functions(mode):
    values = everywhere("float32", 100_003)
    erf, erfc = computed(mode, lambda x: [tf.erf(x), tf.erfc(x)], values)
    assert_within(5, erf, np.vectorize(math.erf), values)
    assert_within(1, erfc, np.vectorize(math.erfc), values)
    assert np.nanmax(abs(erf)) == erf[values == np.inf][0] == 1


def test_the_complementary_error_function_in_float64():
    values = np.arange(-6 * 64, 26 * 64) / 64  # whose squares are exact
    assert_within(16, computed("off", tf.erfc, values), np.vectorize(math.erfc), values)
    assert computed("off", tf.erfc, np.array([-np.inf, 0, 1e200, np.inf])).tolist() == [2, 1, 0, 0]


def test_the_tangent_of_a_denormal_is_itself():
    values = np.full(37, -3e-39, np.float32)
    assert computed("always", tf.tan, values).tobytes() == values.tobytes()


def test_log_gamma_and_its_slope():
    values = np.concatenate([np.arange(-40, 40, 0.13) + 0.001, np.logspace(-300, 300, 99)])
    log_gamma, digamma = computed("off", lambda x: [tf.lgamma(x), tf.digamma(x)], values)
    exact = np.vectorize(math.lgamma)
    np.testing.assert_allclose(log_gamma, exact(values), rtol=1e-13, atol=1e-13)
    step = 1e-7 * abs(values)
    np.testing.assert_allclose(digamma, (exact(values + step) - exact(values - step)) / (2 * step), 1e-4, 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cast_to_an_integer_and_back_gives_no_negative_zero(dtype):
    def there_and_back(x):
        return [tf.cast(tf.cast(x, integer), dtype) for integer in (tf.int32, tf.int64)]

    assert not np.signbit(computed("always", there_and_back, np.full(37, -0.25, dtype))).any()
