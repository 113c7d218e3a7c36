"""The C that stands in for slow NumPy code gives NumPy's bits."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import arrays, fixed, toolchain, twins
from gpugraph.devices.kernels.array import sorting
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.host import arrays as numpy_arrays
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.image import resizing
from gpugraph.devices.kernels.linalg import elimination
from gpugraph.devices.kernels.random import sampling
from gpugraph.devices.kernels.sparse import edit_distance
from gpugraph.formats import jpeg, records
from gpugraph.inputs.parsing.columns import example_values
from tests.op_table.checks import tier

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
SPECIALS = [np.nan, np.inf, -np.inf, 0, -0.0]


@pytest.fixture(autouse=True)
def _ready(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(twins, "CODE", fixed.FixedCode("twins.c"))
    monkeypatch.setattr(twins, "EXAMPLE_CODE", fixed.FixedCode("examples.c"))


@pytest.fixture
def random():
    return np.random.RandomState(0)


def assert_alike(function, *arguments):
    with np.errstate(all="ignore"):
        found = TWINS[function.__name__](*arguments)
        expected = function.__wrapped__(*arguments)
    assert found is not NotImplemented
    for ours, theirs in zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]:
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert (np.signbit(ours) == np.signbit(theirs))[ours == 0].all()


def with_specials(random, x):
    return np.where(random.rand(*x.shape) < 0.02, random.choice(SPECIALS, x.shape), x).astype(x.dtype)


@pytest.mark.parametrize("count", [1, 1000])
def test_shuffles(count, random):
    assert_alike(sampling.shuffled_order, random.randint(2**32, size=count, dtype=np.uint32))


def test_edit_distances(random):
    edges = [np.concatenate([[0], random.randint(9, size=40).cumsum()]) for _ in range(2)]
    first, second = (random.randint(3, size=each[-1], dtype=np.int32) for each in edges)
    assert_alike(edit_distance.edit_distances, first, edges[0], second, edges[1])


@pytest.mark.parametrize("steps", [(2, 2), (1, 2), (2, 1)])
@pytest.mark.parametrize("size", [(1, 1), (2, 5), (7, 66), (8, 67)])
def test_jpeg_colours(steps, size, random):
    assert_alike(jpeg.interpolated_rgb, random.randint(256, size=(*size, 3), dtype=np.uint8), *steps)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("depth", [1, 3, 19])
def test_bilinear_resizing(dtype, depth, random):
    whole = (255 * random.rand(2, 12, 15, depth)).astype(dtype)
    whole = with_specials(random, whole) if dtype == "float32" else whole
    for images in (whole, whole[:, 2:9, 3:], whole[::-1, ::-2, ::-1]):
        for new, options in (((5, 31), (False, True)), ((29, 4), (True, False)), ((1, 1), (False, False))):
            samples = [resizing._linear(images.shape[axis + 1], new[axis], *options) for axis in (0, 1)]
            assert_alike(resizing.bilinear, HOST_XP, images, *samples)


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


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elimination(dtype, random):
    matrices = random.randn(20, 11, 11).astype(dtype)
    matrices[10:] = with_specials(random, matrices[10:])
    matrices[0, :, 2] = 0
    for each in (matrices, matrices[1].T):
        assert_alike(elimination.factored, HOST_XP, each)
        for width, lower, has_unit_diagonal in ((1, True, False), (19, False, False), (2, True, True)):
            rhs = random.randn(*each.shape[:-1], width).astype(dtype)
            assert_alike(elimination.substituted, HOST_XP, each, rhs, lower, has_unit_diagonal)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("adjoint", [True, False])
def test_a_large_triangle_is_solved_in_blocks_without_the_other_one(lower, adjoint, random):
    triangle = (np.tril if lower else np.triu)(random.randn(2, 151, 151) + 40 * np.eye(151))
    rhs = random.randn(2, 151, 3)
    with tier("off"), tf.Session() as sess:
        x = sess.run(tf.matrix_triangular_solve(np.where(triangle, triangle, np.nan), rhs, lower, adjoint))
    np.testing.assert_allclose((triangle.swapaxes(1, 2) if adjoint else triangle) @ x, rhs, atol=1e-12)


def test_records_up_to_any_damage(random):
    data = b"head" + b"".join(records.framed(random.bytes(size)) for size in (0, 1, 8, 29))
    if TWINS["intact_records"](data, 4) is NotImplemented:
        pytest.skip("this CPU has no instruction for the checksum")
    for at in range(len(data) + 1):
        for damaged in (data[:at], data[:at] + b"\xfe" + data[at + 1 :]):
            assert TWINS["intact_records"](damaged, 4) == records.intact_records.__wrapped__(damaged, 4)


def serialized_example(random):
    example = tf.train.Example()
    lists = {
        "bytes_list": lambda: random.bytes(random.choice([0, 3, 200])),
        "float_list": lambda: random.choice([1.5, np.nan, -3e-39]),
        "int64_list": lambda: int(random.choice([0, 300, -1, -(2**63)])),
    }
    for kind, draw in lists.items():
        for key in (kind, kind[:2]):
            count = random.randint(-2, 4)
            feature = example.features.feature[key] if count > -2 else None  # with -1, it has no list
            if count >= 0:
                getattr(feature, kind).SetInParent()
                getattr(feature, kind).value.extend(draw() for _ in range(count))
    return example.SerializeToString()


def test_examples_are_read_as_protobuf_reads_them_or_left_to_it(random):
    wanted = [("bytes_list", object), ("float_list", "f"), ("int64_list", "q"), ("int64_list", "q"), ("absent", "f")]
    wanted = [(key, np.dtype(dtype)) for key, dtype in wanted]
    texts = [b"", *(serialized_example(random) for _ in range(40))]

    def is_read(batch):
        found = TWINS["example_values"](np.array(batch, object), wanted, ())
        if found is not NotImplemented:
            np.testing.assert_equal(found, example_values.__wrapped__(np.array(batch, object), wanted, ()))
        return found is not NotImplemented

    assert is_read(texts)
    assert not is_read([*texts, texts[1] + texts[2]])
    assert TWINS["example_values"](np.array(texts, object), [("float_list", np.dtype("q"))], ()) is NotImplemented
    outcomes = set()
    for text in texts[1:] * 20:
        at = random.randint(len(text))
        damaged = text[:at] + random.bytes(1) + text[at + 1 : random.choice([len(text), at], p=[0.9, 0.1])]
        outcomes.add(is_read([b""] * 8 + [damaged]))
    assert outcomes == {True, False}


def test_the_interpreters_random_words(random):
    blocks = random.randint(2**64, size=(33, 3), dtype=np.uint64)
    seeds = blocks[:2, 0]
    np.testing.assert_equal(arrays.philox(blocks.T, seeds), numpy_arrays.philox(blocks.T, seeds))
    np.testing.assert_equal(arrays.philox_range(seeds[1:], 99, seeds), numpy_arrays.philox_range(seeds[1:], 99, seeds))
    assert arrays.RANDOM_CODE.loaded
