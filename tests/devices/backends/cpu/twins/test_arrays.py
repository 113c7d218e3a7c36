import numpy as np
import pytest

from gpugraph.devices.backends.cpu import arrays
from gpugraph.devices.kernels.array import sorting
from gpugraph.devices.kernels.host import arrays as numpy_arrays
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.random import sampling
from gpugraph.devices.kernels.sparse import edit_distance
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials


@pytest.mark.parametrize("count", [1, 1000])
def test_shuffles(count, random):
    assert_alike(sampling.shuffled_order, random.randint(2**32, size=count, dtype=np.uint32))


def test_edit_distances(random):
    edges = [np.concatenate([[0], random.randint(9, size=40).cumsum()]) for _ in range(2)]
    first, second = (random.randint(3, size=each[-1], dtype=np.int32) for each in edges)
    assert_alike(edit_distance.edit_distances, first, edges[0], second, edges[1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("ufunc", [np.maximum, np.minimum, np.multiply])
def test_combined_rows(dtype, ufunc, random):
    rows = random.randint(9, size=50)
    for row in ((), (3, 7)):
        updates = np.maximum(random.randn(50, *row), 0).astype(dtype)
        found, expected = np.full((2, 10, *row), 0.5, dtype)
        assert TWINS["combine_rows"](ufunc, found, rows, updates) is None
        ufunc.at(expected, rows, updates)
        assert found.tobytes() == expected.tobytes()
        assert TWINS["combine_rows"](ufunc, found, rows - 1, updates) is NotImplemented
        assert ufunc is np.multiply or TWINS["combine_rows"](ufunc, found, rows, -updates) is NotImplemented


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("k", [2, 9])
def test_the_top_columns_with_ties(dtype, k, random):
    matrix = np.fmax(with_specials(random, random.randint(-20, 1, (40, 9 * k)).astype(dtype)), -np.inf)
    matrix[0] = -np.inf
    assert_alike(sorting.top_columns, matrix, k)


def test_the_interpreters_random_words(random):
    blocks = random.randint(2**64, size=(33, 3), dtype=np.uint64)
    seeds = blocks[:2, 0]
    np.testing.assert_equal(arrays.philox(blocks.T, seeds), numpy_arrays.philox(blocks.T, seeds))
    np.testing.assert_equal(arrays.philox_range(seeds[1:], 99, seeds), numpy_arrays.philox_range(seeds[1:], 99, seeds))
    assert arrays.RANDOM_CODE.loaded
