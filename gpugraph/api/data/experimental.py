"""`tf.data.experimental`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.inputs.datasets.definitions import AUTOTUNE as AUTOTUNE
from gpugraph.inputs.datasets.experimental import (
    Counter as Counter, enumerate_dataset as enumerate_dataset, ignore_errors as ignore_errors,
    map_and_batch as map_and_batch, parallel_interleave as parallel_interleave,
    parse_example_dataset as parse_example_dataset, prefetch_to_device as prefetch_to_device, scan as scan,
    shuffle_and_repeat as shuffle_and_repeat, take_while as take_while, unbatch as unbatch,
)
from gpugraph.inputs.datasets.files import CsvDataset as CsvDataset

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.hooks import CheckpointInputPipelineHook as CheckpointInputPipelineHook
    from gpugraph.framework.specs import TypeSpec as Structure
    from gpugraph.inputs.datasets.dataset import DatasetSpec as DatasetStructure
    from gpugraph.inputs.datasets.options import ThreadingOptions as ThreadingOptions
    from gpugraph.inputs.datasets.options import StatsOptions as StatsOptions
    from gpugraph.inputs.datasets.options import StatsAggregator as StatsAggregator
    from gpugraph.inputs.datasets.options import OptimizationOptions as OptimizationOptions
    from gpugraph.inputs.datasets.options import MapVectorizationOptions as MapVectorizationOptions
    from gpugraph.inputs.datasets.options import DistributeOptions as DistributeOptions
    from gpugraph.inputs.datasets.structure import get_structure as get_structure
    from gpugraph.inputs.datasets.cardinality import UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY
    from gpugraph.inputs.datasets.cardinality import INFINITE_CARDINALITY as INFINITE_CARDINALITY
    from gpugraph.inputs.datasets.values import OptionalSpec as OptionalStructure
    from gpugraph.inputs.datasets.values import TensorArrayStructure as TensorArrayStructure
    from gpugraph.inputs.datasets.values import RaggedTensorStructure as RaggedTensorStructure
    from gpugraph.inputs.datasets.values import SparseTensorStructure as SparseTensorStructure
    from gpugraph.inputs.datasets.values import TensorStructure as TensorStructure
    from gpugraph.inputs.datasets.values import to_variant as to_variant
    from gpugraph.inputs.datasets.values import from_variant as from_variant
    from gpugraph.inputs.datasets.values import cardinality as cardinality
    from gpugraph.inputs.datasets.values import get_single_element as get_single_element
    from gpugraph.inputs.datasets.values import get_next_as_optional as get_next_as_optional
    from gpugraph.inputs.datasets.values import Optional as Optional
    from gpugraph.inputs.datasets.saveables import make_saveable_from_iterator as make_saveable_from_iterator
    from gpugraph.inputs.datasets.pipelines import make_batched_features_dataset as make_batched_features_dataset
    from gpugraph.inputs.datasets.pipelines import make_csv_dataset as make_csv_dataset
    from gpugraph.inputs.datasets.sampling import rejection_resample as rejection_resample
    from gpugraph.inputs.datasets.sampling import sample_from_datasets as sample_from_datasets
    from gpugraph.inputs.datasets.sampling import choose_from_datasets as choose_from_datasets
    from gpugraph.inputs.datasets.sampling import RandomDataset as RandomDataset
    from gpugraph.inputs.datasets.files import TFRecordWriter as TFRecordWriter
    from gpugraph.inputs.datasets.files import SqlDataset as SqlDataset
    from gpugraph.inputs.datasets.experimental import map_and_batch as map_and_batch_with_legacy_function
    from gpugraph.inputs.datasets.experimental import bytes_produced_stats as bytes_produced_stats
    from gpugraph.inputs.datasets.experimental import latency_stats as latency_stats
    from gpugraph.inputs.datasets.experimental import unique as unique
    from gpugraph.inputs.datasets.experimental import dense_to_sparse_batch as dense_to_sparse_batch
    from gpugraph.inputs.datasets.experimental import copy_to_device as copy_to_device
    from gpugraph.inputs.datasets.grouping import bucket_by_sequence_length as bucket_by_sequence_length
    from gpugraph.inputs.datasets.grouping import group_by_window as group_by_window
    from gpugraph.inputs.datasets.grouping import group_by_reducer as group_by_reducer
    from gpugraph.inputs.datasets.grouping import Reducer as Reducer
    pass

_namespaces.complete(__name__)
