from itertools import product

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import arrays
from gpugraph.devices.kernels.array import shapes, sorting
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.host import arrays as numpy_arrays
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.math import reductions, segments
from gpugraph.devices.kernels.random import sampling
from gpugraph.devices.kernels.recurrent import beams
from gpugraph.devices.kernels.sparse import edit_distance
from gpugraph.devices.support import denormals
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


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_inverse_permutations(dtype, random):
    order = random.permutation(2000).astype(dtype)
    assert_alike(shapes.inverse_permutation, order)
    for wrong in (-1, 2000, order[0]):
        order[-1] = wrong
        assert TWINS["inverse_permutation"](order) is NotImplemented


def test_beams(random):
    ids = random.randint(12, size=(9, 5, 4), dtype=np.int32)
    parents = random.randint(4, size=ids.shape, dtype=np.int32)
    parents[0] = parents[3:, 2] = 99  # these are never followed
    inputs = HOST_XP, ids, parents, np.array([-1, 0, 3, 9, 20], np.int32), np.array(1, np.int32)
    assert_alike(beams.traced_beams, *inputs)
    parents[1, 2] = 4
    assert TWINS["traced_beams"](*inputs) is NotImplemented


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_scans(dtype, random):
    x = with_specials(random, random.randn(9, 11, 13).astype(dtype))
    x[0, 0, 0] = np.finfo(dtype).smallest_subnormal
    for axis, *modes in product(range(3), *[(False, True)] * 3):
        denormals.flushed(assert_alike, reductions.scanned, HOST_XP, x, axis, *modes)
    assert denormals.flushed(reductions.scanned, HOST_XP, x, 0, True, False, False)[0, 0, 0] == 0


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", ["Max", "Min"])
def test_extremes_of_sorted_segments(dtype, kind, random):
    ids = np.sort(random.randint(40, size=80))
    for row in ((), (3, 7)):
        data = with_specials(random, random.randn(80, *row).astype(dtype)) + 0
        data[random.rand(80) < 0.3] = np.nan
        assert_alike(segments.sorted_extremes, HOST_XP, kind, data, ids, 41)
        assert TWINS["sorted_extremes"](HOST_XP, kind, np.full_like(data, -0.0), ids, 41) is NotImplemented
