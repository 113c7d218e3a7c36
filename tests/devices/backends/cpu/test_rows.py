"""Sums of picked rows, which the CPU does in one call."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import arrays, native, toolchain
from gpugraph.devices.backends.cpu.rows import ROW_SUMS, fuse_row_sums
from gpugraph.devices.interpreter.interpreter import Interpreter
from tests.devices.traces import kinds, traced

SOURCES = np.array([3, 0, 3, 1])
TARGETS = np.array([0, 2, 0, 0])
PLAIN = ["take", "multiply", "scatter_add"]


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ("weighted", ["add_weighted_rows"]),
        ("unweighted", ["add_rows"]),
        ("weights_by_column", PLAIN),
        ("rows_used_again", PLAIN),
        ("source_is_target", PLAIN),
        ("source_changes", ["take", "multiply", "add", "scatter_add"]),
        ("weights_change", ["take", "multiply", "add", "scatter_add"]),
    ],
)
def test_a_scatter_reads_the_source_of_a_take_if_nothing_can_tell(variant, expected):
    def step(xp, source, weights, total):
        terms = rows = xp.take(total if variant == "source_is_target" else source, SOURCES, axis=0)
        if variant != "unweighted":
            terms = rows * (weights if variant == "weights_by_column" else weights[:, None])
        if variant == "source_changes":
            source += 1
        if variant == "weights_change":
            weights += 1
        xp.scatter_add(total, TARGETS, terms)
        return [rows] if variant == "rows_used_again" else []

    assert kinds(traced(step, state=[(4, 4), (4,), (4, 4)], passes=[fuse_row_sums])) == expected


@pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_compiled_sums_have_the_interpreters_bits(dtype, monkeypatch):
    seen = []
    monkeypatch.setattr(native, "NATIVE_PASSES", (*native.NATIVE_PASSES, lambda trace: seen.append(trace) or trace))
    random = np.random.RandomState(0)
    indices = np.argwhere(random.rand(9, 9) < 0.4)
    x, pairs = tf.placeholder(dtype, [9, 37]), tf.placeholder(dtype, [len(indices), 2])
    matrix = tf.SparseTensor(indices, pairs[:, 1], [9, 9])
    sums = [tf.sparse_tensor_dense_matmul(matrix, x * (1 + flag), adjoint_a=bool(flag)) for flag in (0, 1)]
    sums.append(tf.unsorted_segment_sum(tf.gather(x, indices[:, 1]), indices[:, 0], 9))
    feeds = {each: random.randn(*each.shape.as_list()) for each in (x, pairs)}
    results = []
    for mode in ("off", "always"):
        monkeypatch.setenv("GPUGRAPH_COMPILE", mode)
        with tf.Session() as sess:
            results.append(sess.run(sums, feeds))
    np.testing.assert_array_equal(*results)
    fused = [name for trace in seen for name in kinds(trace) if name in ROW_SUMS]
    assert sorted(fused) == ["add_rows", "add_weighted_rows", "add_weighted_rows"]


@pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("width", [1, 3])
def test_short_rows_of_a_small_target_are_added_in_order(dtype, width, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    random = np.random.RandomState(0)
    rows = random.randint(5, size=3000)
    updates = (100 * random.randn(3000, width)).astype(dtype)
    found, expected = np.ones((2, 5, width), dtype)
    arrays.scatter_add(found, rows, updates)
    np.add.at(expected, rows, updates)
    np.testing.assert_array_equal(found, expected)


def test_a_sparse_product_counts_as_the_work_of_its_terms(monkeypatch):
    """So its compiled code takes over sooner, though its operands are no larger."""
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    seconds = []
    measure = Interpreter.run_measured
    monkeypatch.setattr(Interpreter, "run_measured", lambda *args: seconds.append(measure(*args)) or seconds[-1])
    x = tf.placeholder(tf.float32, [32, 512])
    with tf.Session() as sess:
        for pattern in (np.eye(32), np.ones((32, 32))):
            indices = np.argwhere(pattern)
            matrix = tf.SparseTensor(indices, np.ones(len(indices), np.float32), [32, 32])
            product = tf.sparse_tensor_dense_matmul(matrix, x)
            for _ in range(2):
                sess.run(product, {x: np.ones((32, 512))})
    assert seconds[-1] > 10 * seconds[0]
