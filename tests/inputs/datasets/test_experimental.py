"""Options, statistics, older spellings of ops, and elements that are no plain tensors."""

import gzip

import pytest

import gpugraph as tf
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.lmdb import read_lmdb
from gpugraph.framework.op_def import OP_DEFS
from tests.conformance.suite import plain
from tests.golden.datasets import cases
from tests.inputs.datasets.support import drain, elements_of

Dataset, experimental = tf.data.Dataset, tf.data.experimental
RECORDED = cases.pipelines(tf) | cases.experimental_pipelines(tf)
OLDER = {"IteratorV2": "Iterator", "IteratorGetNext": "IteratorGetNextSync"}
OLDER |= {"IteratorFromStringHandleV2": "IteratorFromStringHandle"}
OLDER |= {"ExperimentalGroupByReducerDataset": "GroupByReducerDataset"}  # the one whose builder has the older name


def with_statistics(dataset, **settings):
    options = tf.data.Options()
    options.experimental_stats.aggregator = aggregator = experimental.StatsAggregator()
    for name, value in settings.items():
        setattr(options.experimental_stats, name, value)
    return dataset.with_options(options), aggregator


def test_ops_run_alike_under_their_older_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases.write_files(tf)
    names = """
        csv_columns dense_to_sparse_open choose group_by_reducer group_by_window errors_ignored lmdb map_and_batch scan
        matching_files_dataset options_hints parallel_interleave records_batched random sliding sql take_while unbatch
        unique stats_without_aggregator
    """
    starts, fetches = [], []
    for name in names.split():
        dataset, aggregator = with_statistics(RECORDED[name]())
        marked = tf.raw_ops.NonSerializableDataset(input_dataset=dataset._variant_tensor, **dataset._flat_structure)
        starts.append((iterator := dataset.make_initializable_iterator()).initializer.name)
        same = tf.data.Iterator.from_string_handle(
            iterator.string_handle(), dataset.output_types, dataset.output_shapes, dataset.output_classes
        )
        size = experimental.cardinality(experimental.from_variant(marked, dataset.element_spec))
        fetches += [getattr(each, "values", each).name for each in tf.nest.flatten([same.get_next(), size])]
    starts.append(experimental.TFRecordWriter("out").write(Dataset.from_tensors("a")).name)
    fetches.append(aggregator.get_summary().name)
    graph_def = tf.get_default_graph().as_graph_def()

    def results():
        with tf.Graph().as_default(), tf.Session() as sess:
            tf.import_graph_def(graph_def, name="")
            sess.run(starts)
            return plain(sess.run(fetches)[:-1])

    expected = results()
    for node in graph_def.node:
        node.op = f"Experimental{node.op}" if f"Experimental{node.op}" in OP_DEFS else OLDER.get(node.op, node.op)
    assert results() == expected


def test_statistics_count_each_element_that_is_used():
    measured = Dataset.range(9).map(tf.range).apply(experimental.bytes_produced_stats("bytes"))
    dataset, aggregator = with_statistics(measured, prefix="p", latency_all_edges=True)
    iterator = dataset.make_initializable_iterator()
    element = iterator.get_next()
    with tf.Session() as sess:
        sess.run(iterator.initializer)
        for _ in range(4):
            sess.run(element)
        found = {each.tag: each.histo for each in tf.Summary.FromString(sess.run(aggregator.get_summary())).value}
    sizes = found["p::bytes"]
    assert (sizes.num, sizes.sum, sizes.min, sizes.max, sum(sizes.bucket)) == (4, 48, 0, 24, 4)
    assert found["p::record_latency::MapDataset"].num == 4


def test_options_refuse_unknown_names_and_wrong_types_and_merge_into_new_ones():
    first, second = tf.data.Options(), tf.data.Options()
    with pytest.raises(AttributeError, match="no option"):
        first.deterministic = True
    with pytest.raises(TypeError, match="bool"):
        first.experimental_slack = "yes"
    first.experimental_optimization.autotune = False
    second.experimental_optimization.map_vectorization.enabled = True
    merged = Dataset.range(2).with_options(first).batch(2).with_options(second).options()
    assert merged == first.merge(second) != first
    assert merged.experimental_optimization.autotune is False
    assert first.experimental_optimization.map_vectorization.enabled is None


