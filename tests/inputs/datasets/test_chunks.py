"""Working on many elements at once must never show in the results."""

import itertools

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.kernels import KERNELS
from gpugraph.inputs.datasets import chunks, source_ops, vectorizing
from tests.golden.datasets.cases import example
from tests.inputs.datasets.support import elements_of

Dataset = tf.data.Dataset
COUNT = 7
RANDOM = np.random.default_rng(0)
DATA = {
    "x": RANDOM.normal(size=(COUNT, 2, 3)).astype("float32"),
    "n": np.arange(COUNT, dtype="int32") % 3,
    "text": [f"{n},{n / 4},w{n % 2}" for n in range(COUNT)],
    "record": [example(tf, raw=[bytes([n, 0, 9, 0])], v=[n, 1] * (n % 2)) for n in range(COUNT)],
}
FEATURES = {"raw": tf.FixedLenFeature([], tf.string), "v": tf.FixedLenFeature([2, 1], tf.int64, [[5], [6]])}

AT_ONCE = {
    "arithmetic": lambda x, n, **_: tf.tanh(x * tf.cast(n, tf.float32) - [1.0, 2.0, 3.0]) / 3,
    "a_constant_as_long_as_the_chunk": lambda n, **_: (n + tf.range(2), n * tf.range(COUNT - 2), 4.0),
    "higher_rank_constant": lambda x, **_: x[0] + np.ones((5, 2, 1), "float32"),
    "select": lambda x, n, **_: (tf.where(x > 0, x, -x), tf.where(n > 0, x, x * 2)),
    "reshape": lambda x, **_: (tf.reshape(x, [-1, tf.shape(x)[0]]), tf.squeeze(tf.expand_dims(x, -1)), tf.size(x)),
    "slices": lambda x, **_: (x[::-1, 1:], x[1, -1], tf.slice(x, [0, 1], [1, -1]), x[:0], tf.gather(x, [2, 0], axis=1)),
    "joins": lambda x, n, **_: (tf.stack([n, 7, n]), tf.concat([x, tf.ones([2, 1]), x], -1), tf.unstack(x, axis=1)[2]),
    "moves": lambda x, **_: (
        tf.transpose(x),
        tf.reverse(x, [1]),
        tf.tile(x, [2, 1]),
        *tf.split(x, [1, 2], 1),
        *tf.split(x, 2),
    ),
    "mirror": lambda x, **_: tf.pad(x, [[1, 0], [0, 2]], "REFLECT"),
    "indices": lambda n, **_: (tf.one_hot(n, 3), tf.one_hot([n, n], 2), tf.gather([[1, 2], [3, 4], [5, 6]], n)),
    "strings": lambda text, n, **_: (tf.strings.join([text, "-", tf.as_string(n)]), tf.strings.length(text)),
    "csv": lambda text, **_: tf.stack(tf.decode_csv(text, [[0.0], [0.0], [""]])[:2]),
    "example": lambda record, **_: (
        row := tf.parse_single_example(record, FEATURES),
        tf.decode_raw(row["raw"], tf.int16),
    ),
}
ONE_BY_ONE = {
    "a_failing_element": lambda n, **_: 6 // n,
    "an_index_too_large": lambda n, **_: tf.gather([1, 2], n),
    "shapes_from_data": lambda x, n, **_: (x[:, :n], tf.range(n)),
    "select_by_rows": lambda x, **_: tf.where(x[:, 0] > 0, x[:, :2], x[:, 1:]),
    "one_hot_first": lambda n, **_: tf.one_hot([n, n], 2, axis=0),
    "lengths_that_differ": lambda text, **_: tf.decode_raw(text, tf.uint8),
}


def comparable(result):
    if isinstance(result, Exception):
        return type(result), result.message.splitlines()[0]
    return [
        (np.asarray(each).dtype.kind, np.shape(each), np.asarray(each).tolist()) for each in tf.nest.flatten(result)
    ]


def both_ways(function, monkeypatch):
    """Checks that chunks give what single elements do. Returns whether each attempt at a chunk succeeded."""
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")
    data = Dataset.from_tensor_slices(DATA).map(lambda row: function(**row))
    successes, call = [], vectorizing.Vectorized.__call__

    def watched(*arguments):
        successes.append((results := call(*arguments)) is not None)
        return results

    monkeypatch.setattr(vectorizing.Vectorized, "__call__", watched)
    at_once = elements_of(data)
    monkeypatch.setattr(vectorizing.Vectorized, "of", lambda program: None)
    assert len(at_once) == COUNT
    assert list(map(comparable, at_once)) == list(map(comparable, elements_of(data)))
    return successes


