"""CuPy's own kernels, built by g++, against NumPy."""

import math

import numpy as np
import pytest

pytestmark = pytest.mark.host_cuda

X = np.random.default_rng(0).uniform(0.1, 0.9, (6, 70)).astype(np.float32)


def add_at(xp, x):
    total = xp.zeros(3, x.dtype)
    xp.add.at(total, xp.asarray([0, 2, 0, 0, 2, 1]), x[:, 0])
    return total


def assign(xp, x):
    result = x.copy()
    result[xp.asarray([4, 1])] = x[:2]
    return result


def integers(x, dtype):
    return (x * 100 - 50).astype(dtype)


def complexes(x):
    return x + 1j * x[::-1]


CASES = {
    "ufuncs": lambda xp, x: xp.tanh(x) * xp.exp(x[0]) + x**x,
    "maximum keeps NaN": lambda xp, x: xp.maximum(x, np.nan),
    "where": lambda xp, x: xp.where(x > 0.5, x, -x),
    "sum of rows": lambda xp, x: x.sum(1),
    "max of columns": lambda xp, x: x.max(0),
    "argmax": lambda xp, x: x.argmax(1),
    "scan": lambda xp, x: xp.tile(x, 5).cumsum(),
    "scan of an axis": lambda xp, x: x.cumsum(1),
    "mask": lambda xp, x: x[x > 0.5],
    "nonzero": lambda xp, x: xp.stack(xp.nonzero(x > 0.5)),
    "take": lambda xp, x: x.take(xp.asarray([5, 0, 5]), axis=1),
    "assign": assign,
    "add.at": add_at,
    "add.at in float16": lambda xp, x: add_at(xp, x.astype(np.float16)),
    "concatenate many": lambda xp, x: xp.concatenate([x] * 10),
    "float16": lambda xp, x: xp.sqrt(x.astype(np.float16)).max(1),
    "complex": lambda xp, x: xp.exp(complexes(x)).sum(0),
    "64-bit integers": lambda xp, x: (integers(x, np.int64) << 40) // 7 % 1000003,
    "integer matmul": lambda xp, x: integers(x, np.int32) @ integers(x, np.int32).T,
    "batched integer matmul": lambda xp, x: integers(x, np.int64).reshape(2, 3, 70) @ integers(x, np.int64).T,
    "sort": lambda xp, x: xp.sort(x, axis=0),
    "argsort is stable": lambda xp, x: xp.argsort(integers(x, np.int32), kind="stable"),
    "lexsort": lambda xp, x: xp.lexsort(integers(x, np.int32)),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_numpy(cp, name):
    expected, actual = CASES[name](np, X), CASES[name](cp, cp.asarray(X)).get()
    if expected.dtype.kind == "i":
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        np.testing.assert_allclose(actual, expected, rtol=1e-3 if actual.dtype == np.float16 else 1e-5, strict=True)


def test_special_functions(cp):
    from cupyx.scipy import special

    x = X[0].astype(np.float64)
    np.testing.assert_allclose(special.erf(cp.asarray(x)).get(), [math.erf(value) for value in x])
    np.testing.assert_allclose(special.gammaln(cp.asarray(x)).get(), [math.lgamma(value) for value in x])
    np.testing.assert_allclose(special.erfinv(special.erf(cp.asarray(x))).get(), x)
