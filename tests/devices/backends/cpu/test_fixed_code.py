"""The C that picks rows and hashes strings gives NumPy's bits, in the interpreter and in compiled segments."""

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import arrays, fixed, native, strings, toolchain
from gpugraph.devices.backends.cpu.row_updates import fuse_row_updates
from gpugraph.devices.codegen.fusion import fuse
from gpugraph.devices.kernels.host import arrays as numpy_arrays
from gpugraph.devices.kernels.host import workers
from tests.devices.traces import kinds, traced
from tests.op_table.checks import tier

pytestmark = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")
HASHES = [
    tf.string_to_hash_bucket_fast,
    tf.string_to_hash_bucket,
    lambda x, buckets: tf.string_to_hash_bucket_strong(x, buckets, [2**62 + 1, 7]),
]


@pytest.fixture(autouse=True)
def _fresh_code(monkeypatch):
    monkeypatch.setattr(arrays, "CODE", fixed.FixedCode("runtime.c", "rows.c"))
    monkeypatch.setattr(strings, "CODE", fixed.FixedCode("strings.c"))


def results(mode, fetches, feeds, threads=0):
    with tier(mode), tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads)) as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feeds), sess.run(tf.global_variables())


def skewed(random, limit, size):
    return (limit * random.rand(size) ** 4).astype(np.int64)


def test_strings_of_every_length_hash_alike():
    random = np.random.RandomState(0)
    texts = np.array([random.bytes(size) for size in range(300)], object).reshape(20, 15)
    x = tf.placeholder(tf.string)
    fetches = [each(x, buckets) for each in HASHES for buckets in (1, 1000, 2**63 - 1)]
    for value in (texts.T, texts[:0], texts[3, 3]):
        np.testing.assert_equal(results("always", fetches, {x: value}), results("off", fetches, {x: value}))
    assert strings.CODE.loaded


@pytest.mark.parametrize("last", [b"a\0", "\xe9\udcff", np.bytes_(b"a"), None])
def test_a_large_feed_of_strings_is_checked_to_its_end(last):
    x = tf.placeholder(tf.string)
    texts = np.array([b"a"] * 999 + [last], object)
    if last is None:
        with pytest.raises(TypeError, match="holds bytes or str, not None"):
            results("always", x, {x: texts})
        return
    fetched, _ = results("always", x, {x: texts})
    assert strings.CODE.loaded
    assert type(fetched[-1]) is bytes
    assert fetched[-1] == (b"\xc3\xa9\xff" if isinstance(last, str) else last)
    assert not np.shares_memory(fetched, texts)


def test_the_c_waits_until_it_is_worth_a_build(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "auto")
    assert not strings.CODE.is_ready(1e-3)
    assert strings.CODE._build is None
    strings.CODE.is_ready(1)
    strings.CODE._build.finish()
    assert strings.CODE.is_ready(0)


@pytest.mark.parametrize("compiler", ["/no/compiler", "false"])
def test_numpy_goes_on_if_nothing_can_be_built(compiler, monkeypatch, fallbacks):
    monkeypatch.setenv("CC", compiler)
    x = tf.placeholder(tf.string)
    assert results("always", HASHES[0](x, 99), {x: "a"}) == results("off", HASHES[0](x, 99), {x: "a"})
    assert {each.cause.name for each in fallbacks} & {"NO_COMPILER", "BUILD_FAILED"}


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("row", [(), (3,), (2, 8)])
def test_the_interpreters_scatters(dtype, row, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(arrays, "_MIN_SHARED_ELEMENTS", 0)
    monkeypatch.setattr(workers.current, "threads", 3)
    random = np.random.RandomState(0)
    rows = skewed(random, 500, 30_000)
    table, updates, weights = (
        (9 * random.randn(*shape)).astype(dtype) for shape in [(500, *row), *[(30_000, *row)] * 2]
    )
    distinct = np.where(numpy_arrays.first_occurrences(rows) == np.arange(rows.size), rows, -1)
    calls = [
        ("scatter_add", rows.astype(np.int32), updates[::-1]),
        ("scatter_add", rows - 1, updates),  # NumPy counts from the end
        ("scatter_distinct", distinct, updates),
        ("add_rows", rows, updates, rows[::-1]),
        ("add_rows", rows, updates, rows[::-1], weights.reshape(rows.size, -1)[:, 0]),
    ]
    for name, *arguments in calls:
        found, expected = table.copy(), table.copy()
        getattr(arrays, name)(found, *arguments)
        getattr(numpy_arrays, name)(expected, *arguments)
        np.testing.assert_equal(found, expected)
    assert arrays.CODE.loaded


def test_first_occurrences_of_any_integers(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    ids = np.random.RandomState(0).randint(-2000, 2000, 5000) << 52
    seen = {}
    expected = [seen.setdefault(each, at) for at, each in enumerate(ids.tolist())]
    assert arrays.first_occurrences(ids).tolist() == numpy_arrays.first_occurrences(ids).tolist() == expected


@pytest.mark.parametrize("width", [1, 16, 37])
def test_a_large_sparse_step_has_the_same_bits_on_any_number_of_threads(width, monkeypatch):
    seen = []
    monkeypatch.setattr(native, "NATIVE_PASSES", (*native.NATIVE_PASSES, lambda trace: seen.append(trace) or trace))
    random = np.random.RandomState(0)
    table = tf.Variable(random.randn(3000, width).astype("f"))
    ids = tf.placeholder(tf.int64, [None])
    rows = tf.gather(table, ids)
    step = tf.train.MomentumOptimizer(0.25, 0.5).apply_gradients([(tf.IndexedSlices(rows, ids), table)])
    fetches = [
        step,
        tf.gather(tf.reshape(rows, [4, -1, width]), ids[:999], axis=1),
        tf.cumsum(tf.reshape(rows, [40, -1]), 1),
    ]
    feeds = {ids: skewed(random, 3000, 20_000)}
    expected = results("off", fetches, feeds)
    for threads in (1, 3):
        np.testing.assert_equal(results("always", fetches, feeds, threads), expected)
    assert any("RowUpdate" in kinds(trace) for trace in seen)


@pytest.mark.parametrize(
    "variant", ["plain", "rows_used_again", "other_rows", "table_read_meanwhile", "checked_meanwhile", "one_table"]
)
def test_an_update_is_made_in_place_if_nothing_can_tell(variant):
    rows = np.array([2, -1, 0])

    def step(xp, grad, table, slots):
        tables = [table, table if variant == "one_table" else slots]
        picked, sums = parts = [xp.take(each, rows, axis=0) for each in tables]
        sums += grad
        picked -= sums
        results = [xp.take(picked, rows, axis=0)] if variant == "rows_used_again" else []
        if variant == "table_read_meanwhile":
            results = [xp.take(table, rows, axis=0)]
        if variant == "checked_meanwhile":
            xp.require(xp.asarray(rows < 4), xp.asarray(rows), str)
        for each, part in zip(tables, parts, strict=True):
            xp.scatter_distinct(each, rows[::-1] if variant == "other_rows" else rows, part)
        return results

    found = kinds(traced(step, (3, 5), state=[(4, 5), (4, 5)], passes=[fuse, fuse_row_updates]))
    assert found == ["RowUpdate"] if variant == "plain" else "RowUpdate" not in found