def test_a_one_shot_iterator_heeds_the_fusion_option():
    options = tf.data.Options()
    options.experimental_optimization.shuffle_and_repeat_fusion = False
    fused = Dataset.range(9).shuffle(9, 1).repeat(2)
    with tf.Session() as sess:
        orders = [
            drain(each.make_one_shot_iterator().get_next(), sess) for each in (fused, fused.with_options(options))
        ]
    assert orders == [elements_of(fused), elements_of(fused.with_options(options))]
    assert orders[0] != orders[1]


def test_ragged_tensors_and_optionals_are_elements():
    rows = Dataset.from_tensor_slices(tf.ragged.constant([[[1, 2], [3]], [[4]]])).batch(2).unbatch()
    assert [each.to_list() for each in elements_of(rows)] == [[[1, 2], [3]], [[4]]]
    optionals = Dataset.range(2).map(experimental.Optional.from_value)
    assert optionals.element_spec == tf.OptionalSpec(tf.TensorSpec([], tf.int64))
    assert elements_of(optionals.map(lambda optional: optional.get_value() + 1)) == [1, 2]


def test_a_list_of_datasets_a_ragged_value_and_a_tensor_array_are_components():
    datasets = Dataset.from_tensor_slices([Dataset.range(2), Dataset.range(5, 7)])
    assert elements_of(datasets.interleave(lambda each: each, 2)) == [0, 5, 1, 6]
    assert plain(elements_of(Dataset.from_tensor_slices(tf.ragged.constant_value([[1, 2], [3]])))) == [[1, 2], [3]]
    empty = tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=[])
    grown = experimental.scan(empty, lambda array, n: (array.write(array.size(), n), array.size()))
    assert elements_of(Dataset.range(3).apply(grown)) == [0, 1, 2]


def test_a_subclass_may_call_the_constructor_before_it_has_its_attributes():
    class Taken(Dataset):
        output_types = property(lambda self: tf.int64)

        def __init__(self, count):
            super().__init__()
            self._count = count

        def _as_variant_tensor(self):
            return experimental.to_variant(Dataset.range(self._count))

    assert elements_of(Taken(3).map(tf.negative)) == [0, -1, -2]


def test_a_generator_dataset_calls_its_three_functions_for_an_anonymous_iterator():
    counter, ended = iter(range(3)), []
    functions = {
        "init_func": lambda n: n + 10,
        "next_func": lambda n: n + tf.py_func(lambda: next(counter), [], tf.int64),
        "finalize_func": lambda n: tf.py_func(lambda n: ended.append(n) or n, [n], tf.int64),
    }
    names = {key: Dataset.range(1).map(each)._variant_tensor.op.attrs["f"] for key, each in functions.items()}
    elements = {"output_types": [tf.int64], "output_shapes": [[]]}
    dataset = tf.raw_ops.GeneratorDataset(
        init_func_other_args=[tf.constant(5, tf.int64)],
        next_func_other_args=[],
        finalize_func_other_args=[],
        **names,
        **elements,
    )
    handle = tf.raw_ops.AnonymousIterator(**elements)
    start = tf.raw_ops.MakeIterator(dataset=dataset, iterator=handle)
    name = tf.raw_ops.IteratorToStringHandle(resource_handle=handle)
    with tf.Session() as sess:
        iterator = tf.data.Iterator.from_string_handle(sess.run([name, start])[0], tf.int64)
        assert (drain(iterator.get_next(), sess), ended) == ([15, 16, 17], [15])


@pytest.mark.parametrize("size", [0, 10, 5000, 20000])
def test_an_lmdb_file_that_is_cut_short_is_named(size, tmp_path):
    (tmp_path / "data.mdb").write_bytes(gzip.decompress(cases.LMDB.read_bytes())[:size])
    with pytest.raises(DamagedFileError, match=r"data\.mdb"):
        list(read_lmdb(tmp_path))
