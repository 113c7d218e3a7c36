from gpugraph.inputs import decoding, examples, file_patterns, record_files
from gpugraph.inputs.datasets import dataset, experimental, files, iterators, recipes, structure


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


def _protos(names):
    return {name: f"proto:{name}" for name in names.split()}


_FEATURES = _protos("BytesList Feature FeatureList FeatureLists Features FloatList Int64List")
_EXAMPLES = _protos("Example SequenceExample")
_PARSING = {
    **_named(examples, "FixedLenFeature FixedLenSequenceFeature SparseFeature VarLenFeature"),
    **_named(examples, "parse_example parse_single_example parse_single_sequence_example"),
    **_named(decoding, "decode_csv decode_raw"),
}
_MATCHING = _named(file_patterns, "matching_files")
_RECORDS = _named(record_files, "TFRecordCompressionType TFRecordOptions TFRecordWriter tf_record_iterator")
_READERS = _named(files, "FixedLengthRecordDataset TextLineDataset TFRecordDataset")
_DATASET = {
    **_named(dataset, "Dataset DatasetSpec"),
    **_named(iterators, "make_initializable_iterator make_one_shot_iterator"),
    **_named(structure, "get_output_classes get_output_shapes get_output_types"),
}
_ITERATOR = _named(iterators, "Iterator")
_EXPERIMENTAL = {
    **_named(recipes, "AUTOTUNE"),
    **_named(files, "CsvDataset"),
    **_named(
        experimental,
        "Counter bucket_by_sequence_length enumerate_dataset group_by_window ignore_errors map_and_batch "
        "parallel_interleave parse_example_dataset prefetch_to_device scan shuffle_and_repeat take_while unbatch",
    ),
}
EXPORTS = {
    "": {**_PARSING, **_MATCHING, **_named(structure, "SparseTensorSpec TensorSpec")},
    "io": {**_PARSING, **_MATCHING, **_RECORDS},
    "python_io": _RECORDS,
    "train": {**_FEATURES, **_EXAMPLES},
    "data": {**_DATASET, **_ITERATOR, **_READERS, **_named(recipes, "AUTOTUNE")},
    "data.experimental": _EXPERIMENTAL,
    "contrib.data": {
        **_EXPERIMENTAL,
        **_ITERATOR,
        **_READERS,
        **_named(dataset, "Dataset"),
        **_named(experimental, "batch_and_drop_remainder padded_batch_and_drop_remainder"),
    },
    "core.example.example_pb2": _EXAMPLES,
    "core.example.feature_pb2": _FEATURES,
    "python.data.ops.dataset_ops": _DATASET,
    "python.data.ops.iterator_ops": _ITERATOR,
    "python.data.ops.readers": _READERS,
    "python.lib.io.python_io": _RECORDS,
    "python.lib.io.tf_record": _RECORDS,
    "python.ops.parsing_ops": _PARSING,
}
