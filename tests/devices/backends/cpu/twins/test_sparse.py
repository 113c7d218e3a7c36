import numpy as np
import pytest

from gpugraph.devices.kernels import ragged
from gpugraph.devices.kernels.array import gathering
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.sparse import arithmetic, positions, structure
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials

SHAPES = [(900,), (40, 30), (9, 11, 13)]


def indices_in(random, shape, share=0.6):
    return np.argwhere(random.rand(*shape) < share)


@pytest.mark.parametrize("shape", SHAPES)
def test_positions(shape, random):
    indices = random.randint(shape, size=(300, 2, len(shape)), dtype=np.int32)
    assert_alike(gathering.checked_positions, HOST_XP, indices, (*shape, 5))
    for wrong in (-1, shape[-1]):
        indices[-1, -1, -1] = wrong
        assert TWINS["checked_positions"](HOST_XP, indices, shape) is NotImplemented


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("start", "size"), [(2, 5), (0, 0), (-1, 1000)])
def test_boxes(shape, start, size, random):
    box = np.full(len(shape), start), np.full(len(shape), size)
    assert_alike(structure.rows_in_box, HOST_XP, indices_in(random, shape), *box)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("shares", [(0.6, 0.5), (0, 0.5), (0.5, 0)])
def test_merges(shape, shares, random, monkeypatch):
    a, b = (indices_in(random, shape, share) for share in shares)
    assert_alike(positions.united_rows, HOST_XP, a, b)
    monkeypatch.delitem(TWINS, "united_rows")  # which the sum's NumPy code calls
    for dtype in ("float32", "float64"):
        x, y = (with_specials(random, random.randint(-3, 3, len(each)).astype(dtype)) for each in (a, b))
        assert_alike(positions.values_at, HOST_XP, a, x, [b, a[::3]])
        for threshold in (0, 2):
            assert_alike(arithmetic.sparse_sum, HOST_XP, a, x, b, y, np.array(threshold, dtype))


def test_indices_that_repeat_or_are_out_of_order_are_left_to_numpy(random):
    a = indices_in(random, (9, 9))
    for b in (a[::-1], a.repeat(2, axis=0), a[:, :1]):
        assert TWINS["united_rows"](HOST_XP, a, b) is NotImplemented


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_ragged_rows(dtype, random):
    lengths = random.randint(20, size=99, dtype=np.int32)
    assert_alike(ragged.ragged_indices, lengths)
    starts, deltas = (random.randn(2, 99) * 9).astype(dtype)
    assert_alike(ragged.joined_ranges, HOST_XP, starts, deltas, np.cumsum([0, *lengths]))