@pytest.mark.parametrize("name", AT_ONCE)
def test_a_function_runs_once_for_a_chunk(name, monkeypatch):
    assert both_ways(AT_ONCE[name], monkeypatch) == [True, True]


@pytest.mark.parametrize("name", ONE_BY_ONE)
def test_a_function_falls_back_to_single_elements(name, monkeypatch):
    successes = both_ways(ONE_BY_ONE[name], monkeypatch)
    assert not (successes and all(successes))


def test_a_filled_table_is_looked_up_at_once(monkeypatch):
    table = tf.contrib.lookup.index_table_from_tensor(["1", "0"])
    assert both_ways(lambda n, **_: table.lookup(tf.as_string(n)), monkeypatch) == [True, True]


def test_a_mutable_table_is_looked_up_when_the_element_is_needed():
    table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.int64, -1)
    iterator = Dataset.range(4).map(table.lookup).make_initializable_iterator()
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer)
        assert sess.run(element) == -1
        sess.run(table.insert(np.int64([1]), np.int64([7])))
        assert sess.run(element) == 7


def test_every_rule_is_for_a_kernel():
    assert all(map(KERNELS.find, vectorizing.RULES))


def test_large_results_shorten_the_chunks(monkeypatch):
    sizes, call = [], vectorizing.Vectorized.__call__
    monkeypatch.setattr(vectorizing.Vectorized, "__call__", lambda *args: sizes.append(len(args[1][0])) or call(*args))
    assert sum(elements_of(Dataset.range(40).map(lambda n: tf.one_hot(n, 65_536)[0]))) == 1
    assert max(sizes) * 65_536 * 4 == chunks.CHUNK_BYTES


def in_batches(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


# Each stage, as a dataset's method and on a list, given a small number.
STAGES = [
    (lambda data, k: data.take(9 * k), lambda items, k: items[: 9 * k]),
    (lambda data, k: data.skip(k), lambda items, k: items[k:]),
    (lambda data, k: data.shard(k, k // 2), lambda items, k: items[k // 2 :: k]),
    (lambda data, k: data.cache().repeat(2), lambda items, k: items * 2),
    (lambda data, k: data.prefetch(k), lambda items, k: items),
    (lambda data, k: data.filter(lambda n: n % 5 >= k - 2), lambda items, k: [n for n in items if n % 5 >= k - 2]),
    (
        lambda data, k: data.batch(k).map(lambda v: v[::-1]).unbatch(),
        lambda items, k: [n for v in in_batches(items, k) for n in v[::-1]],
    ),
    (
        lambda data, k: Dataset.zip((data, data.skip(k))).map(tf.add),
        lambda items, k: [a + b for a, b in zip(items, items[k:], strict=False)],
    ),
    (
        lambda data, k: Dataset.range(2).interleave(lambda i: data.map(lambda n: n + i), 2, k),
        lambda items, k: [n + i for v in in_batches(items, k) for i in (0, 1) for n in v],
    ),
]


@pytest.mark.parametrize("seed", range(12))
def test_random_pipelines_give_what_lists_do(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(source_ops, "MAX_CHUNK_LENGTH", int(random.integers(1, 20)))
    data, items = Dataset.range(41), list(range(41))
    for index in random.permutation(len(STAGES))[:5]:
        k = int(random.integers(1, 6))
        data, items = STAGES[index][0](data, k), STAGES[index][1](items, k)
    assert list(itertools.chain.from_iterable(elements_of(data.batch(50)))) == items


@pytest.mark.parametrize("buffer_size", [1, 7, 200])
def test_a_shuffles_order_does_not_depend_on_the_chunks(buffer_size, monkeypatch):
    data, orders = Dataset.range(100).shuffle(buffer_size, seed=5).batch(100), []
    for length in (1, 6, 1024):
        monkeypatch.setattr(source_ops, "MAX_CHUNK_LENGTH", length)
        orders.append(elements_of(data)[0].tolist())
    assert orders[0] == orders[1] == orders[2]
    assert sorted(orders[0]) == list(range(100))


def test_a_shuffle_copes_when_shapes_begin_to_differ():
    rows = Dataset.from_tensor_slices(np.arange(20).reshape(10, 2)).concatenate(Dataset.range(20, 29).batch(3))
    assert sorted(itertools.chain.from_iterable(elements_of(rows.shuffle(4)))) == list(range(29))
