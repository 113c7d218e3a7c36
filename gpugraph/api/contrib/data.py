"""`tf.contrib.data`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.inputs.datasets.dataset import Dataset as Dataset
from gpugraph.inputs.datasets.definitions import AUTOTUNE as AUTOTUNE
from gpugraph.inputs.datasets.experimental import (
    Counter as Counter, batch_and_drop_remainder as batch_and_drop_remainder, enumerate_dataset as enumerate_dataset,
    ignore_errors as ignore_errors, map_and_batch as map_and_batch,
    padded_batch_and_drop_remainder as padded_batch_and_drop_remainder, parallel_interleave as parallel_interleave,
    parse_example_dataset as parse_example_dataset, prefetch_to_device as prefetch_to_device, scan as scan,
    shuffle_and_repeat as shuffle_and_repeat, take_while as take_while, unbatch as unbatch,
)
from gpugraph.inputs.datasets.files import (
    CsvDataset as CsvDataset, FixedLengthRecordDataset as FixedLengthRecordDataset, TFRecordDataset as TFRecordDataset,
    TextLineDataset as TextLineDataset,
)
from gpugraph.inputs.datasets.iterators import Iterator as Iterator

if _typing.TYPE_CHECKING:
    from gpugraph.addons.estimator.hooks import CheckpointInputPipelineHook as CheckpointInputPipelineHook
    from gpugraph.inputs.datasets.experimental import (
        assert_element_shape as assert_element_shape, copy_to_device as copy_to_device,
        dense_to_sparse_batch as dense_to_sparse_batch, sliding_window_batch as sliding_window_batch,
        sloppy_interleave as sloppy_interleave, unique as unique,
    )
    from gpugraph.inputs.datasets.files import (
        LMDBDataset as LMDBDataset, SqlDataset as SqlDataset, TFRecordWriter as TFRecordWriter,
    )
    from gpugraph.inputs.datasets.grouping import (
        Reducer as Reducer, bucket_by_sequence_length as bucket_by_sequence_length,
        group_by_reducer as group_by_reducer, group_by_window as group_by_window, reduce_dataset as reduce_dataset,
    )
    from gpugraph.inputs.datasets.pipelines import (
        make_batched_features_dataset as make_batched_features_dataset, make_csv_dataset as make_csv_dataset,
        read_batch_features as read_batch_features,
    )
    from gpugraph.inputs.datasets.sampling import (
        RandomDataset as RandomDataset, choose_from_datasets as choose_from_datasets,
        rejection_resample as rejection_resample, sample_from_datasets as sample_from_datasets,
    )
    from gpugraph.inputs.datasets.saveables import make_saveable_from_iterator as make_saveable_from_iterator
    from gpugraph.inputs.datasets.values import (
        Optional as Optional, get_next_as_optional as get_next_as_optional, get_single_element as get_single_element,
    )

_namespaces.complete(__name__)
